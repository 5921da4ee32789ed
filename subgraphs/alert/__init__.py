"""The alert subgraph: active weather alerts, their events (by polling or subscription), and users'
notification settings.
"""
