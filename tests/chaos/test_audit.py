"""Tests that the chaos suite's audit detects each type of problem, and accepts correct results."""

import pytest

from tests.chaos import audit
from tests.chaos.api import RequestRecord, RequestType

SENT = [{"time": "a"}, {"time": "b"}]
RAISED, ENDED = (audit.AlertKey("reef", "HIGH_WIND", change) for change in ("RAISED", "ENDED"))
SEARCH = RequestType("a search", {"postgres"}, time_limit=10)


@pytest.mark.parametrize(
    ("times", "hourly", "daily", "problems"),
    [
        ("ab", 2, 2, []),
        ("a", 2, 2, ["the readings of reef: 1 lost, such as b"]),
        ("abb", 2, 2, ["the readings of reef: 1 doubled, such as b"]),
        ("abc", 2, 2, ["the readings of reef: 1 false, such as c"]),
        ("ab", 3, 2, ["the hours of reef hold 3 mm of rain, not 2"]),
        ("ab", 2, None, ["the days of reef hold 0 mm of rain, not 2"]),
    ],
)
def test_readings_must_be_stored_and_summed_once(times, hourly, daily, problems):
    stored = {
        "raw": [{"time": time} for time in times],
        "hours": [{"precipitation": hourly}],
        "days": [{"precipitation": daily}],
    }

    assert list(audit.readings("reef", SENT, stored)) == problems


@pytest.mark.parametrize(
    ("received", "problem"),
    [
        ([(9, RAISED)], "1 lost"),
        ([(9, RAISED), (9, RAISED), (10, ENDED)], "1 doubled"),
        ([(9, RAISED), (10, ENDED), (11, RAISED._replace(location="calm"))], "1 false"),
        ([(10, ENDED), (9, RAISED)], "out of order"),
    ],
)
def test_alerts_must_come_once_and_in_order(received, problem):
    events = [
        {"cursor": str(cursor), "change": change, "alert": {"kind": kind, "location": {"id": location}}}
        for cursor, (location, kind, change) in received
    ]

    [reported] = audit.alerts("webhook", {RAISED, ENDED}, events)

    assert problem in reported


def test_a_request_past_its_time_limit_is_a_hang_even_if_it_succeeds():
    quick, slow = (RequestRecord(SEARCH, "gateway:a", 0, ended, None) for ended in (9, 11))

    assert list(audit.hangs([quick])) == []
    assert list(audit.hangs([slow, quick])) == ["a search hung for 11.0 s, past its bound of 10 s"]


@pytest.mark.parametrize(
    ("component", "is_problem"),
    [("postgres", False), ("gateway:a", False), ("gateway:b", True), ("redis", True)],
)
def test_a_request_may_fail_only_if_a_component_that_it_needs_is_down(component, is_problem):
    calls = [RequestRecord(SEARCH, "gateway:a", 0, 1, "503"), RequestRecord(SEARCH, "gateway:b", 0, 1, None)]

    assert bool(list(audit.unexpected_failures(calls, component))) == is_problem
