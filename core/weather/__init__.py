"""The weather domain without I/O: event types, units, validation, and the rules for conditions, forecasts and
alerts.
"""
