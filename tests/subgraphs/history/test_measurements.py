"""`Station.measurements`, and aggregation by hour, day, month and year."""

import json

import pytest

from core import clock
from core.clock import DAY, HOUR, MINUTE, rfc3339
from stores.history import summaries
from stores.readings import streams
from stores.stations import registry
from tests.subgraphs.history.helpers import AFTERNOON, EVER, NOON, bad_input_message
from tests.support.fixtures import embedded_only
from tests.support.history import add_site, at, reading, record


@pytest.fixture
async def measured(connections, fetch):
    await connections.database.write(registry.add_station, "mast", None, "yard", "key", None)

    async def measured(arguments, station="mast"):
        """Returns each series' unit and points by name, or the error message."""
        field = f"measurements({arguments}) {{ name unit points {{ time value min max }} }}"
        response = await fetch(field, [f"station:{station}"], "Station")
        if "errors" in response:
            return bad_input_message(response)
        result = response["data"]["_entities"][0]["measurements"]
        return {
            series["name"]: (series["unit"], *(tuple(point.values()) for point in series["points"]))
            for series in result
        }

    return measured


async def test_each_kind_of_measurement_is_aggregated_in_its_own_way(connections, measured):
    sent = [(30, 350, 2, 1e300), (33, 20, 3, -3e300), (31.25, 5, 0, 5e300)]
    names = ["soilMoisture.2", "windDirection.mast", "lightningStrikes", "custom.huge"]
    await record(
        connections,
        *([reading(NOON + n, sensors=dict(zip(names, row, strict=True)))] for n, row in enumerate(sent)),
    )

    assert await measured(f"names: {json.dumps([*names, 'pm25'])}, {AFTERNOON}") == {
        "soilMoisture.2": ("%", ("2024-06-01T12:00:00Z", 31.417, 30, 33)),
        "windDirection.mast": ("degrees", ("2024-06-01T12:00:00Z", 5, 5, 350)),
        "lightningStrikes": (None, ("2024-06-01T12:00:00Z", 5, 0, 3)),
        "custom.huge": (None, ("2024-06-01T12:00:00Z", 1e300, -3e300, 5e300)),
        "pm25": ("µg/m³",),
    }


async def test_raw_points_are_exact_and_visible_before_they_are_packed_into_a_chunk(connections, measured):
    await record(
        connections, [reading(NOON, precipitation_total=1, sensors={"temperature.indoor": 20.123456789})]
    )
    unsealed = reading(NOON + 5 * MINUTE, precipitation_total=3.54, sensors={"temperature.indoor": 10})
    await connections.database.write(streams.append, [unsealed])

    result = await measured(f'names: ["temperature.indoor"], {AFTERNOON}, step: RAW')
    assert [point[1] for point in result["temperature.indoor"][1:]] == [20.123456789, 10]
    assert await measured(
        f'names: ["rainRate", "precipitation"], {AFTERNOON}, step: RAW, units: IMPERIAL'
    ) == {
        "rainRate": ("in/h", ("2024-06-01T12:05:00Z", 1.2, 1.2, 1.2)),
        "precipitation": ("in", ("2024-06-01T12:05:00Z", 0.1, 0.1, 0.1)),
    }


async def test_days_months_and_years_are_local_and_follow_a_correction(connections, measured, run_query):
    await add_site(connections, "oslo", "Europe/Oslo")
    await connections.database.write(registry.add_station, "roof", None, "oslo", "other key", None)
    start = at("2023-12-30T23:00Z")
    readings = [
        reading(start + n * 12 * HOUR, "roof", "oslo", temperature=n % 2, precipitation=1) for n in range(70)
    ]
    await record(connections, readings[:9], readings[9:])

    async def rain(step, range_=EVER):
        result = await measured(f'names: ["precipitation"], {range_}, step: {step}', "roof")
        return [point[:2] for point in result["precipitation"][1:]]

    months = [("2023-11-30T23:00:00Z", 2), ("2023-12-31T23:00:00Z", 62), ("2024-01-31T23:00:00Z", 6)]
    assert await rain("MONTH") == months
    assert await rain("YEAR") == [("2022-12-31T23:00:00Z", 2), ("2023-12-31T23:00:00Z", 68)]
    assert (
        await rain("MONTH", 'from: "2024-01-01T00:00:00+01:00", to: "2024-01-02T00:00:00+01:00"')
        == months[1:2]
    )
    assert await rain("DAY", 'from: "2024-01-05T00:00:00+01:00", to: "2024-01-06T00:00:00+01:00"') == [
        ("2024-01-04T23:00:00Z", 2)
    ]

    await record(connections, [reading(start + 9 * DAY, "roof", "oslo", start + 99 * DAY, precipitation=11)])
    fields = "precipitation temperature periodEnd"
    january = (72, 0.5, "2024-01-31T23:00:00Z")
    assert (await run_query(f"series({EVER}, step: MONTH) {{ {fields} }}", "oslo"))[1] == january
    await connections.database.write(lambda sql: sql.execute(summaries.months.delete()).rowcount)
    assert (await run_query(f"series({EVER}, step: MONTH) {{ {fields} }}", "oslo"))[1] == january


@embedded_only
async def test_the_current_month_is_updated_by_each_reading(connections, run_query):
    now = clock.now()
    recent_range = f'from: "{rfc3339(now - 40 * DAY)}", to: "{rfc3339(now + DAY)}"'
    for count in (1, 2):
        await record(connections, [reading(now + count, precipitation=1)])
        assert await run_query(f"series({recent_range}, step: MONTH) {{ precipitation }}") == [(count,)]


@embedded_only
async def test_an_hours_derived_values_are_the_means_of_its_readings(connections, run_query):
    await record(
        connections,
        [
            reading(NOON + n, temperature=20, humidity=h, sensors={"solarRadiation": h})
            for n, h in enumerate([50, 100])
        ],
    )

    assert await run_query(f"series({AFTERNOON}) {{ dewPoint feelsLike solarRadiation }}") == [
        (14.65, 20, 75)
    ]


@embedded_only
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ('["soilMoistur.2"]', "did you mean soilMoisture.2?"),
        ('["custom"]', "needs a name after the dot"),
        ('["pm25"' + ', "pm25"' * 256 + "]", "at most 256"),
    ],
)
async def test_a_bad_name_is_explained(measured, names, cause):
    assert cause in await measured(f"names: {names}, {AFTERNOON}")
