"""The weather domain, without I/O: events, units, validation, current conditions, forecasts and alerts."""
