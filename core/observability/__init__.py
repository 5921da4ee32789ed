"""Prometheus metrics, request ids for logs, and OpenTelemetry spans."""
