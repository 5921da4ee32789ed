from aiohttp import web

from core.clock import MINUTE
from stores import providers
from stores.alerts import zones
from tests.ingest.crawlers.fake_provider import LOCATIONS
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.official_warnings import NOW, WarningsHarness, collection, document, feature
from workers import crawlers, warnings

pytestmark = embedded_only
LONDON = "<circle>51.5,-0.12 5</circle>"


def job(connections, name):
    return next(part for part in crawlers.tasks(connections) if part.name == f"crawl-{name}")


async def wait_for_warnings(connections, *expected):
    world = WarningsHarness(connections)
    world.ids = {location.id for location in LOCATIONS}

    async def matches_expected():
        active = await world.in_force()
        return [(id, alert.headline) for id, alerts in active.items() for alert in alerts] == list(expected)

    await eventually(matches_expected)


async def test_nws_warns_a_watched_location_by_its_zones_until_the_warning_leaves_the_list(server, configure):
    # The fire zone that has the same code as the airport's forecast zone is a different area.
    elsewhere = feature("fire", "NYZ178", affectedZones=["/zones/fire/NYZ178"])
    active = [elsewhere, feature("wind", "NYZ178")]
    point = {
        "properties": {"forecastZone": "/zones/forecast/NYZ178", "fireWeatherZone": "/zones/fire/NYZ212"}
    }
    server.respond = lambda request: (
        web.json_response(point) if "points" in request.path else web.Response(body=collection(*active))
    )
    connections = configure("nws", "KJFK,london", nws_url=server.url)
    poll = job(connections, "nws").run

    async with running(connections, warnings, job(connections, "nws-zones")):
        await poll(NOW)
        await wait_for_warnings(connections, ("KJFK", "wind"))
        active.pop()
        await poll(NOW + MINUTE)
        await wait_for_warnings(connections, ("KJFK", "wind"))
        await poll(NOW + 4 * MINUTE)
        await wait_for_warnings(connections)
        active.append(feature("wind", "NYZ178"))
        await poll(NOW + 5 * MINUTE)
        await wait_for_warnings(connections, ("KJFK", "wind"))

    assert {request.path for request in server.requests} == {"/alerts/active", "/points/40.64,-73.78"}
    assert ("FIRE:NYZ212", "nws") in await connections.database.read(zones.of_location, "KJFK")


async def test_a_cap_index_is_followed_once_and_only_on_its_own_host(server, configure):
    other_name = server.url.replace("127.0.0.1", "localhost")
    index = f"""<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{other_name}other"/></entry>
    <entry><link href="page"/><link type="application/cap+xml" href="gale"/></entry></feed>"""
    bodies = {
        "/atom": index.encode(),
        "/rss": b"<rss><channel><item><link>drill</link></item></channel></rss>",
        "/gale": document("a", LONDON),
        "/drill": document("b", LONDON, status="Test"),
    }
    server.respond = lambda request: web.Response(body=bodies[request.path])
    connections = configure("cap", "", cap_feeds=f"{server.url}atom,{server.url}rss")
    poll = job(connections, "cap").run

    await poll(NOW)
    await poll(NOW + MINUTE)

    async with running(connections, warnings):
        await wait_for_warnings(connections, ("london", "Gale"))
    assert sorted(request.path for request in server.requests) == [
        "/atom",
        "/atom",
        "/drill",
        "/gale",
        "/rss",
        "/rss",
    ]
    [status] = await connections.database.read(providers.statuses)
    assert "BAROGRAPH_CAP_HOSTS" in status.last_error


async def test_a_feed_that_sends_retry_after_is_paused_becomes_stale_and_recovers(server, configure):
    server.respond = lambda _: web.Response(status=429, headers={"Retry-After": "600"})
    connections = configure("cap", "", cap_feeds=f"{server.url}gale")
    for minute in (0, 5):
        await job(connections, "cap").run(NOW + minute * MINUTE)
    [status] = await connections.database.read(providers.statuses)
    assert (len(server.requests), status.is_stale(NOW + 5 * MINUTE)) == (1, True)

    server.respond = lambda _: web.Response(body=document("a", LONDON))
    await job(connections, "cap").run(NOW + 10 * MINUTE)
    [status] = await connections.database.read(providers.statuses)
    assert (status.last_error, status.is_stale(NOW + 10 * MINUTE)) == (None, False)
