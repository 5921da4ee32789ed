"""Tests that the zones of a watched area are looked up, so that it gets warnings that name only zones."""

import pytest
from aiohttp import web

from core import clock
from stores.alerts import area_samples
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.official_warnings import nws
from tests.support.watched_areas import AreasHarness, box, polygon
from workers import crawlers

pytestmark = embedded_only


@pytest.mark.parametrize(("live", "job"), [(False, "crawl-nws-zones"), (True, "fetch-on-demand")])
async def test_an_area_without_a_town_gets_the_warnings_of_its_zone(server, configure, live, job):
    zones = {"properties": {"forecastZone": "/zones/forecast/WYZ001"}}
    server.respond = lambda request: (
        web.json_response(zones) if request.path == "/points/44.43,-110.59" else web.Response(status=404)
    )
    world = AreasHarness(configure("nws", "", nws_url=server.url, live=live))
    # The cabin is too small to contain a point, whose coordinates have two decimals.
    await world.watch(cabin=polygon(box(-110.592, 44.431, -110.591, 44.432)), sea=(30, -70, 0.1))
    await world.watch(abroad=(48, 2, 50))
    assert await world.ingest(nws("snow", "WYZ001"), clock.now()) == set()

    async def is_done():
        is_due = await world.database.read(area_samples.due, clock.now() + clock.DAY, 10)
        return await world.at(clock.now()) == {"cabin"} and not is_due

    async with running(world.connections, *(t for t in crawlers.tasks(world.connections) if t.name == job)):
        await eventually(is_done)
    assert sorted(request.path for request in server.requests) == ["/points/30,-70", "/points/44.43,-110.59"]
