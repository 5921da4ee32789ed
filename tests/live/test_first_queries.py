"""What the first query for a location returns, and which requests to providers it causes."""

import asyncio
import json
from contextlib import aclosing
from datetime import datetime

import pytest

from core import clock
from core.clock import DAY, HOUR
from core.errors import UnavailableError
from core.http.graphql import Caller
from core.runtime.tasks import stop
from core.weather.providers import METAR, OPEN_METEO
from stores.alerts import warnings
from tests.live.conftest import DELHI, LONDON, SOHO, YELLOWSTONE, requested_latitudes
from tests.support.fixtures import embedded_only, eventually
from tests.support.official_warnings import feature
from tests.support.providers import weather_at, zones_at

pytestmark = pytest.mark.usefixtures("patient")

EVERYTHING = """
    forecastStatus attributions
    current { temperature feelsLike cloudCover visibility isDay source modelled }
    forecast(days: 16) { date high low sunrise sunset windSpeed snowfall }
    airQuality { pm25 usAqi europeanAqi }
"""


def alerts_query(id):
    representation = f'{{__typename: "Location", id: "{id}"}}'
    fields = "... on Location { alerts { headline } }"
    return f"{{ _entities(representations: [{representation}]) {{ {fields} }} }}"


async def test_the_first_query_for_a_town_or_a_point_has_all_of_its_weather(live, providers):
    await live.start(providers="open-meteo")

    for id in (LONDON, YELLOWSTONE):
        location = await live.location(id, EVERYTHING)

        assert location["forecastStatus"] == "FRESH"
        assert (location["current"]["source"], location["current"]["modelled"]) == (OPEN_METEO, True)
        assert len(location["forecast"]) >= 15
        for values in (location["current"], location["airQuality"], *location["forecast"]):
            assert None not in values.values(), values
        assert ["CAMS" in text for text in location["attributions"]] == [True, False]
        assert await live.location(id, EVERYTHING) == location

    assert [request.status for request in providers.requests["forecast"]] == [200, 200]
    assert providers.calls == pytest.approx(2 * (1.3 * 16 / 14 + 1))


@embedded_only
async def test_the_hours_in_a_half_hour_zone_have_their_true_times(live):
    await live.start(providers="open-meteo")

    for hour in (await live.location(DELHI, "hourly { time temperature }"))["hourly"]:
        time = clock.to_millis(datetime.fromisoformat(hour["time"]))
        assert time % HOUR == 0
        assert hour["temperature"] == pytest.approx(
            weather_at("temperature_2m", 28.652, 77.2315, time), abs=0.1
        )


@embedded_only
async def test_a_list_causes_one_request_and_a_long_one_is_completed_by_the_next_query(live, providers):
    await live.start(providers="open-meteo", open_meteo_quota="off")
    aliases = (f"p{n}: locationAt(latitude: {n}, longitude: 20) {{ forecastStatus }}" for n in range(30))
    query = f"{{ {' '.join(aliases)} }}"

    for expected in (["FRESH"] * 25 + ["PENDING"] * 5, ["FRESH"] * 30):
        data = (await live.execute(query))["data"]
        assert [location["forecastStatus"] for location in data.values()] == expected

    assert requested_latitudes(providers) == [sorted(range(25), key=str), list(range(25, 30))]


@embedded_only
async def test_typing_in_a_search_box_fetches_nothing_but_choosing_one_result_does(live, providers):
    await live.start()
    fields = "name current { temperature } today { high } attributions"

    for text in ("l", "lon", "london"):
        results = await live.query(f'{{ locations(search: "{text}", first: 8) {{ {fields} }} }}')
        assert [result["current"] for result in results] == [None] * 3
    [delhi] = await live.query(f'{{ locations(search: "delhi", first: 1) {{ {fields} }} }}')

    assert delhi["current"]
    assert requested_latitudes(providers) == [[28.652]]
    assert not providers.requests["metar"]


@embedded_only
async def test_a_neighbour_shares_a_forecast_on_low_ground_but_not_in_the_mountains(live, providers):
    providers.elevation = lambda point: 25 if point[0] > 50 else 1600
    await live.start(providers="open-meteo")
    fields = "forecastStatus hourly(hours: 1) { distanceKm }"

    distances = []
    for id in (LONDON, SOHO, "geo:51.52,-0.12", "geo:51.55,-0.12", "geo:46.02,7.75", "geo:46.01,7.75"):
        location = await live.location(id, fields)
        assert location["forecastStatus"] == "FRESH"
        distances.append(location["hourly"][0]["distanceKm"])

    assert distances == [None, 0.9, 1.3, None, None, None]
    assert requested_latitudes(providers) == [[51.5085], [51.55], [46.02], [46.01]]


