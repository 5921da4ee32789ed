"""The Common Alerting Protocol, 1.2 and 1.1, and the Atom and RSS feeds that list its documents."""

from ingest.readers.cap.alerts import read_cap, read_cap_feed

__all__ = ["read_cap", "read_cap_feed"]
