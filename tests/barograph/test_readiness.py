"""Tests `/readyz` for each role, mostly with one server that accepts connections but never responds."""

import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest

from barograph.serving import readiness
from barograph.serving.process import Process
from barograph.serving.readiness import Check, Readiness
from barograph.wiring.assembly import add_roles
from barograph.wiring.gateway import add_subgraph_checks
from barograph.wiring.readiness_checks import server_checks
from barograph.wiring.roles import parse_roles
from core.connections import Connections
from core.database import migrate
from tests.support.asgi_server import serving
from tests.support.fixtures import cluster_only, embedded_only, eventually

SERVER_SETTINGS = {
    "postgres": ("database_url", "postgresql://me:hunter2hunter2@{}/x"),
    "kafka": ("kafka", "{}"),
    "redis": ("redis_url", "redis://:hunter2hunter2@{}"),
    "elasticsearch": ("elasticsearch_url", "http://me:hunter2hunter2@{}"),
}
REQUIRED_SERVERS = {
    (): {"postgres"},
    ("gateway", "ingest"): {"postgres"},
    ("subgraph:feed",): {"postgres"},
    ("ingest",): {"kafka"},
    ("worker:history",): {"postgres", "kafka"},
}


@asynccontextmanager
async def readiness_probe(checks):
    """Serves these checks, and yields a function that calls `/readyz`.

    That function also asserts that the response leaks no address or password.
    """
    process = Process(AsyncExitStack())
    process.readiness.checks += checks
    async with serving(process, "/readyz") as url:

        async def probe():
            async with aiohttp.request("GET", url) as response:
                assert "hunter2" not in await response.text()
                assert "127.0.0.1" not in await response.text()
                return response.status, await response.json(content_type=None)

        yield probe


async def wait_for_response(probe, status, **members):
    async def check():
        actual_status, body = await probe()
        assert (actual_status, {name: body.get(name) for name in members}) == (status, members)
        return True

    await eventually(check, 60)


@cluster_only
async def test_an_unresponsive_server_makes_only_the_roles_that_need_it_unready(connections, settings):
    async def check(server, roles, address):
        setting, template = SERVER_SETTINGS[server]
        role_connections = Connections(settings.model_copy(update={setting: template.format(address)}))
        to_close.append(role_connections)
        async with readiness_probe(server_checks(role_connections, parse_roles(roles))) as probe:
            if server in REQUIRED_SERVERS[roles]:
                await wait_for_response(probe, 503, unavailable=[server], degraded=[])
            elif (server, roles) == ("elasticsearch", ("ingest",)):
                await wait_for_response(probe, 200, degraded=None)
            else:
                await wait_for_response(probe, 200, degraded=[server])

    to_close = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        await asyncio.gather(
            *(check(server, roles, address) for server in SERVER_SETTINGS for roles in REQUIRED_SERVERS)
        )
    for role_connections in to_close:
        await role_connections.close()


@embedded_only
async def test_a_process_is_ready_once_its_database_is_set_up_and_stays_so_when_that_is_migrated(settings):
    connections = Connections(settings)
    async with readiness_probe(server_checks(connections, parse_roles(["ingest"]))) as probe:
        await wait_for_response(probe, 503, unavailable=["sqlite"])
        await connections.database.write(migrate.upgrade)
        await connections.database.write(
            lambda sql: sql.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'").close()
        )
        await wait_for_response(probe, 200, degraded=None)
    await connections.close()


async def test_a_slow_optional_check_does_not_block_the_probe_and_fails_only_after_its_timeout(monkeypatch):
    monkeypatch.setattr(readiness, "FRESH_SECONDS", 0)
    monkeypatch.setattr(readiness, "CHECK_TIMEOUT_SECONDS", 600)
    responding, process = asyncio.Event(), Readiness()
    process.checks.append(Check("kafka", responding.wait))
    responding.set()
    assert await process.failing_checks() == ([], [])
    responding.clear()
    assert await process.failing_checks() == ([], [])
    monkeypatch.setattr(readiness, "CHECK_TIMEOUT_SECONDS", 0)
    assert await process.failing_checks() == ([], ["kafka"])
    responding.set()


@embedded_only
@pytest.mark.parametrize(
    ("roles", "verdict"),
    [(["worker:likes"], (["worker:likes"], [])), (["worker:likes", "subgraph:user"], ([], ["worker:likes"]))],
)
async def test_a_consumer_that_keeps_failing_fails_its_check(connections, roles, verdict):
    connections.log.consume = lambda *_: 1 / 0
    async with AsyncExitStack() as resources:
        process = Process(resources)
        await add_roles(process, connections, parse_roles(roles))

        async def is_reported():
            return await process.readiness.failing_checks() == verdict

        await eventually(is_reported)


async def test_concurrent_probes_share_one_run_of_a_frozen_check_until_it_is_abandoned(monkeypatch):
    monkeypatch.setattr(readiness, "ABANDON_SECONDS", 600)
    calls = []

    async def frozen_at_first():
        calls.append(asyncio.current_task())
        if len(calls) == 1:
            await asyncio.Event().wait()

    process = Readiness()
    process.checks.append(Check("redis", frozen_at_first))
    verdicts = await asyncio.gather(*(process.failing_checks() for _ in range(50)))
    assert [*verdicts, await process.failing_checks()] == [([], ["redis"])] * 51
    assert len(calls) == 1

    monkeypatch.setattr(readiness, "ABANDON_SECONDS", 0)
    assert await process.failing_checks() == ([], [])
    assert calls[0].cancelled()


async def test_a_subgraph_with_an_invalid_url_only_degrades_the_gateway():
    readiness = Readiness()
    add_subgraph_checks(readiness, lambda: {"shop": "http://127.0.0.1:port/graphql"}, built_in={})
    assert await readiness.failing_checks() == ([], ["subgraph:shop"])
