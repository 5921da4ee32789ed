"""The gateway's request metrics, traces and traffic counts."""
