"""Tests the canary against an installation whose subgraphs can be removed, and against invalid responses."""

import asyncio
import signal
import socket
import subprocess
from contextlib import AsyncExitStack

import aiohttp
import pytest

from barograph.admin.installation import open_installation
from barograph.observability import canary
from barograph.observability.canary import CHECKS, graphql_url
from barograph.serving.process import Process
from barograph.wiring.assembly import add_roles
from barograph.wiring.graph import SUBGRAPHS, subgraph_path
from barograph.wiring.roles import parse_roles
from core.errors import BadInputError
from core.http.asgi import respond
from core.settings import Settings
from tests.support import seeded_locations
from tests.support.asgi_server import free_port, serving
from tests.support.deployment import BAROGRAPH
from tests.support.fixtures import eventually
from tests.support.installation import installation

# The other checks that fail when a subgraph is down. For example, three checks begin with a location search.
ALSO_FAIL = {"location": {"history", "station", "feed"}, "alert": {"subscription"}}


@pytest.fixture
async def split_installation(tmp_path):
    """Yields a gateway with its cache enabled, and the routes of the separate app for its subgraphs."""
    await seeded_locations.copy_to_sqlite(tmp_path)
    async with AsyncExitStack() as resources:
        subgraphs = Process(resources)
        connections = await resources.enter_async_context(open_installation(Settings(data=tmp_path)))
        await add_roles(subgraphs, connections, parse_roles(["subgraph"]))
        url = await resources.enter_async_context(serving(subgraphs, path=""))
        settings = Settings(
            data=tmp_path,
            subgraph_url=f"{url}/subgraphs/{{name}}",
            subgraph_retry_seconds=0.1,
            subgraph_timeout=30,
        )
        async with installation(settings, ["gateway"]) as site:
            yield site, subgraphs.routes


async def failing_checks(url):
    return {check: error for check, _, error in await canary.run_round(graphql_url(url)) if error}


async def wait_until_failing(url, checks):
    async def check():
        assert (await failing_checks(url)).keys() == checks
        return True

    await eventually(check)


async def test_each_dead_subgraph_fails_its_check_though_the_cache_is_warm(split_installation):
    site, routes = split_installation
    for name in SUBGRAPHS:
        await wait_until_failing(site.url, set())
        route = routes.pop(subgraph_path(name))
        await wait_until_failing(site.url, {name, *ALSO_FAIL.get(name, ())})
        routes[subgraph_path(name)] = route


async def test_the_command_exits_with_its_result_or_keeps_running_and_serves_metrics(split_installation):
    (site, routes), port = split_installation, free_port()
    command = [*BAROGRAPH, "canary", "--url", site.url]

    async def run_once():
        return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)

    async def wait_for_metrics(*lines):
        async def check():
            try:
                async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as response:
                    scraped = (await response.text()).splitlines()
            except aiohttp.ClientConnectionError:
                return False
            return (
                set(lines) <= set(scraped)
                and "barograph_canary_last_run_timestamp_seconds 0.0" not in scraped
            )

        await eventually(check, 60)

    options = ["--every", "1", "--metrics-port", str(port)]
    running = await asyncio.create_subprocess_exec(*command, *options, stdout=subprocess.DEVNULL)
    try:
        await wait_for_metrics(*(f'barograph_canary_success{{check="{name}"}} 1.0' for name in CHECKS))
        passed = await run_once()
        del routes[subgraph_path("user")]
        failed = await run_once()
        await wait_for_metrics(
            'barograph_canary_success{check="user"} 0.0', 'barograph_canary_success{check="feed"} 1.0'
        )
    finally:
        running.send_signal(signal.SIGTERM)

    assert (passed.returncode, failed.returncode, await running.wait()) == (0, 1, 0)
    assert [line.split()[:2] for line in passed.stdout.splitlines()] == [["ok", name] for name in CHECKS]
    assert failed.stderr == "barograph: 1 of 9 checks failed: user\n"

    async def gateway_is_degraded():
        async with site.client.session.get("/readyz") as response:
            return await response.json() == {"status": "degraded", "degraded": ["subgraph:user"]}

    await eventually(gateway_is_degraded)


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (200, b'{"data": {"trendingTags": null}}', "trendingTags is null, not a list"),
        (200, b'{"data": {"trendingTags": []}, "errors": [{"message": "Partly down."}]}', "Partly down."),
        (200, b'{"data": {}}', "the answer has no trendingTags"),
        (200, b'{"data": null}', "the answer has no data"),
        (200, b"<h1>Welcome</h1>", "the answer is not GraphQL"),
        pytest.param(200, b" " * 1_000_001, "the answer is over 1,000,000 bytes", id="large"),
        (502, b'{"data": {"trendingTags": []}}', "HTTP 502 Bad Gateway"),
    ],
)
async def test_a_plausible_but_invalid_response_fails_every_check(status, body, error):
    async def fake_server(scope, receive, send):
        if scope["type"] == "http":
            await respond(send, status, body)

    async with serving(fake_server) as url:
        errors = await failing_checks(url)

    assert errors.keys() == CHECKS.keys()
    assert errors["trending"] == error


async def test_a_server_that_never_responds_fails_every_check(monkeypatch):
    monkeypatch.setattr(canary, "CHECK_TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        errors = await failing_checks(f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert errors == dict.fromkeys(CHECKS, "no answer within 0.2 s")


def test_the_address_may_name_the_site_or_its_graphql():
    for path in ("", "/", "/graphql", "/graphql/"):
        assert str(graphql_url(f"https://example.org/weather{path}")) == "https://example.org/weather/graphql"
    for wrong in ("localhost:4000", "ftp://example.org", "http://", "http://[::1"):
        with pytest.raises(BadInputError, match="whole address"):
            graphql_url(wrong)
