import asyncio
import gzip
import json
import socket
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from aiohttp import web

from barograph.observability.findings import Level, all_findings
from barograph.observability.health import collect_health
from core.clock import HOUR, MINUTE, SECOND, to_millis
from core.errors import UnavailableError
from core.weather.forecasts import Forecast
from core.weather.topics import READINGS
from ingest.crawlers import client, met_norway
from ingest.crawlers.crawler import Crawler
from stores.users.saved_locations import saved_locations
from tests.ingest.crawlers.fake_provider import (
    START,
    latitudes,
    met_norway_response,
    open_meteo_response,
    towns,
)
from tests.support.external_data import shared_path
from tests.support.fixtures import embedded_only

pytestmark = embedded_only

HEADERS = {
    "Date": "Mon, 20 Jul 2020 11:44:31 GMT",
    "Expires": "Mon, 20 Jul 2020 12:16:31 GMT",
    "Last-Modified": "Mon, 20 Jul 2020 11:40:00 GMT",
    "ETag": '"one"',
}


def minutes(server):
    return [(time - START) // MINUTE for time in server.times]


async def logged(connections):
    """Returns the events that have reached the log."""
    if not await connections.log.lag("test", READINGS):
        return []
    batches = connections.log.consume("test", READINGS)
    records = await anext(batches)
    await batches.aclose()
    return [event for record in records for event in READINGS.decoder.decode(record.value)]


async def test_a_provider_that_fails_for_two_hours_becomes_stale_and_then_recovers(server, configure):
    connections, working = configure("open-meteo", "london"), server.respond
    assert not (await server.crawl(connections, MINUTE)).is_stale(server.now)

    server.respond = lambda _: web.Response(status=503, text="down\0 for\nnow")
    assert not (await server.crawl(connections, 15 * MINUTE)).is_stale(server.now)
    status = await server.crawl(connections, 105 * MINUTE)
    assert status.is_stale(server.now)
    assert (status.last_success_at - START) // MINUTE == 0
    assert status.last_error == "london: HTTP 503 down for now"
    assert len(server.requests) < 20

    server.respond = working
    status = await server.crawl(connections, 11 * MINUTE)
    assert (status.is_stale(server.now), status.last_error) == (False, None)


async def test_expires_and_cache_validators_survive_restarts(server, configure):
    def respond(request):
        if "If-Modified-Since" in request.headers:
            return web.Response(status=304, headers={name: HEADERS[name] for name in ("Date", "Expires")})
        return met_norway_response(request, **HEADERS)

    server.respond = respond
    connections = configure("met-norway", "t1")
    for _ in range(14):
        status = await server.crawl(connections, 5 * MINUTE)
        assert not status.is_stale(server.now)

    assert minutes(server) == [0, 32, 64]
    last = server.requests[-1]
    assert last.headers["If-Modified-Since"] == HEADERS["Last-Modified"]
    assert last.headers["If-None-Match"] == '"one"'
    assert last.headers["User-Agent"].startswith("Barograph/")
    assert last.headers["User-Agent"].endswith(" me@example.org")
    assert dict(last.query) == {"lat": "1.1235", "lon": "0.0000"}


async def test_a_crash_during_a_request_does_not_repeat_it(server, configure):
    connections = configure("met-norway", "t1")
    crawler = Crawler(met_norway.provider(connections), connections)
    await crawler.prepare(START)
    await crawler.take_batch(START)

    await server.crawl(connections, 11 * MINUTE)

    assert minutes(server) == [10]


async def test_a_crash_loop_spends_no_more_of_the_quota(server, configure, caplog):
    connections = configure("open-meteo", towns(60), open_meteo_quota="100/hour")
    for _ in range(30):
        await server.crawl(connections, 2 * MINUTE)

    assert 85 < 1.3 * 16 / 14 * sum(len(latitudes(request)) for request in server.requests) <= 100
    assert "so each is refreshed every 59.4 minutes instead; 10 locations would fit" in caplog.messages[0]


@pytest.mark.parametrize("wait", ["1800", "Mon, 20 Jul 2020 12:14:31 GMT"])
async def test_retry_after_holds_back_every_location_across_a_restart(server, configure, wait):
    connections, working = configure("met-norway", towns(3)), server.respond
    server.respond = lambda _: web.Response(
        status=429, headers={"Retry-After": wait, "Date": HEADERS["Date"]}
    )
    await server.crawl(connections, MINUTE)
    server.respond = working
    await server.crawl(connections, 31 * MINUTE)

    assert minutes(server) == [0, 30, 30, 30]


async def test_a_429_without_a_valid_retry_after_doubles_the_pause(server, configure):
    server.respond = lambda _: web.Response(status=429, headers={"Retry-After": "soon"})
    await server.crawl(configure("met-norway", towns(9)), 40 * MINUTE)

    assert [(after - before) // MINUTE for before, after in pairwise(server.times)] == [1, 2, 4, 8, 10, 10]


async def test_one_bad_location_in_a_batch_stops_no_other_and_the_key_is_never_shown(
    server, configure, caplog
):
    def respond(request):
        if 7.1235 in latitudes(request):
            return web.json_response({"error": True, "reason": f"bad {request.query['apikey']}"}, status=400)
        return open_meteo_response(request)

    server.respond = respond
    connections = configure("open-meteo", towns(20), open_meteo_key="sesame")
    status = await server.crawl(connections, 25 * MINUTE)

    # Each location is logged once, because the later responses repeated the same forecast.
    forecasts = [event for event in await logged(connections) if isinstance(event, Forecast)]
    assert sorted(forecast.location for forecast in forecasts) == sorted({*towns(20)} - {"t7"})
    assert status.last_error == 't7: HTTP 400 {"error": true, "reason": "bad [key]"}'
    assert not status.is_stale(server.now)
    assert "sesame" not in caplog.text


async def test_a_key_is_hidden_in_an_error_page_that_quotes_the_url(server, configure):
    server.respond = lambda request: web.Response(status=502, text=request.raw_path.partition("apikey=")[2])
    status = await server.crawl(configure("open-meteo", "t1", open_meteo_key="open/ses ame+="), MINUTE)

    assert "HTTP 502 [key]" in status.last_error
    assert "ses" not in status.last_error


async def test_a_wrong_key_pauses_the_provider_instead_of_splitting_the_batch(server, configure):
    server.respond = lambda _: web.json_response(
        {"error": True, "reason": "The supplied API key is invalid."}, status=400
    )
    status = await server.crawl(configure("open-meteo", towns(20), open_meteo_key="sesame"), 10 * MINUTE)

    assert minutes(server) == [0, 1, 3, 7]
    assert {len(latitudes(request)) for request in server.requests} == {20}
    assert "check BAROGRAPH_OPEN_METEO_KEY" in status.last_error


async def test_forecasts_are_refreshed_hourly_and_add_the_current_hour_to_the_history(server, configure):
    connections = configure("open-meteo", "t1", provider_interval=None)
    await server.crawl(connections, 150 * MINUTE)

    assert minutes(server) == [0, 60, 120]
    readings = [event for event in await logged(connections) if not isinstance(event, Forecast)]
    assert [(reading.time, reading.values.temperature) for reading in readings] == [
        (START + hours * HOUR, 7.5) for hours in range(3)
    ]


async def test_a_town_gets_the_reports_of_the_airports_near_it(server, configure):
    server.respond = lambda _: web.Response(status=204)
    await server.crawl(configure("metar", "london,toronto"), MINUTE)

    assert [request.query["ids"] for request in server.requests] == ["EGLL"]


async def test_listed_saved_and_largest_locations_combine(server, configure, caplog):
    connections = configure("open-meteo", "t1,saved,largest:3,atlantis,t59")
    saved = [
        {"user": user, "location": id, "saved_at": 0} for user, id in [("a", "t2"), ("b", "t2"), ("b", "t1")]
    ]
    await connections.database.write(lambda connection: connection.execute(saved_locations.insert(), saved))

    await server.crawl(connections, MINUTE)

    assert [latitudes(request) for request in server.requests] == [
        [1.1235, 2.1235, 51.5085, 43.7001, 59.1235]
    ]
    assert "left out: atlantis" in caplog.text


async def test_a_provider_without_locations_says_so_in_its_log_and_status(server, configure, caplog):
    connections = configure("metar", "t1,saved")
    await server.crawl(connections, HOUR)

    assert not (await server.crawl(connections, MINUTE)).is_stale(server.now)
    assert "it is idle" in caplog.text
    health = await collect_health(connections, [], server.now)
    [finding] = [item for item in all_findings(health) if "metar" in item.subject]
    assert finding.level is Level.WARNING
    assert "has no location to fetch" in finding.text
    assert not server.requests


async def endless_response(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.01)


def gzip_bomb(_):
    return web.Response(body=gzip.compress(bytes(9 << 20), 1), headers={"Content-Encoding": "gzip"})


@pytest.mark.parametrize(
    ("respond", "error"),
    [
        (gzip_bomb, "larger than 8 MiB"),
        (endless_response, "no whole reply within 0.05 s"),
        (lambda _: web.Response(text="<html>", headers={"Last-Modified": HEADERS["Date"]}), "not JSON"),
        (lambda _: web.Response(body=b"plain", headers={"Content-Encoding": "gzip"}), "broke off"),
        (lambda request: web.Response(status=302, headers={"Location": request.path_qs}), "TooManyRedirects"),
    ],
)
async def test_a_bad_response_is_reported_and_retried_without_conditional_headers(
    server, configure, monkeypatch, respond, error
):
    connections, working = configure("met-norway", "t1"), server.respond
    server.respond = respond
    with monkeypatch.context() as patch:
        if respond is endless_response:
            patch.setattr(client, "RESPONSE_TIMEOUT_SECONDS", 0.05)
        assert error in (await server.crawl(connections, 10 * SECOND)).last_error

    server.respond = working
    assert (await server.crawl(connections, MINUTE)).last_error is None
    assert "If-Modified-Since" not in server.requests[-1].headers


async def test_a_connection_error_is_reported_without_the_api_key(server, configure):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}/"
        status = await server.crawl(
            configure("open-meteo", "t1", open_meteo_url=url, open_meteo_key="sesame"), HOUR
        )

    assert "Cannot connect to host 127.0.0.1" in status.last_error
    assert "sesame" not in status.last_error
    assert (status.last_success_at, status.is_stale(server.now)) == (None, True)


async def test_a_response_waits_for_the_log_and_is_not_fetched_again(server, configure, monkeypatch):
    connections = configure("met-norway", "t1")

    async def fail_once(*_):
        monkeypatch.undo()
        raise UnavailableError("the log is down")

    monkeypatch.setattr(connections.log, "append", fail_once)
    await server.crawl(connections, MINUTE)

    assert (len(server.requests), len(await logged(connections))) == (1, 1)


async def test_airports_reports_are_logged_oldest_first(server, configure):
    server.now = to_millis(datetime(2025, 1, 27, 13, tzinfo=UTC))
    lines = [
        f"METAR EGLL 2712{minute}Z 24012KT 9999 FEW030 0{n}/01 Q1001" for n, minute in [(8, 50), (7, 20)]
    ]
    server.respond = lambda _: web.Response(text="\n".join([*lines, "METAR KJFK 271251Z NIL"]))
    connections = configure("metar", "EGLL,london,KJFK")
    await server.crawl(connections, MINUTE)
    server.respond = lambda _: web.Response(status=204)

    assert (await server.crawl(connections, 10 * MINUTE)).last_error is None
    assert [dict(item.query) for item in server.requests] == [
        {"ids": "EGLL,KJFK", "format": "raw", "hours": "2"}
    ] * 2
    assert [(item.location, item.values.temperature) for item in await logged(connections)] == [
        ("EGLL", 7),
        ("EGLL", 8),
    ]


async def test_a_real_met_norway_response_is_stored_and_not_refetched_until_it_expires(server, configure):
    headers = json.loads(shared_path("weather/met-norway/london-complete.headers.json").read_text())
    del headers["Content-Length"]
    body = gzip.compress(shared_path("weather/met-norway/london-complete.json").read_bytes())
    server.respond = lambda _: web.Response(body=body, headers=headers)
    connections = configure("met-norway", "london")

    await server.crawl(connections, 40 * MINUTE)

    [forecast] = await logged(connections)
    assert len(forecast.steps()) == len(json.loads(gzip.decompress(body))["properties"]["timeseries"])
    assert minutes(server) == [0, 31]
    assert server.requests[1].headers["If-Modified-Since"] == headers["Last-Modified"]


async def test_real_open_meteo_responses_give_weather_or_their_error_message(server, configure):
    good, bad = (
        shared_path(f"weather/open-meteo/{name}.json") for name in ("toronto-fahrenheit", "error-400")
    )
    connections = configure("open-meteo", "toronto")
    server.respond = lambda _: web.Response(body=bad.read_bytes(), status=400)
    assert "Latitude must be in range" in (await server.crawl(connections, SECOND)).last_error

    server.respond = lambda _: web.Response(body=good.read_bytes())
    await server.crawl(connections, MINUTE)

    forecast, reading = await logged(connections)
    assert forecast.steps()
    assert reading.values.temperature == pytest.approx(0.33, abs=0.04)


async def test_real_metars_reach_only_the_airports_asked_for(server, configure):
    rows = shared_path("weather/metar/awc-metars-cache-2025-01-27.csv").read_text().splitlines()
    reports = [row.partition(",")[0] for row in rows if row.startswith(("EGL", "KJF"))]
    server.now = to_millis(datetime(2025, 1, 28, 12, tzinfo=UTC))
    server.respond = lambda _: web.Response(text="\n".join(reports))
    connections = configure("metar", "EGLL,KJFK")

    await server.crawl(connections, MINUTE)

    assert len(reports) > 2
    assert sorted(reading.location for reading in await logged(connections)) == ["EGLL", "KJFK"]
