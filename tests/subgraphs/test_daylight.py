"""Sunrise, sunset and `isDay`, as the GraphQL types return them."""

from datetime import date, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from core import work
from core.clock import DAY, HOUR, MINUTE, SECOND, to_datetime
from core.weather.forecasts import Day
from core.weather.local_time import midnight
from core.weather.validation import NOTHING_MEASURED
from stores.locations import site
from subgraphs.shared.daylight import CALCULATION_WORK, LOOKUP_WORK
from subgraphs.shared.weather import Units, data_point, weather_of_day
from tests.support.history import at

PLACES = {
    name: site("site", name, latitude, longitude, zone)
    for name, latitude, longitude, zone in [
        ("San Francisco", 37.767, -122.433, "America/Los_Angeles"),
        ("Anchorage", 61.217, -149.867, "America/Anchorage"),
        ("Singapore", 1.283, 103.833, "Asia/Singapore"),
        ("Auckland", -36.833, 174.8, "Pacific/Auckland"),
        ("Longyearbyen", 78.217, 15.633, "Arctic/Longyearbyen"),
        ("McMurdo", -77.85, 166.667, "Antarctica/McMurdo"),
        ("Reykjavik", 64.14, -21.9, "Atlantic/Reykjavik"),
        ("Tromsø", 69.65, 18.96, "Europe/Oslo"),
        ("Kiritimati", 1.87, -157.43, "Pacific/Kiritimati"),
        ("Apia", -13.83, -171.77, "Pacific/Apia"),
        ("Adak", 51.88, -176.66, "America/Adak"),
        ("Chatham", -43.95, -176.56, "Pacific/Chatham"),
        ("North Pole", 90, 0, "UTC"),
        ("South Pole", -90, 0, "Antarctica/McMurdo"),
    ]
}
YEAR = [date(2026, 1, 1) + timedelta(days) for days in range(365)]


def sun(name, day):
    location = PLACES[name]
    start, end = (midnight(day + timedelta(days), location.time_zone) for days in (0, 1))
    weather = weather_of_day(day, Day(start, end), location, Units.METRIC, None, modelled=False)
    return weather.sunrise(), weather.sunset()


def is_day(name, time):
    return data_point(time, NOTHING_MEASURED, "mast", PLACES[name], Units.METRIC).is_day()


def local(name, time):
    return to_datetime(time, ZoneInfo(PLACES[name].time_zone))


# These times are the US Naval Observatory's. San Francisco's clocks changed on 11 March and 4 November 2012.
@pytest.mark.parametrize(
    ("name", "day", "sunrise", "sunset"),
    [
        ("San Francisco", "2012-03-10", "06:27-08:00", "18:13-08:00"),
        ("San Francisco", "2012-03-11", "07:26-07:00", "19:14-07:00"),
        ("San Francisco", "2012-11-03", "07:38-07:00", "18:08-07:00"),
        ("San Francisco", "2012-11-04", "06:39-08:00", "17:07-08:00"),
        ("Anchorage", "2020-01-15", "09:57-09:00", None),
        ("Anchorage", "2020-06-25", "04:22-08:00", None),
        ("Anchorage", "2020-06-24", None, "23:42-08:00"),
        ("Singapore", "2020-01-15", None, "19:15+08:00"),
        ("Auckland", "2020-04-05", None, "18:09+12:00"),
        ("Auckland", "2020-04-06", "06:39+12:00", None),
        ("Longyearbyen", "2020-04-15", "02:38+02:00", "23:33+02:00"),
        ("Longyearbyen", "2020-10-25", "10:50+01:00", "12:31+01:00"),
        ("McMurdo", "2020-08-25", None, "15:22+12:00"),
        ("McMurdo", "2020-08-26", "10:20+12:00", None),
    ],
)
def test_the_times_are_within_a_minute_of_published_tables(name, day, sunrise, sunset):
    for ours, published in zip(sun(name, date.fromisoformat(day)), (sunrise, sunset), strict=True):
        if published:
            assert abs(ours - at(f"{day}T{published}")) <= MINUTE


@pytest.mark.parametrize("name", ["Kiritimati", "Apia", "Auckland", "Adak", "Chatham"])
def test_at_the_date_line_each_day_has_its_own_morning_and_evening(name):
    for day in YEAR:
        sunrise, sunset = (local(name, time) for time in sun(name, day))
        assert sunrise.date() == sunset.date() == day
        assert sunrise.hour < 12 < sunset.hour


def test_a_sunset_after_midnight_belongs_to_the_day_that_it_ends():
    _, sunset = sun("Reykjavik", date(2026, 6, 21))

    assert at("2026-06-22T00:02Z") < sunset < at("2026-06-22T00:06Z")
    assert is_day("Reykjavik", at("2026-06-22T00:00Z"))
    assert not is_day("Reykjavik", at("2026-06-22T01:00Z"))


@pytest.mark.parametrize(
    ("name", "day", "light"),
    [
        ("Longyearbyen", date(2026, 6, 21), True),
        ("Longyearbyen", date(2026, 12, 21), False),
        ("McMurdo", date(2026, 6, 21), False),
        ("South Pole", date(2026, 12, 21), True),
    ],
)
def test_the_polar_day_and_night_have_no_sunrise_or_sunset(name, day, light):
    start = midnight(day, PLACES[name].time_zone)

    assert sun(name, day) == (None, None)
    assert {is_day(name, start + hour * HOUR) for hour in range(24)} == {light}


@pytest.mark.parametrize("name", ["Tromsø", "North Pole", "South Pole"])
def test_the_polar_day_begins_with_a_lone_sunrise_and_ends_with_a_lone_sunset(name):
    kinds = [tuple(time is not None for time in sun(name, day)) for day in YEAR]
    assert (kinds.count((True, False)), kinds.count((False, True))) == (1, 1)


@pytest.mark.parametrize("name", PLACES)
def test_is_day_changes_at_each_sunrise_and_sunset_and_at_no_other_time(name):
    events = [
        (time, rises)
        for day in YEAR
        for time, rises in zip(sun(name, day), (True, False), strict=True)
        if time
    ]
    assert events == sorted(events)
    for (time, rises), (following, _) in pairwise(events):
        between = [*range(time, following, 3 * HOUR), following - SECOND]
        assert {is_day(name, moment) for moment in between} == {rises}


def test_a_day_is_charged_for_when_it_is_calculated_and_little_afterwards():
    noon = at("1903-05-07T04:00Z")
    with work.Budget() as budget:
        for time in (noon, noon + HOUR, noon + DAY):
            is_day("Singapore", time)
    assert budget.spent == 3 * LOOKUP_WORK + 2 * CALCULATION_WORK
