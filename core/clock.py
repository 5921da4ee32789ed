"""Timestamps and durations as integer milliseconds, with timestamps counted from the Unix epoch.

Integers are exact, cheap to compare, and the same in every data store.
"""

import time
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

Millis = int

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now() -> Millis:
    return time.time_ns() // 1_000_000


def to_millis(time_with_zone: datetime) -> Millis:
    return (time_with_zone - _EPOCH) // _MILLISECOND


def to_datetime(timestamp: Millis, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + timestamp * _MILLISECOND).astimezone(zone)


def rfc3339(timestamp: Millis) -> str:
    # Formatting is a large part of the cost of a long time series. Such a series repeats the same dates and
    # times of day, so the two halves are cached separately.
    return _date_text(timestamp // DAY) + _time_text(timestamp % DAY)


@lru_cache(maxsize=4096)
def _date_text(days: int) -> str:
    return to_datetime(days * DAY).date().isoformat()


@lru_cache(maxsize=4096)
def _time_text(since_midnight: Millis) -> str:
    precision = "milliseconds" if since_midnight % SECOND else "seconds"
    return f"T{to_datetime(since_midnight).time().isoformat(timespec=precision)}Z"
