"""The chaos suite. It kills or freezes each component of a cluster under load, and checks the guarantees in
docs/reference/outages.md.
"""
