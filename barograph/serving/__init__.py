"""Runs a server process: the HTTP server, worker processes, health probes and shutdown.

This package knows nothing about what is served. `barograph.wiring` adds the gateway, the subgraphs and the
other components to a `Process`.
"""
