"""Adds roles to a server process: the gateway, ingest endpoints, subgraphs and background workers.

Start reading at `assembly.py`.
"""
