"""What the subgraphs that return alerts have in common."""

import strawberry

from core.weather.alerts import AlertKind, Severity

# A GraphQL type imports `Severity` from here, because the enum must be registered before its first use.
__all__ = ["WEATHER_KINDS", "Severity"]

# The default for `kinds` arguments: every kind except those that report a problem with a station.
WEATHER_KINDS = [AlertKind.OFFICIAL, AlertKind.FORECAST, AlertKind.PRESSURE_DROP, AlertKind.HIGH_WIND]

strawberry.enum(
    Severity,
    description="An alert of UNKNOWN severity passes every `minSeverity` filter, because real warnings, "
    "such as avalanche warnings, use it.",
)
