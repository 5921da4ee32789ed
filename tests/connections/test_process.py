"""Tests a real Barograph process, with the default limits, against more than 1,000 slow clients."""

import re
import resource
from pathlib import Path

import pytest

from benchmarks.support.raw_requests import frame_head, post_head
from core.runtime import descriptors
from tests.support.deployment import BAROGRAPH, Deployment, open_client
from tests.support.fixtures import eventually, seeded_embedded_settings

SLOW_CLIENTS = 1_100
MB = 2**20


@pytest.fixture
def start(tmp_path, resources):
    descriptors.raise_limit()

    async def start(ulimit, **settings):
        command = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh", *BAROGRAPH]
        overridden = seeded_embedded_settings(tmp_path).model_copy(update=settings)
        deployment = resources.enter_context(Deployment(overridden, tmp_path, command))
        key = deployment.add_site("mast")
        deployment.start()
        return deployment, await resources.enter_async_context(open_client(deployment.url)), key

    return start


async def metric(client, name):
    async with client.session.get("/metrics") as response:
        return float(
            re.findall(rf"^barograph_{re.escape(name)} (.+)", await response.text(), re.MULTILINE)[0]
        )


async def is_serving(client, key):
    assert await client.query('{ location(id: "EGLL") { id } }') == {"location": {"id": "EGLL"}}
    return (await client.report(key, {"temperature": 1})).status == 202


async def test_with_1024_descriptors_idle_connections_are_evicted_or_time_out(start, connect):
    deployment, client, key = await start("-n 1024", header_timeout=5)
    silent = [await connect(deployment.ports["gateway"]) for _ in range(SLOW_CLIENTS)]

    assert await is_serving(client, key)

    for connection in silent:
        await connection.read_to_end()
    evicted = await metric(client, 'connections_closed_total{reason="connection_limit"}')
    assert evicted > 0
    assert evicted + await metric(client, 'connections_closed_total{reason="idle"}') == SLOW_CLIENTS
    assert "allows only 768 connections, 614 of them subscribers" in deployment.log_of("gateway")


@pytest.mark.skipif(not Path("/proc/self/limits").exists(), reason="needs Linux's /proc")
async def test_the_descriptor_limit_is_raised_and_unfinished_input_stays_in_its_budget(start, connect):
    deployment, client, key = await start("-S -n 1024")
    port, pid = deployment.ports["gateway"], deployment.processes["gateway"].pid
    soft, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    assert soft == min(hard, descriptors.TARGET_LIMIT) > 1024

    for _ in range(20):
        socket = await (await connect(port)).upgrade()
        socket.send(frame_head(60 * MB) + bytes(MB))
        assert (await socket.read_close_frame())[0] == 1009
    unfinished_request = post_head("/graphql", MB) + bytes(MB - 1)
    for _ in range(SLOW_CLIENTS):
        await connect(port, unfinished_request)

    async def most_are_rejected():
        assert await is_serving(client, key)
        return await metric(client, 'connections_closed_total{reason="buffer_limit"}') >= SLOW_CLIENTS - 64

    await eventually(most_are_rejected, 60)
    assert 0 < await metric(client, 'client_buffer_bytes{budget="public"}') <= 64 * MB
