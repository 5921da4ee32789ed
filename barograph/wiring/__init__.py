"""Adds roles (gateway, ingest, subgraphs and workers) to a server process. Start reading at `assembly.py`."""