@embedded_only
async def test_a_town_that_was_asked_about_shows_the_nearest_airports_report(live, providers):
    await live.start()
    await live.location(LONDON, "forecast { high }")

    async def measured():
        current = (await live.location(LONDON, "current { source distanceKm modelled }"))["current"]
        return current["source"] == METAR and current

    assert await eventually(measured) == {"source": METAR, "distanceKm": 12.5, "modelled": False}
    assert [request.query["ids"] for request in providers.requests["metar"]] == ["EGLC"]
    assert not providers.requests["nws-points"]


async def test_the_first_query_for_a_points_alerts_has_the_warnings_for_its_zone_and_its_position(
    live, providers
):
    times = {"sent": clock.rfc3339(clock.now()), "ends": clock.rfc3339(clock.now() + DAY)}
    square = [[[-111, 44], [-110, 44], [-110, 45], [-111, 45], [-111, 44]]]
    providers.warnings += [
        feature("by zone", zones_at((44.43, -110.59))[0], **times),
        feature("by polygon", "", rings=square, **times),
        feature("elsewhere", "FLZ999", **times),
    ]
    await live.start()

    async def are_stored():
        return len(await live.connections.database.read(warnings.ids_in_feed, "nws")) == 3

    await eventually(are_stored, 60)
    [location] = await live.query(alerts_query(YELLOWSTONE), subgraph="alert")

    assert sorted(alert["headline"] for alert in location["alerts"]) == ["by polygon", "by zone"]


@embedded_only
async def test_a_point_beyond_the_callers_limit_gets_an_error_and_never_an_empty_list_of_alerts(live):
    await live.start(providers="metar", rate_limit_fetches="1/hour")

    responses = [await live.execute(alerts_query(f"geo:{n}.00,5.00"), subgraph="alert") for n in range(11)]

    assert ["errors" in response for response in responses] == [False] * 10 + [True]
    assert responses[-1]["errors"][0]["extensions"]["code"] == "LIMIT_EXCEEDED"
    other_caller = Caller(address="192.0.2.7")
    assert await live.query(alerts_query("geo:10.00,5.00"), other_caller, "alert") == [{"alerts": []}]


@embedded_only
async def test_subscribing_to_a_points_conditions_fetches_them(live):
    await live.start(providers="open-meteo")

    query = f'subscription {{ conditions(locationId: "{YELLOWSTONE}") {{ source }} }}'
    async with aclosing(live.subscribe(query)) as events:
        assert (await anext(events))["data"] == {"conditions": {"source": OPEN_METEO}}


@embedded_only
async def test_without_live_nothing_is_fetched_on_demand_and_the_status_says_so(live, providers):
    await live.start(live=False, providers="open-meteo", provider_locations=LONDON)

    london = await live.until_status(LONDON, "FRESH")

    assert await live.until_status(SOHO, "FRESH") == london
    assert await live.location(DELHI, "forecastStatus forecast { high } airQuality { pm25 }") == {
        "forecastStatus": "NO_PROVIDER",
        "forecast": [],
        "airQuality": None,
    }
    assert requested_latitudes(providers) == [[51.5085]]


@embedded_only
async def test_alerts_are_not_empty_but_unknown_while_a_zone_lookup_fails(live, providers):
    times = {"sent": clock.rfc3339(clock.now()), "ends": clock.rfc3339(clock.now() + DAY)}
    providers.warnings.append(feature("by zone", zones_at((44.43, -110.59))[0], **times))
    providers.fail["nws-points"] = 503
    await live.start()
    await eventually(lambda: live.connections.database.read(warnings.ids_in_feed, "nws"), 60)

    response = await live.execute(alerts_query(YELLOWSTONE), subgraph="alert")

    assert response["data"] == {"_entities": [{"alerts": None}]}
    assert "not known yet" in response["errors"][0]["message"]
    assert await live.query(alerts_query(LONDON), subgraph="alert") == [{"alerts": []}]


@embedded_only
async def test_a_point_that_could_not_be_recorded_has_unknown_alerts(live, monkeypatch):
    async def fail(*_):
        raise UnavailableError("the disk is full")

    live.configure(providers="metar")
    monkeypatch.setattr(live.connections.database, "write", fail)

    response = await live.execute(alerts_query(YELLOWSTONE), subgraph="alert")

    assert response["errors"][0]["extensions"]["code"] == "SUBGRAPH_UNAVAILABLE"


@embedded_only
async def test_a_subscription_to_many_locations_has_all_their_forecasts_fetched(live, providers, monkeypatch):
    monkeypatch.setattr("subgraphs.shared.demand.NEXT_BATCH_SECONDS", 0.1)
    await live.start(providers="open-meteo", open_meteo_quota="off")
    ids = json.dumps([f"geo:{n}.00,20.00" for n in range(30)])

    async with aclosing(
        live.subscribe(f"subscription {{ alerts(locationIds: {ids}) {{ cursor }} }}", "alert")
    ) as events:
        listening = asyncio.ensure_future(anext(events))
        await eventually(lambda: sum(map(len, requested_latitudes(providers))) == 30)
        await stop(listening)
