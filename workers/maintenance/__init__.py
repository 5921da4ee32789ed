"""Maintenance that an administrator starts: rebuilding derived tables, and converting old readings."""
