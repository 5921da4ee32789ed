"""Instants are whole milliseconds since 1970 UTC: exact, cheap to compare, and alike in every store."""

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


def to_millis(moment: datetime) -> Millis:
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(instant: Millis, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + instant * _MILLISECOND).astimezone(zone)


def rfc3339(instant: Millis) -> str:
    # A long series repeats each date and each time of day, and formatting them is a large part of its cost.
    return _date_text(instant // DAY) + _time_text(instant % DAY)


@lru_cache(maxsize=4096)
def _date_text(days: int) -> str:
    return to_datetime(days * DAY).date().isoformat()


@lru_cache(maxsize=4096)
def _time_text(since_midnight: Millis) -> str:
    precision = "milliseconds" if since_midnight % SECOND else "seconds"
    return f"T{to_datetime(since_midnight).time().isoformat(timespec=precision)}Z"
