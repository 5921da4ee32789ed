"""Points in REST: by their coordinates, and by their id in every route that takes a location."""

import pytest
from yarl import URL

from tests.barograph.rest.conftest import call, is_problem

pytestmark = pytest.mark.asyncio(loop_scope="module")

POINT = "geo:44.43,-110.59"
SPELLINGS = pytest.mark.parametrize("id", [POINT, "geo%3A44.43%2C-110.59", "geo:44.4312,-110.5887"])


def verbatim(url):
    """Keeps the client from decoding the URL's percent signs."""
    return URL(url, encoded=True)


async def test_a_point_without_a_provider_says_why_its_forecast_is_empty(site):
    url = "/v1/point?latitude=44.4312&longitude=-110.5887&forecast=true&airQuality=true"
    response = await call(site, "GET", url)
    expected = {"id": POINT, "kind": "POINT", "timeZone": "America/Denver", "population": None, "alerts": []}
    expected |= {"current": None, "forecast": [], "forecastStatus": "NO_PROVIDER", "airQuality": None}

    assert {name: response.body[name] for name in expected} == expected
    assert (await call(site, "GET", url, {"If-None-Match": response.headers["ETag"]})).status == 304


async def test_a_point_shows_a_nearby_stations_reading_with_its_distance(site):
    current = (await call(site, "GET", "/v1/point?latitude=0.35&longitude=6.7")).body["current"]
    assert (current["temperature"], current["source"], current["modelled"]) == (20, "bay", False)
    assert current["distanceKm"] == pytest.approx(5.6, abs=0.1)


@SPELLINGS
async def test_a_points_id_finds_its_weather_and_history(site, id):
    assert (await call(site, "GET", verbatim(f"/v1/locations/{id}"))).body["id"] == POINT
    url = f"/v1/locations/{id}/historical?from=2024-03-01&to=2024-03-02&format=csv"
    disposition = (await call(site, "GET", verbatim(url))).headers["Content-Disposition"]
    assert disposition == 'attachment; filename="geo_44.43_-110.59_2024-03-01_2024-03-02.csv"'


@SPELLINGS
async def test_a_point_is_saved_subscribed_to_and_removed_by_its_id(site, id):
    eve, saved = await site.auth_headers("eve"), "/v1/users/me/locations"

    [location] = (await call(site, "POST", saved, eve, json={"location": "geo:44.431,-110.589"})).body
    [subscription] = (await call(site, "POST", verbatim(f"{saved}/{id}/subscribe"), eve)).body
    assert (location["id"], subscription["location"]["id"]) == (POINT, POINT)
    assert (await call(site, "POST", verbatim(f"{saved}/{id}/unsubscribe"), eve)).body == []
    assert (await call(site, "DELETE", verbatim(f"{saved}/{id}"), eve)).status == 204
    assert (await call(site, "GET", saved, eve)).body == []


async def test_a_post_may_name_a_point(site):
    body = {"text": "Geyser", "locationId": "geo:44.4312,-110.5887"}
    post = (await call(site, "POST", "/v1/posts", await site.auth_headers("eve"), json=body)).body
    assert post["location"] == {"id": POINT, "name": "44.43° N, 110.59° W"}


@pytest.mark.parametrize(
    ("method", "url", "fragment"),
    [
        (
            "GET",
            "/v1/point?latitude=90.1&longitude=0",
            "`latitude`: Input should be less than or equal to 90",
        ),
        ("GET", "/v1/point?latitude=0&longitude=nan", "`longitude`"),
        ("GET", "/v1/point?latitude=0", "`longitude`: Field required"),
        ("GET", "/v1/point?latitude=0&longitude=0&days=17", "`days`"),
        ("GET", "/v1/point?latitude=0&longitude=0&hours=385", "`hours`"),
        ("GET", "/v1/locations/geo:91,0", "latitude"),
        ("GET", "/v1/locations/geo:north", "geo:LATITUDE,LONGITUDE"),
        ("GET", "/v1/locations/geo:0,181/historical?from=2024-03-01&to=2024-03-02", "longitude"),
        ("POST", "/v1/users/me/locations/geo:91,0/subscribe", "latitude"),
        ("POST", "/v1/users/me/locations/geo:91,0/unsubscribe", "latitude"),
        ("DELETE", "/v1/users/me/locations/geo:0,-181", "longitude"),
    ],
)
async def test_wrong_coordinates_get_a_problem_that_names_the_cause(site, method, url, fragment):
    response = await call(site, method, url, await site.auth_headers("eve"))
    assert is_problem(response, 422, fragment)
    assert response.body["code"] == "BAD_USER_INPUT"
