"""The REST routes for the measurements of a location or a station."""

import pytest

from tests.barograph.rest.conftest import call, is_problem

pytestmark = pytest.mark.asyncio(loop_scope="module")

PLACE, STATION = "/v1/locations/bay/measurements", "/v1/stations/bay/measurements"


@pytest.mark.parametrize("route", [PLACE, STATION])
async def test_a_csv_has_a_row_for_each_step_and_includes_the_last_day(site, route):
    query = "names=temperature,precipitation&from=2024-03-01&to=2024-03-02&step=day&units=imperial&format=csv"
    response = await call(site, "GET", f"{route}?{query}")
    assert response.body.split("\r\n") == [
        "\ufefftime,temperature (°F),temperature min (°F),temperature max (°F),precipitation (in),modelled",
        "2024-03-01T00:00:00+00:00,36.5,23.0,50.0,1.0,false",
        "2024-03-02T00:00:00+00:00,32.0,32.0,32.0,,false",
        "",
    ]
    assert 'filename="bay_measurements_2024-03-01_2024-03-02.csv"' in response.headers["Content-Disposition"]


async def test_json_has_each_series_and_a_time_as_the_end_is_not_included(site):
    query = "names=temperature&from=2024-03-01T07:00%2B01:00&to=2024-03-01T12:00&step=raw"
    point = {"time": "2024-03-01T06:00:00Z", "value": -5, "min": -5, "max": -5, "modelled": False}
    assert (await call(site, "GET", f"{STATION}?{query}")).body == [
        {
            "name": "temperature",
            "label": "Temperature",
            "unit": "°C",
            "aggregation": "MEAN",
            "points": [point],
        }
    ]


@pytest.mark.parametrize(
    ("route", "query", "status", "fragment"),
    [
        (PLACE, "names==SUM(A1)&from=2024-03-01&to=2024-03-01", 422, "not a known measurement"),
        (PLACE, f"names={'pm1,' * 20}pm1&from=2024-03-01&to=2024-03-01", 422, "at most 20 names"),
        (PLACE, "names=pm1&from=2024-02-30&to=2024-03-01", 422, "a day or a time"),
        (PLACE, "names=pm1&from=2024-03-01&to=9999-12-31", 422, "1700 to 2999"),
        (PLACE, "names=pm1&from=2024-03-05&to=2024-03-01", 422, "swap"),
        ("/v1/stations/nobody/measurements", "names=pm1&from=2024-03-01&to=2024-03-01", 404, "no station"),
        ("/v1/locations/nowhere/measurements", "names=pm1&from=2024-03-01&to=2024-03-01", 404, "no location"),
    ],
)
async def test_a_bad_request_is_refused_with_its_cause(site, route, query, status, fragment):
    assert is_problem(await call(site, "GET", f"{route}?{query}"), status, fragment)
