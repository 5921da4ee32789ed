"""Maintenance that an operator starts: rebuilding views, and upgrading the storage format of readings."""
