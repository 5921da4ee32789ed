"""Access to SQLite (embedded mode) and Postgres (cluster mode) through one interface.

Queries are plain synchronous functions that take a SQLAlchemy connection, and a `Database` runs them.
"""
