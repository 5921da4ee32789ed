"""The `history` and `series` fields of locations and stations, and their limits."""

import pytest

from core.clock import DAY, HOUR, MINUTE, SECOND
from core.weather.events import Condition
from core.work import Budget, WorkLimitError
from stores.stations import registry
from tests.subgraphs.history.helpers import AFTERNOON, EVER, JUNE, NOON, bad_input_message
from tests.support.fixtures import embedded_only
from tests.support.history import add_site, at, reading, record


async def test_days_are_local_with_both_ends_included_and_hold_their_hours(connections, run_query):
    await add_site(connections, "sampa", "America/Sao_Paulo")
    start = at("2018-11-04T03:00Z")
    await record(
        connections, [reading(start + n * HOUR, location="sampa", temperature=n) for n in range(-30, 50)]
    )

    days = await run_query(
        'history(from: "2018-11-03", to: "2018-11-04") { date low high dataPoints { time } }', "sampa"
    )

    assert [(*day[:3], len(day[3]), day[3][0]["time"]) for day in days] == [
        ("2018-11-03", -24, -1, 24, "2018-11-03T03:00:00Z"),
        ("2018-11-04", 0, 22, 23, "2018-11-04T03:00:00Z"),
    ]


@embedded_only
async def test_a_daily_counter_gives_each_day_its_own_rain(connections, run_query):
    await add_site(connections, "farm", "America/Chicago")
    start = at("2024-06-01T20:30-05:00")
    totals = enumerate([0, 6.35, 6.35, 6.35, 0, 0.254])
    await record(
        connections, [reading(start + n * HOUR, location="farm", precipitation_total=t) for n, t in totals]
    )

    assert await run_query(f"history({JUNE}) {{ precipitation high }}", "farm") == [
        (6.35, None),
        (0.254, None),
    ]
    assert await run_query(f"history({JUNE}, units: IMPERIAL) {{ precipitation }}", "farm") == [
        (0.25,),
        (0.01,),
    ]


async def test_a_location_combines_all_its_sources_and_a_station_uses_only_its_own_readings(
    connections, run_query
):
    await connections.database.write(registry.add_station, "roof", None, "yard", "key", None)
    await record(
        connections,
        [
            reading(NOON, "roof", temperature=30, humidity=40, precipitation=3, condition=Condition.HAIL),
            reading(NOON, "mast", temperature=10, precipitation=1),
            reading(NOON + MINUTE, "mast", temperature=12, precipitation=1),
            reading(NOON + HOUR, "roof", temperature=20),
            reading(NOON + 2 * HOUR, "roof", temperature=21),
        ],
    )
    daily = f"history({JUNE}) {{ low high precipitation condition }}"
    hourly = f"series({AFTERNOON}) {{ source temperature humidity precipitation }}"

    assert await run_query(daily) == [(10, 30, 3, "HAIL")]
    assert await run_query(hourly) == [("mast", 11, 40, 2), ("roof", 20, None, None)]
    assert await run_query(f"series({AFTERNOON}, step: RAW) {{ source temperature }}") == [
        ("mast", 10),
        ("roof", 30),
        ("mast", 12),
        ("roof", 20),
    ]
    assert await run_query(daily, "station:roof", "Station") == [(20, 30, 3, "HAIL")]
    assert await run_query(hourly, "station:roof", "Station") == [
        ("roof", 30, 40, 3),
        ("roof", 20, None, None),
    ]
    assert await run_query(daily, "station:nobody", "Station") is None
    assert await run_query(daily, "elsewhere") == []


@embedded_only
async def test_rain_has_the_period_in_which_it_fell(connections, run_query):
    await record(
        connections,
        [
            reading(NOON - MINUTE, temperature=1),
            reading(NOON, precipitation=0.5),
            reading(NOON + MINUTE, precipitation_total=7),
            reading(NOON + 2 * MINUTE, temperature=1),
            reading(NOON + 3 * MINUTE, precipitation_total=8),
        ],
    )
    fields = "{ precipitation periodStart periodEnd }"

    assert await run_query(f"series({AFTERNOON}, step: RAW) {fields}") == [
        (0.5, "2024-06-01T11:59:00Z", "2024-06-01T12:00:00Z"),
        (None, None, None),
        (None, None, None),
        (1, "2024-06-01T12:01:00Z", "2024-06-01T12:03:00Z"),
    ]
    assert await run_query(f"series({AFTERNOON}) {fields}") == [
        (1.5, "2024-06-01T12:00:00Z", "2024-06-01T13:00:00Z")
    ]


