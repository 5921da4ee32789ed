"""A location's days and hours. Hours count from the day's start, so that they add up to it in any zone."""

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


def local_day(instant: Millis, zone: str) -> LocalDay:
    day = _day(to_datetime(instant, ZoneInfo(zone)).date(), zone)
    # Clocks set back across midnight show yesterday's date again, but the new day has begun.
    return _day(day.date + _ONE_DAY, zone) if instant >= day.end else day


def local_hour(instant: Millis, zone: str) -> LocalHour:
    day = local_day(instant, zone)
    start = instant - (instant - day.start) % HOUR
    return LocalHour(start, min(start + HOUR, day.end), day)


@lru_cache(maxsize=4096)
def _day(day: date, zone: str) -> LocalDay:
    return LocalDay(day, midnight(day, zone), midnight(day + _ONE_DAY, zone))


def midnight(day: date, zone: str) -> Millis:
    # A skipped midnight is read with the old offset, which gives the instant of the change.
    return to_millis(datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)))
