"""Stores alerts, their events and subscriptions, official warnings, and the state of the workers that raise
alerts.
"""

from stores.alerts.latest import by_ids, in_force
from stores.alerts.recording import record

__all__ = ["by_ids", "in_force", "record"]