@embedded_only
async def test_many_locations_take_one_read_and_their_hours_one_more(connections, fetch, monkeypatch):
    location_ids = ["north", "south", "east"]
    for location_id in location_ids:
        await add_site(connections, location_id)
        await record(
            connections, [reading(NOON + n * DAY, location=location_id, temperature=n) for n in range(5)]
        )
    reads, read = [], connections.database.read_heavy
    monkeypatch.setattr(
        connections.database, "read_heavy", lambda *arguments: reads.append(arguments) or read(*arguments)
    )

    await fetch(f"history({JUNE}) {{ high }}", location_ids)
    assert len(reads) == 1
    response = await fetch(f"history({JUNE}) {{ dataPoints {{ temperature }} }}", location_ids)
    assert len(reads) == 3
    assert [entity["history"][4]["dataPoints"] for entity in response["data"]["_entities"]] == [
        [{"temperature": 4}]
    ] * 3


@embedded_only
@pytest.mark.parametrize(
    ("field", "message"),
    [
        ('history(from: "2024-06-02", to: "2024-06-01") { date }', "is after `to`"),
        ('history(from: "2020-01-01", to: "2025-01-04") { date }', "1,831 days; ask for at most 1,830"),
        ('history(from: "0001-01-01", to: "9999-12-31") { date }', "at most 1,830"),
        ('series(from: "2024-06-02T00:00:00Z", to: "2024-06-01T00:00:00Z") { time }', "is after `to`"),
    ],
)
async def test_a_bad_range_is_rejected(fetch, field, message):
    assert message in bad_input_message(await fetch(field))


async def test_the_earliest_and_latest_dates_can_be_queried(connections, run_query):
    await record(connections, [reading(NOON, temperature=1)])

    assert await run_query('history(from: "0001-01-01", to: "0001-01-01") { date }') == []
    assert await run_query('history(from: "9999-12-31", to: "9999-12-31") { date }') == []
    assert await run_query('history(from: "2020-01-01", to: "2025-01-03") { date }') == [("2024-06-01",)]
    assert await run_query(f"series({EVER}) {{ temperature }}") == [(1,)]
    assert await run_query(f"series({EVER}, step: RAW) {{ temperature }}") == [(1,)]


async def test_too_many_points_are_an_error_and_are_never_truncated(connections, fetch, run_query):
    await add_site(connections, "quiet")
    readings = [reading(NOON + n * SECOND, temperature=1) for n in range(-1, 10_005)]
    await record(connections, [*readings, reading(NOON, location="quiet", temperature=2)])
    series = 'series(from: "2024-06-01T12:00:00Z", to: "2024-06-01T14:46:{}Z", step: RAW) {{ temperature }}'

    assert len(await run_query(series.format(40))) == 10_000
    response = await fetch(series.format(41), ["yard", "quiet"])
    assert "more than 10,000 points" in bad_input_message(response)
    assert response["data"]["_entities"] == [{"series": None}, {"series": [{"temperature": 2}]}]

    response = await fetch(" ".join(f"s{second}: {series.format(second)}" for second in range(20, 31)))
    [error] = response["errors"]
    assert (error["extensions"]["code"], response.get("data")) == ("LIMIT_EXCEEDED", None)
    assert "shorter ranges" in error["message"]


@embedded_only
async def test_aliases_that_repeat_one_read_are_each_charged(connections, fetch):
    await record(connections, [reading(NOON + n * MINUTE, temperature=1) for n in range(1000)])
    series = f"series({EVER}, step: RAW) {{ temperature }}"

    with Budget(30_000):
        await fetch(f"a: {series}")
    with Budget(30_000), pytest.raises(WorkLimitError):
        await fetch(f"a: {series} b: {series} c: {series}")
