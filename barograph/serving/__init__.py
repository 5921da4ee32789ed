"""Runs a server process, whatever its roles: the HTTP server, worker processes, health probes and shutdown.

This package knows nothing about the roles. `barograph.wiring` adds them to a `Process`.
"""
