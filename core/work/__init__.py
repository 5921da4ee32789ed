"""Limits the CPU work that one GraphQL request may do, and shares the event loop fairly between requests.

Work is counted in units of about one microsecond. The module `budget` counts a request's work, `scheduler`
decides when requests run, and `garbage` defers garbage collection during large requests. Callers import this
package and write, for example, `work.spend(units)`.
"""

from core.work.budget import (
    DEFAULT_LIMIT,
    LARGE_REQUEST_UNITS,
    SMALL_REQUEST_UNITS,
    Budget,
    WorkLimitError,
    checkpoint,
    current,
    json_units,
    map_in_chunks,
    spend,
    wait_for_other_request,
    wait_for_time_slice,
)

__all__ = [
    "DEFAULT_LIMIT",
    "LARGE_REQUEST_UNITS",
    "SMALL_REQUEST_UNITS",
    "Budget",
    "WorkLimitError",
    "checkpoint",
    "current",
    "json_units",
    "map_in_chunks",
    "spend",
    "wait_for_other_request",
    "wait_for_time_slice",
]
