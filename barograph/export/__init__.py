"""The implementation of `barograph export`.

Readings are copied from the database to a temporary spool file, and from there into a CSV or Parquet file.
"""
