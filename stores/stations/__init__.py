"""Weather stations: their registry, keys and measurement names, and the uptime that silence alerts need."""
