"""A location's `today`, `forecast` and `hourly` fields."""

from datetime import datetime

import pytest

from core import clock
from core.clock import DAY, HOUR
from core.weather.events import Measurements, new_reading
from core.weather.forecasts import Day, Step, new_forecast
from core.weather.providers import CREDITS, MET_NORWAY, METAR, OPEN_METEO
from core.weather.topics import READINGS, by_location
from stores import forecasts as store
from stores.search_index.index import SearchIndex
from tests.support.fixtures import cluster_only, embedded_only, eventually, running
from workers import current, forecasts, history, pipeline, search_index

LONDON = "2643743"
# London's clocks go back on this day, which began at 23:00 UTC and has 25 hours.
MIDNIGHT = clock.to_millis(datetime.fromisoformat("2025-10-24T23:00Z")) + DAY
NOW = MIDNIGHT + 10 * HOUR + HOUR // 2
WEATHER = """today { date high low precipitation precipitationProbability }
    forecast(days: 2) { date high low precipitation } hourly(hours: 2) { time temperature } attributions"""
EXPECTED = {
    "today": {
        "date": "2025-10-26",
        "high": 24,
        "low": -3,
        "precipitation": 25,
        "precipitationProbability": 40,
    },
    "forecast": [
        {"date": "2025-10-26", "high": 24, "low": 0, "precipitation": 25},
        {"date": "2025-10-27", "high": 48, "low": 25, "precipitation": 24},
    ],
    "hourly": [
        {"time": "2025-10-26T09:00:00Z", "temperature": 10},
        {"time": "2025-10-26T10:00:00Z", "temperature": 11},
    ],
    "attributions": sorted([CREDITS[METAR], CREDITS[MET_NORWAY]]),
}


@pytest.fixture
def at_now(monkeypatch):
    """Sets the clock back to NOW, from where it keeps running."""
    real = clock.now
    behind = real() - NOW
    monkeypatch.setattr(clock, "now", lambda: real() - behind)


def hourly_forecast(source=MET_NORWAY, issued=NOW - HOUR, hours=range(60), days=()):
    """Returns a forecast in which each hour is one degree warmer than the last, and has 1 mm of rain."""
    steps = [
        Step(MIDNIGHT + n * HOUR, 0, 60, float(n), precipitation=1.0, precipitation_probability=40.0)
        for n in hours
    ]
    return new_forecast(source, LONDON, issued, steps, days, NOW)


def reading(source=METAR, **values):
    return new_reading(source, LONDON, MIDNIGHT + 5 * HOUR, Measurements(**values), NOW)


async def query_london(run_query, fields):
    return await run_query(f'{{ location(id: "{LONDON}") {{ {fields} }} }}')


async def deliver(connections, run_query, fields, expected, *events):
    async def arrived():
        assert await query_london(run_query, fields) == expected
        return True

    async with running(connections, pipeline, current, history, forecasts):
        await connections.log.append(by_location(READINGS, events), 30)
        await eventually(arrived)


async def test_a_forecast_is_served_by_local_day_and_today_adds_what_was_observed(
    connections, run_query, at_now
):
    observed = reading(temperature=-3, precipitation=2)
    await deliver(connections, run_query, WEATHER, EXPECTED, hourly_forecast(), observed)

    points = (await query_london(run_query, "today { dataPoints { temperature source } }"))["today"][
        "dataPoints"
    ]
    assert [point["temperature"] for point in points] == [0, 1, 2, 3, 4, -3, *range(6, 25)]
    assert [point["source"] for point in points[4:7]] == [MET_NORWAY, METAR, MET_NORWAY]


@cluster_only
async def test_a_search_gets_its_forecast_from_the_index_without_reading_sql(connections, run_query, at_now):
    database = connections.database
    index = SearchIndex(connections.elasticsearch.options(request_timeout=30), connections.settings.namespace)
    await search_index.fill(database, index)
    await deliver(connections, run_query, WEATHER, EXPECTED, hourly_forecast(), reading(temperature=-3))
    for subject in ("history", "forecast"):
        [message] = await search_index.update(database, index, [f"{subject}:{LONDON}"])
        assert message.value == b'["search:2643743"]'
    await database.write(store.delete_outlooks, [LONDON])

    async def has_the_indexed_weather():
        assert await run_query(f'{{ locations(search: "london", first: 1) {{ {WEATHER} }} }}') == [EXPECTED]
        return True

    await eventually(has_the_indexed_weather)
    assert await query_london(run_query, "forecast { date }") == {"forecast": []}


@embedded_only
async def test_two_providers_are_never_summed_and_the_older_forecast_continues_after_the_newer_ends(
    connections, run_query, at_now
):
    newer = hourly_forecast(OPEN_METEO, NOW, range(30))
    await connections.database.write(store.update_outlooks, [newer, hourly_forecast()])

    result = await query_london(
        run_query, "forecast(days: 2) { precipitation dataPoints { source } } attributions"
    )

    assert [day["precipitation"] for day in result["forecast"]] == [25, 24]
    sources = [point["source"] for day in result["forecast"] for point in day["dataPoints"]]
    assert sources == [OPEN_METEO] * 30 + [MET_NORWAY] * 19
    assert len(result["attributions"]) == 2


@embedded_only
async def test_a_forecast_comes_in_imperial_units_with_its_periods(connections, run_query, at_now):
    provider_day = Day(MIDNIGHT, MIDNIGHT + 25 * HOUR, high=30.0, precipitation=25.4)
    await connections.database.write(store.update_outlooks, [hourly_forecast(days=[provider_day])])

    assert await query_london(
        run_query,
        """today(units: IMPERIAL) { high low precipitation }
        hourly(hours: 1, units: IMPERIAL) { temperature precipitationProbability periodStart periodEnd }""",
    ) == {
        "today": {"high": 86, "low": 32, "precipitation": 1},
        "hourly": [
            {
                "temperature": 50,
                "precipitationProbability": 40,
                "periodStart": "2025-10-26T09:00:00Z",
                "periodEnd": "2025-10-26T10:00:00Z",
            }
        ],
    }


@embedded_only
async def test_a_weather_model_supplies_only_the_values_that_were_not_measured(
    connections, run_query, at_now
):
    expected = {"today": {"high": 7, "condition": "FOG"}}
    modelled = reading(OPEN_METEO, temperature=9, condition="FOG")
    await deliver(
        connections, run_query, "today { high condition }", expected, modelled, reading(temperature=7)
    )


@embedded_only
async def test_a_forecast_that_is_entirely_in_the_past_gives_no_data(connections, run_query):
    await connections.database.write(store.update_outlooks, [hourly_forecast()])
    result = await query_london(run_query, "today { high } forecast { high } hourly { time }")
    assert result == {"today": None, "forecast": [], "hourly": []}


@embedded_only
async def test_too_many_days_or_hours_are_rejected(run_query):
    result = await query_london(run_query, "forecast(days: 17) { high } hourly(hours: -1) { time }")
    assert sorted(error["message"] for error in result["errors"]) == [
        "`days` must be from 0 to 16, not 17",
        "`hours` must be from 0 to 384, not -1",
    ]
