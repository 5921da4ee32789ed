"""Stores alerts, their events and subscriptions, official warnings, and the alert workers' state."""

from stores.alerts.events import record
from stores.alerts.latest import active_by_location, by_ids

__all__ = ["active_by_location", "by_ids", "record"]
