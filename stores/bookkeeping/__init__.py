"""Bookkeeping for the event log and its workers, such as dead letters, consumer lag and job leases."""
