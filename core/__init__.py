"""Code that every part of Barograph shares: settings, connections, the databases, the event log and its
events, and helpers for HTTP, security and observability. It imports none of the other top-level packages.
"""
