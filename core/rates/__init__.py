"""Rate limiting, used by both the gateway and the ingest endpoints."""
