"""Implements `barograph import`, which loads a file into the event log.

To add a format, write its parser in `ingest.parsers` and register it in `formats.py`.
"""
