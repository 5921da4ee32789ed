"""The event log's topics and event types, except those for weather, which are in `core.weather`."""
