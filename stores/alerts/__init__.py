"""Stores alerts, their events and subscriptions, official warnings, and the alert workers' state."""

from stores.alerts.events import record, revise
from stores.alerts.latest import active_by_location, active_of_user, by_ids

__all__ = ["active_by_location", "active_of_user", "by_ids", "record", "revise"]
