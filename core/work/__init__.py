"""Limits the CPU work that one GraphQL request may do, and shares the event loop fairly between requests.

Work is counted in units of about one microsecond. `budget` counts a request's work, `scheduler` decides when
requests run, and `garbage` defers garbage collection during large requests. Callers import this package and
write, for example, `work.spend(units)`.
"""

from core.work.budget import (
    DEFAULT_LIMIT,
    LARGE,
    SMALL,
    Budget,
    WorkLimitError,
    checkpoint,
    current,
    json_units,
    map_in_chunks,
    spend,
    take_turn,
    wait_for_other,
)

__all__ = [
    "DEFAULT_LIMIT",
    "LARGE",
    "SMALL",
    "Budget",
    "WorkLimitError",
    "checkpoint",
    "current",
    "json_units",
    "map_in_chunks",
    "spend",
    "take_turn",
    "wait_for_other",
]
