from datetime import date

import pytest

from core.clock import HOUR, MINUTE
from core.weather.local_time import local_day, local_hour
from core.weather.validation import EARLIEST_TIME
from tests.support.history import at

ODD_DAYS = [
    ("America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00Z", 23),
    ("America/Sao_Paulo", "2018-02-17", "2018-02-17T02:00Z", 25),
    ("America/Chicago", "2005-04-03", "2005-04-03T06:00Z", 23),
    ("America/Chicago", "2005-10-30", "2005-10-30T05:00Z", 25),
    ("America/Havana", "2023-11-05", "2023-11-05T04:00Z", 25),
    ("America/St_Johns", "2006-10-29", "2006-10-29T02:30Z", 25),
    ("Asia/Kathmandu", "2024-06-01", "2024-05-31T18:15Z", 24),
    ("Australia/Lord_Howe", "2024-10-06", "2024-10-05T13:30Z", 23.5),
    ("Pacific/Apia", "2011-12-31", "2011-12-30T10:00Z", 24),
]


@pytest.mark.parametrize(("zone", "day", "start", "hours"), ODD_DAYS)
def test_every_timestamp_of_a_day_is_in_that_day_and_its_hours_fill_it(zone, day, start, hours):
    start, end = at(start), at(start) + int(hours * HOUR)
    local_hours = {local_hour(timestamp, zone) for timestamp in [*range(start, end, 7 * MINUTE), end - 1]}

    assert {hour.day for hour in local_hours} == {(date.fromisoformat(day), start, end)}
    assert sum(hour.end - hour.start for hour in local_hours) == end - start
    assert local_day(start - 1, zone).end == start
    assert local_day(end, zone).start == end


def test_hours_begin_on_the_half_hour_in_india():
    assert local_hour(at("2024-06-01T12:10Z"), "Asia/Kolkata").start == at("2024-06-01T11:30Z")


def test_the_earliest_reading_has_a_day():
    assert local_day(EARLIEST_TIME, "America/Chicago").date == date(1799, 12, 31)
