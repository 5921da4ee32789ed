"""Runs a Strawberry subgraph for the gateway, either in the gateway's process or behind an HTTP endpoint."""
