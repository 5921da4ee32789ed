"""The ingest endpoints, where stations send their readings: JSON over HTTP, gRPC, and the upload protocols of
consumer weather consoles.
"""
