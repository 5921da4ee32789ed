"""The alert subgraph: weather alerts, their events, and users' notification settings."""
