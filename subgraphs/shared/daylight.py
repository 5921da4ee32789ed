"""Looks up a location's sunrise, sunset and daylight, and charges them to the request's CPU budget.

The charges are in units of about one microsecond.
"""

from functools import lru_cache

from core import work
from core.clock import Millis
from core.weather import sun
from stores.locations import Location

LOOKUP_WORK = 2
CALCULATION_WORK = 20
# This is enough for 16 days at 250 locations, and takes under 2 MB.
CACHED_DAYS = 4096


def solar_day_at(time: Millis, location: Location) -> sun.SolarDay:
    work.spend(LOOKUP_WORK)
    latitude, longitude = location.latitude, location.longitude
    number = sun.solar_day_number(time, longitude)
    day = _solar_day(number, latitude, longitude)
    if day.start <= time < day.end:
        return day
    return _solar_day(number + (1 if time >= day.end else -1), latitude, longitude)


# The result depends on nothing but the arguments, so an entry never goes out of date.
@lru_cache(CACHED_DAYS)
def _solar_day(number: int, latitude: float, longitude: float) -> sun.SolarDay:
    work.spend(CALCULATION_WORK)
    return sun.solar_day(number, latitude, longitude)
