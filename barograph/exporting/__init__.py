"""`barograph export`: readings are copied from the store to a spool, and from there into the file."""
