"""The administrative operations that the commands in `barograph.cli` call.

They open and migrate the database, write and restore backups, issue access tokens, register persisted
queries, delete readings and check schemas.
"""
