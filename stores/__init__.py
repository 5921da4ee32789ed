"""Every SQL table, search index and Redis key, with its queries, grouped by subject.

Most functions take a SQLAlchemy connection as their first argument, and run in the caller's transaction.
"""
