"""Writes legal queries that are as costly as possible, and the database to run them on."""
