"""Tests the standalone gateway (`barograph gateway`) with a supergraph that has nothing to do
with weather.
"""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import msgspec
import pytest

from core.http.asgi import header, read_body, respond
from core.settings import Settings
from gateway.composition.composer import compose
from tests.support.asgi_server import serving
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import eventually
from tests.support.node import node_modules, run_script

SHOP = "type Query { greeting: String %s } type Mutation { order: String }"
CLOCK = "type Query { time: String }"
AUDIT = """
import { auditServer } from "graphql-http";
console.log(JSON.stringify((await auditServer({ url: process.argv[1] })).map((a) => [a.name, a.status])));
"""


class Shop:
    """A stub subgraph. Its greeting echoes two request headers, and its mutation blocks until `deliver` is
    set.
    """

    def __init__(self):
        self.ordered, self.deliver = asyncio.Event(), asyncio.Event()

    async def __call__(self, scope, receive, send):
        if b"mutation" in await read_body(scope, receive, 10_000):
            self.ordered.set()
            await self.deliver.wait()
        greeting = " ".join(str(header(scope, name)) for name in (b"accept-language", b"cookie"))
        await respond(
            send, 200, msgspec.json.encode({"data": {"greeting": greeting, "order": "done", "price": 3}})
        )


async def hang(scope, receive, send):
    while (await receive())["type"] != "http.disconnect":
        pass


@pytest.fixture(scope="module")
def supergraphs():
    return [
        compose(
            {"shop": (SHOP % extra, "http://127.0.0.1/unused"), "clock": (CLOCK, "http://127.0.0.1/unused")}
        )
        for extra in ("", "price: Int")
    ]


@asynccontextmanager
async def standalone_gateway(folder, supergraph, *arguments):
    shop, file = Shop(), folder / "supergraph.graphql"
    file.write_text(supergraph)
    async with serving(shop) as shop_url, serving(hang) as clock_url:
        settings = Settings(
            data=folder / "data",
            subgraph_urls={"shop": shop_url, "clock": clock_url},
            subgraph_timeouts={"shop": 30, "clock": 0.2},
            forward_headers=["Accept-Language"],
        )
        with Deployment(settings, folder) as deployment:
            deployment.start(command="gateway", arguments=["--supergraph", str(file), *arguments])
            async with open_client(deployment.url) as client:
                yield deployment, client, shop


async def test_a_slow_subgraph_nulls_its_own_field_and_only_chosen_headers_pass(tmp_path, supergraphs):
    async with standalone_gateway(tmp_path, supergraphs[0]) as (_, client, _):
        result = await client.execute("{ greeting now: time }", {"Accept-Language": "de", "Cookie": "a=b"})

    assert result["data"] == {"greeting": "de None", "now": None}
    [error] = result["errors"]
    assert (error["path"], error["extensions"]["code"]) == (["now"], "SUBGRAPH_UNAVAILABLE")
    assert not (tmp_path / "data").exists()


async def test_a_reload_lets_a_slow_mutation_finish_and_a_bad_supergraph_is_rejected(tmp_path, supergraphs):
    file = tmp_path / "supergraph.graphql"
    async with standalone_gateway(tmp_path, supergraphs[0]) as (deployment, client, shop):
        order = asyncio.create_task(client.query("mutation { order }"))
        await shop.ordered.wait()
        file.write_text(supergraphs[1])
        await client.until("{ price }", lambda data: data == {"price": 3})
        shop.deliver.set()
        assert await order == {"order": "done"}

        file.write_text("type Query {")
        await eventually(lambda: "the last good supergraph stays" in deployment.log_of("gateway"))
        assert await client.query("{ price }") == {"price": 3}


async def test_all_graphql_http_audits_pass(tmp_path, supergraphs):
    packages = node_modules("graphql-http@1.23.1", "graphql@16.15.0")
    async with standalone_gateway(tmp_path, supergraphs[0]) as (deployment, _, _):
        audits = await run_script(packages, AUDIT, f"{deployment.url}/graphql")

    assert [name for name, status in audits if status != "ok"] == []
    assert len(audits) == 61


@pytest.mark.skipif(sys.platform != "linux", reason="it finds processes through /proc")
async def test_a_worker_process_that_dies_is_replaced_and_none_outlives_the_command(tmp_path, supergraphs):
    async with standalone_gateway(tmp_path, supergraphs[0], "--workers", "2") as (deployment, client, _):
        parent = deployment.processes["gateway"].pid

        def children():
            return set(Path(f"/proc/{parent}/task/{parent}/children").read_text().split())

        before = children()
        os.kill(int(min(before)), signal.SIGKILL)
        await eventually(lambda: len(children() - before) == 1)

        async def is_serving():
            with suppress(aiohttp.ClientConnectionError):
                return await client.query("{ greeting }")

        await eventually(is_serving)
        # This returns only when every process that shares the parent's standard output has exited.
        await asyncio.to_thread(deployment.kill)


def test_an_unusable_supergraph_is_rejected_at_startup(tmp_path):
    (tmp_path / "plain.graphql").write_text(CLOCK)

    result = Deployment(Settings(data=tmp_path), tmp_path).try_run(
        "gateway", "--supergraph", "plain.graphql", "--port", 0
    )

    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "plain.graphql" in line


def test_the_gateway_loads_no_weather_code():
    loaded = (
        "import sys, barograph.cli, barograph.wiring.gateway, barograph.serving.server; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", loaded], text=True).split()

    assert not {"core.weather", "stores", "subgraphs", "sqlalchemy", "strawberry"} & set(modules)
