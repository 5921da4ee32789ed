"""`Location.measurements`, which merges a location's sources, and `historyExtent`."""

import pytest

from core.clock import DAY, HOUR, MINUTE
from core.weather.providers import OPEN_METEO_ARCHIVE
from stores.stations import registry
from tests.subgraphs.history.helpers import EVER, NOON, bad_input_message
from tests.support.fixtures import embedded_only
from tests.support.history import add_site, at, reading, record


async def points_by_name(run_query, names, step):
    field = (
        f"measurements(names: {names}, {EVER}, step: {step}) {{ name points {{ value min max modelled }} }}"
    )
    return {name: [tuple(point.values()) for point in points] for name, points in await run_query(field)}


@embedded_only
@pytest.mark.parametrize("step", ["RAW", "HOUR", "DAY", "MONTH", "YEAR"])
async def test_two_gauges_rain_is_not_added_up_and_a_model_supplies_only_what_was_not_measured(
    connections, run_query, step
):
    await record(
        connections,
        [reading(NOON, "mast", precipitation=2), reading(NOON + MINUTE, "mast", humidity=50)],
        [reading(NOON, "roof", precipitation=2, sensors={"pm25": 7})],
        [reading(NOON, OPEN_METEO_ARCHIVE, precipitation=9, temperature=20)],
    )
    assert await points_by_name(run_query, '["precipitation", "pm25", "temperature"]', step) == {
        "precipitation": [(2, 2, 2, False)],
        "pm25": [(7, 7, 7, False)],
        "temperature": [(20, 20, 20, True)],
    }


async def test_a_partly_backfilled_month_takes_each_day_from_its_best_source(connections, run_query):
    model = [reading(NOON + n * DAY, OPEN_METEO_ARCHIVE, temperature=20, precipitation=1) for n in range(3)]
    await record(connections, model, [reading(NOON, temperature=5, precipitation=10)])
    assert await points_by_name(run_query, '["temperature", "precipitation"]', "MONTH") == {
        "temperature": [(15, 5, 20, True)],
        "precipitation": [(12, 1, 10, True)],
    }
    field = f'measurements(names: ["soilMoisture.2", "snowfall"], {EVER}) {{ label aggregation }}'
    assert await run_query(field) == [("Soil moisture 2", "MEAN"), ("Snowfall", "SUM")]


async def test_the_extent_is_the_first_and_last_local_hour_of_some_measurements_in_a_range(
    connections, fetch
):
    async def extent(arguments="names: []", id="hill", kind="Location"):
        response = await fetch(f"historyExtent({arguments}) {{ from to }}", [id], kind)
        if "errors" in response:
            return bad_input_message(response)
        found = response["data"]["_entities"][0]["historyExtent"]
        return found and (found["from"], found["to"])

    await add_site(connections, "hill", "Asia/Kolkata")
    await connections.database.write(registry.add_station, "roof", None, "hill", "key", None)
    assert await extent() is None
    await record(
        connections,
        [reading(at("1800-01-02T12:00Z"), location="hill", temperature=1)],
        [reading(NOON + n * HOUR, "roof", "hill", sensors={"pm25": 7}) for n in (0, 3)],
        [reading(NOON + 40 * DAY, location="hill", temperature=1)],
    )

    first, last = await extent()
    assert (first[:13], last) == ("1800-01-02T11", "2024-07-11T12:30:00Z")
    in_june = ("2024-06-01T11:30:00Z", "2024-06-01T15:30:00Z")
    assert await extent('names: ["pm25"]') == await extent(id="station:roof", kind="Station") == in_june
    assert await extent('from: "2024-06-01T12:30:00Z", to: "2024-07-11T00:00:00Z"') == (
        "2024-06-01T14:30:00Z",
        "2024-06-01T15:30:00Z",
    )
    assert await extent('from: "2024-06-01T12:30:00Z", to: "2024-06-01T14:30:00Z"') is None
    assert await extent(id="station:nobody", kind="Station") is None
    assert "did you mean pm25" in await extent('names: ["pm2"]')
    assert "swap" in await extent('from: "2025-01-01T00:00:00Z", to: "2024-01-01T00:00:00Z"')
