"""Bookkeeping for the event log and its workers: dead letters, the journal, losses, lag, job leases and
errors.
"""
