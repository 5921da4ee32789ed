"""Access to SQLite (for a single server) and Postgres (for a cluster) through one interface.

Queries are plain synchronous functions that take a SQLAlchemy connection, and a `Database` runs them.
"""
