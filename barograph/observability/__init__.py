"""How operators see what Barograph is doing: logs, health reports, Prometheus metrics and the canary."""
