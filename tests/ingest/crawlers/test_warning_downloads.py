from collections import Counter
from email.utils import formatdate
from hashlib import sha256

import pytest
from aiohttp import web

from core.clock import MINUTE
from core.errors import UnavailableError
from ingest.crawlers import cap, feed
from stores import providers
from stores.alerts import zone_names
from tests.ingest.crawlers.test_warnings import LONDON, job, wait_for_warnings
from tests.support.fixtures import embedded_only, running
from tests.support.meteoalarm import area, info, message
from tests.support.official_warnings import NOW, collection, document, feature
from workers import warnings

pytestmark = embedded_only


def entry(id, path, severity="Minor"):
    return f"<entry><id>{id}</id><severity>{severity}</severity><link href='{path}'/></entry>"


def atom(*entries):
    return f"<feed>{''.join(entries)}</feed>".encode()


class Site:
    """Serves `bodies` by path with an ETag, and counts its responses by path and status."""

    def __init__(self):
        self.bodies, self._responses = {}, Counter()

    def respond(self, request):
        if (body := self.bodies.get(request.path)) is None:
            response = web.Response(status=404)
        elif request.headers.get("If-None-Match") == (etag := f'"{sha256(body).hexdigest()}"'):
            response = web.Response(status=304)
        else:
            response = web.Response(body=body, headers={"ETag": etag})
        self._responses[f"{request.path} {response.status}"] += 1
        return response

    def take_responses(self):
        responses, self._responses = self._responses, Counter()
        return responses


@pytest.fixture
def site(server):
    site = Site()
    server.respond = site.respond
    return site


@pytest.fixture
def poll(server, configure):
    return job(configure("cap", "", cap_feeds=f"{server.url}atom"), "cap").run


async def test_a_document_with_many_entries_is_downloaded_once_and_then_conditionally(
    connections, site, poll
):
    entries = [*(entry(n, f"green#{n}") for n in range(450)), entry("red", "red")]
    site.bodies = {
        "/atom": atom(*entries),
        "/green": message("g", info("green", area("Liège", "BE4"))),
        "/red": document("r", LONDON),
    }
    await poll(NOW)
    assert site.take_responses() == {"/atom 200": 1, "/green 200": 1, "/red 200": 1}
    async with running(connections, warnings):
        await wait_for_warnings(connections, ("london", "Gale"))
    assert await connections.database.read(zone_names.search, "liege", 5) == [("BE4", "Liège", "Met Office")]

    await poll(NOW + MINUTE)
    assert site.take_responses() == {"/atom 304": 1}
    site.bodies["/atom"] = atom(*entries[1:-1], entry("red again", "red"))
    await poll(NOW + 2 * MINUTE)
    assert site.take_responses() == {"/atom 200": 1, "/red 304": 1}
    site.bodies |= {"/atom": atom(entry("cancelled", "red")), "/red": document("c", "", 1, "Cancel", ["r"])}
    await poll(NOW + 3 * MINUTE)
    async with running(connections, warnings):
        await wait_for_warnings(connections)
    [status] = await connections.database.read(providers.statuses)
    assert (status.last_error, status.last_success_at) == (None, NOW + 3 * MINUTE)


async def test_severe_documents_come_first_and_the_rest_follow_though_the_list_is_unchanged(
    site, poll, monkeypatch
):
    monkeypatch.setattr(cap, "MAX_DOCUMENTS", 2)
    site.bodies = {f"/{id}": document(id, LONDON) for id in ("b", "red")}
    site.bodies["/atom"] = atom(entry(1, "missing"), entry(2, "b"), entry(3, "red", "Extreme"))
    await poll(NOW)
    assert site.take_responses() == {"/atom 200": 1, "/red 200": 1, "/missing 404": 1}
    await poll(NOW + MINUTE)
    assert site.take_responses() == {"/atom 304": 1, "/b 200": 1, "/missing 404": 1}


async def test_what_could_not_be_published_is_downloaded_again(site, poll, monkeypatch):
    async def fail(*_):
        raise UnavailableError("the log is down")

    site.bodies = {"/atom": atom(entry(1, "red")), "/red": document("r", LONDON)}
    with monkeypatch.context() as patch:
        patch.setattr(feed, "append_warning_events", fail)
        await poll(NOW)
    await poll(NOW + MINUTE)
    assert site.take_responses() == {"/atom 200": 2, "/red 200": 2}


@pytest.mark.parametrize("age", [0, 5])
async def test_last_modified_is_sent_back_unless_another_change_could_share_its_second(server, poll, age):
    headers = {"Date": formatdate(1e9, usegmt=True), "Last-Modified": formatdate(1e9 - age, usegmt=True)}
    server.respond = lambda _: web.Response(body=atom(), headers=headers)
    await poll(NOW)
    await poll(NOW + MINUTE)
    assert server.requests[1].headers.get("If-Modified-Since") == (headers["Last-Modified"] if age else None)


async def test_a_warning_that_left_the_nws_list_is_withdrawn_though_the_list_is_unchanged(
    server, site, configure
):
    ring = [[-0.2, 51], [-0.1, 51], [-0.1, 52], [-0.2, 52], [-0.2, 51]]
    site.bodies["/alerts/active"] = collection(feature("wind", "NYZ178", rings=[ring], areaDesc="Queens"))
    connections = configure("nws", "", nws_url=server.url)
    poll = job(connections, "nws").run
    async with running(connections, warnings):
        await poll(NOW)
        await wait_for_warnings(connections, ("london", "wind"))
        site.bodies["/alerts/active"] = collection()
        await poll(NOW + MINUTE)
        await poll(NOW + 4 * MINUTE)
        await wait_for_warnings(connections)
    assert site.take_responses() == {"/alerts/active 200": 2, "/alerts/active 304": 1}
    [zone] = await connections.database.read(zone_names.search, "queens", 5)
    assert zone[:2] == ("FORECAST:NYZ178", "Queens, NY")
