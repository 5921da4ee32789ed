"""Monitoring: logs, health reports, Prometheus metrics, and the canary that sends test queries
to a server.
"""
