"""History that mixes a weather model's readings with measured ones, and the sky, snow and sun in history."""

import pytest

from core.clock import DAY, HOUR, MINUTE
from core.weather.providers import OPEN_METEO_ARCHIVE
from stores.stations import registry
from tests.subgraphs.history.helpers import JUNE, NOON
from tests.support.fixtures import embedded_only
from tests.support.history import reading, record

YEAR = 'from: "2024-01-01T00:00:00Z", to: "2025-01-01T00:00:00Z"'


def modelled(time, **values):
    return reading(time, OPEN_METEO_ARCHIVE, **values)


@embedded_only
@pytest.mark.parametrize("step", ["HOUR", "DAY", "MONTH", "YEAR"])
async def test_one_measurement_outranks_any_number_of_modelled_readings(connections, run_query, step):
    model = [modelled(NOON + n * MINUTE, temperature=30, precipitation=5, wind_gust=20) for n in range(5)]
    await record(connections, model, [reading(NOON, temperature=10, precipitation=0, wind_gust=3)])
    fields = "temperature precipitation windGust rainRate source modelled"

    assert await run_query(f"series({YEAR}, step: {step}) {{ {fields} }}") == [
        (10, 0, 3, None, "mast", False)
    ]
    fields = "high low precipitation windGust modelled dataPoints { temperature modelled }"
    assert await run_query(f"history({JUNE}) {{ {fields} }}") == [
        (10, 10, 0, 3, False, [{"temperature": 10, "modelled": False}])
    ]


async def test_a_day_or_hour_is_modelled_if_the_model_supplies_any_value(connections, run_query):
    model = [modelled(NOON + n * DAY, temperature=20, wind_speed=4) for n in (0, 1)]
    await record(connections, model, [reading(NOON + n * DAY, temperature=10) for n in (0, 2)])

    assert await run_query(f"history({JUNE}) {{ high modelled }}") == [(10, True), (20, True), (10, False)]
    assert await run_query(f"series({YEAR}) {{ temperature feelsLike source modelled }}") == [
        (10, 8, "mast", True),
        (20, 20, OPEN_METEO_ARCHIVE, True),
        (10, None, "mast", False),
    ]
    raw = await run_query(f"series({YEAR}, step: RAW) {{ temperature modelled }}")
    assert raw == [(20, True), (10, False), (20, True), (10, False)]


@embedded_only
@pytest.mark.parametrize(("kind", "id"), [("Location", "yard"), ("Station", "station:mast")])
async def test_history_has_cloud_snow_wind_and_the_sun(connections, run_query, kind, id):
    await connections.database.write(registry.add_station, "mast", None, "yard", "key", None)
    sky = [{"cloudCover": 20, "visibility": 1, "snowfall": 25.4}, {"cloudCover": 40, "snowfall": 50.8}]
    await record(
        connections,
        [
            reading(NOON, wind_speed=2, wind_gust=10, uv_index=7, sensors=sky[0]),
            reading(NOON + MINUTE, wind_speed=5, wind_gust=6, uv_index=1, sensors=sky[1]),
            reading(NOON + 10 * HOUR, temperature=1),
        ],
    )

    async def series(step, fields, units="METRIC"):
        return await run_query(f"series({YEAR}, step: {step}, units: {units}) {{ {fields} }}", id, kind)

    assert await series("HOUR", "cloudCover visibility snowfall isDay", "IMPERIAL") == [
        (30, 0.621, 3, True),
        (None, None, None, False),
    ]
    assert await series("RAW", "snowfall isDay") == [(25.4, True), (50.8, True), (None, False)]
    assert await series("MONTH", "snowfall isDay") == [(76.2, None)]
    fields = "windSpeed windGust uvIndex snowfall sunrise sunset"
    [day] = await run_query(f"history({JUNE}, units: METRIC_KMH) {{ {fields} }}", id, kind)
    assert day[:4] == (18, 36, 7, 76.2)
    assert [time[:15] for time in day[4:]] == ["2024-06-01T04:5", "2024-06-01T17:3"]


@embedded_only
@pytest.mark.parametrize(
    ("units", "symbol", "value"),
    [("METRIC_KMH", "km/h", 36), ("UK", "mph", 22.369), ("NAUTICAL", "kt", 19.438)],
)
async def test_the_metric_variants_change_only_the_wind(connections, run_query, units, symbol, value):
    await connections.database.write(registry.add_station, "mast", None, "yard", "key", None)
    await record(connections, [reading(NOON, temperature=5, wind_speed=10, sensors={"visibility": 8})])

    assert await run_query(
        f"series({YEAR}, units: {units}) {{ windSpeed temperature visibility units }}"
    ) == [(value, 5, 8, units)]
    field = f'measurements(names: ["windSpeed", "visibility"], {YEAR}, units: {units})'
    assert await run_query(f"{field} {{ unit points {{ value }} }}", "station:mast", "Station") == [
        (symbol, [{"value": value}]),
        ("km", [{"value": 8}]),
    ]


@embedded_only
@pytest.mark.parametrize("step", ["MONTH", "YEAR"])
async def test_a_station_that_ran_for_one_day_replaces_only_that_day_of_a_backfill(
    connections, run_query, step
):
    model = [modelled(NOON + n * DAY, temperature=20, precipitation=5, wind_gust=9) for n in range(4)]
    station = [reading(NOON + n * MINUTE, temperature=8, precipitation=0.1, wind_gust=12) for n in range(10)]
    await record(connections, model, station)

    assert await run_query(
        f"series({YEAR}, step: {step}) {{ temperature precipitation windGust modelled }}"
    ) == [(17, 16, 12, True)]
