"""REST on a server that fetches on demand: what a request has fetched, and what a cache may keep."""

from types import SimpleNamespace

import pytest
import pytest_asyncio
from sqlalchemy import select

from stores import demand
from stores.demand import Subject
from tests.barograph.rest.conftest import call
from tests.support.fixtures import eventually
from tests.support.installation import installation
from tests.support.providers import provider_server
from tests.support.sample_data import long_timeout_settings

pytestmark = pytest.mark.asyncio(loop_scope="module")

YELLOWSTONE = "/v1/point?latitude=44.43&longitude=-110.59"


def live_settings(folder, providers, **overrides):
    return long_timeout_settings(
        folder, live=True, providers=["open-meteo"], **providers.settings, **overrides
    )


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def live(tmp_path_factory):
    async with (
        provider_server() as providers,
        installation(live_settings(tmp_path_factory.mktemp("live"), providers)) as site,
    ):
        yield SimpleNamespace(site=site, providers=providers)


async def wanted(site, subject):
    """Returns the ids of the locations for which a fetch of this subject was ever requested."""
    column = demand.demands.c
    query = select(column.location).where(column.subject == subject.value)
    return await site.connections.database.read(lambda connection: set(connection.scalars(query)))


async def get_until(site, url, condition):
    """On a busy machine, the first response may be sent before the fetch has finished."""

    async def body_if_ready():
        body = (await call(site, "GET", url)).body
        return body if condition(body) else None

    return await eventually(body_if_ready)


def is_fresh(location):
    return location["forecastStatus"] == "FRESH"


async def test_one_request_gives_a_points_current_conditions_and_sixteen_days(live):
    url = f"{YELLOWSTONE}&forecast=true&days=16&hourly=true&hours=48"
    point = await get_until(live.site, url, is_fresh)

    assert (len(point["forecast"]), len(point["hourly"])) == (16, 48)
    assert (point["current"]["modelled"], point["current"]["source"]) == (True, "Open-Meteo forecast")
    day, hour = point["forecast"][1], point["hourly"][1]
    assert day["sunrise"] < day["sunset"]
    assert None not in [day[name] for name in ("windSpeed", "windGust", "uvIndex", "snowfall", "modelled")]
    assert None not in [hour[name] for name in ("cloudCover", "visibility", "snowfall", "feelsLike")]
    assert {hour["isDay"] for hour in point["hourly"]} == {True, False}


@pytest.mark.parametrize(("units", "factor"), [("metric_kmh", 3.6), ("uk", 2.237), ("NAUTICAL", 1.944)])
async def test_the_mixed_units_convert_the_wind_and_not_the_temperature(live, units, factor):
    metric = (await get_until(live.site, f"{YELLOWSTONE}&forecast=true", is_fresh))["forecast"][1]
    mixed = (await call(live.site, "GET", f"{YELLOWSTONE}&forecast=true&units={units}")).body["forecast"][1]

    assert (mixed["units"], mixed["high"]) == (units.upper(), metric["high"])
    assert mixed["windGust"] == pytest.approx(factor * metric["windGust"], rel=0.02)


async def test_air_quality_is_fetched_only_when_asked_for(live):
    paris = await get_until(live.site, "/v1/locations/2988507?forecast=true", is_fresh)
    assert "airQuality" not in paris
    assert "2988507" not in await wanted(live.site, Subject.AIR_QUALITY)

    paris = await get_until(
        live.site, "/v1/locations/2988507?airQuality=true", lambda body: body["airQuality"]
    )
    assert None not in paris["airQuality"].values()
    assert len(live.providers.requests["air"]) == 1


@pytest.mark.parametrize(
    "url",
    [
        "/v1/locations?search=Lima",
        "/v1/locations?search=Lima&first=1",
        "/v1/locations?country=PE",
        "/v1/locations?latitude=-12&longitude=-77",
        "/v1/location-pages?country=PE",
        "/v1/location-pages?country=PE&weather=true",
    ],
)
async def test_a_list_fetches_nothing_by_itself(live, url):
    before = await wanted(live.site, Subject.FORECAST)
    body = (await call(live.site, "GET", url)).body

    assert (body if isinstance(body, list) else body["nodes"])[0]["country"] == "PE"
    assert await wanted(live.site, Subject.FORECAST) == before


async def test_a_list_fetches_when_asked_to_and_then_shows_the_stored_weather(live):
    url = "/v1/locations?search=Victoria&first=3"
    fetched = await get_until(live.site, f"{url}&fetch=true", lambda found: all(map(is_fresh, found)))
    stored = (await call(live.site, "GET", url)).body

    assert [location["today"]["modelled"] for location in fetched + stored] == [True] * 6


async def test_no_cache_may_keep_a_response_that_is_pending_or_over_quota(tmp_path, monkeypatch):
    # No worker runs here, so a wait for a fetch would only slow the test.
    monkeypatch.setattr("subgraphs.shared.demand.MAX_FETCH_WAIT", 0)
    async with provider_server() as providers:
        settings = live_settings(tmp_path, providers, rate_limit_fetches="1/hour")
        async with installation(settings, ["gateway"]) as site:
            # `*` matches any ETag, so a response that had one would be 304.
            any_copy = {"If-None-Match": "*"}
            points = [
                await call(site, "GET", f"/v1/point?latitude={n}&longitude=0", any_copy) for n in range(11)
            ]
            listed = await call(site, "GET", "/v1/locations?country=PE&fetch=true", any_copy)
            paged = await call(site, "GET", "/v1/location-pages?country=PE&fetch=true", any_copy)

    assert [point.body["forecastStatus"] for point in points] == ["PENDING", *["OVER_QUOTA"] * 10]
    assert listed.body[0]["forecastStatus"] == paged.body["nodes"][0]["forecastStatus"] == "OVER_QUOTA"
    for response in (*points, listed, paged):
        assert (response.headers["Cache-Control"], response.headers.get("ETag")) == ("no-store", None)
    # The eleventh point is also over the limit on new locations, so nobody watches it for alerts.
    assert (points[9].body["alerts"], "unavailable" in points[9].body) == ([], False)
    assert (points[10].body["alerts"], points[10].body["unavailable"]) == (None, ["alerts"])
