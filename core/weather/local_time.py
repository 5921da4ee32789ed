"""Finds the local day and hour that contain a timestamp in a time zone.

Hours are counted from the start of the local day, so they fill the day exactly in any zone, including zones
with a half-hour offset.
"""

from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from core.clock import HOUR, Millis, to_datetime, to_millis

_ONE_DAY = timedelta(days=1)


class LocalDay(NamedTuple):
    date: date
    start: Millis
    end: Millis


class LocalHour(NamedTuple):
    start: Millis
    end: Millis
    day: LocalDay


def local_day(timestamp: Millis, zone: str) -> LocalDay:
    day = _day(to_datetime(timestamp, ZoneInfo(zone)).date(), zone)
    # When clocks are set back across midnight they show yesterday's date again, but the new day has begun.
    return _day(day.date + _ONE_DAY, zone) if timestamp >= day.end else day


def local_hour(timestamp: Millis, zone: str) -> LocalHour:
    day = local_day(timestamp, zone)
    start = timestamp - (timestamp - day.start) % HOUR
    return LocalHour(start, min(start + HOUR, day.end), day)


@lru_cache(maxsize=4096)
def _day(day: date, zone: str) -> LocalDay:
    return LocalDay(day, midnight(day, zone), midnight(day + _ONE_DAY, zone))


def midnight(day: date, zone: str) -> Millis:
    """Returns the time at which the day starts in the zone."""
    # If a clock change skips midnight, Python applies the old offset, which gives the time of the change.
    return to_millis(datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)))
