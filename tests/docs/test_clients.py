"""The manual's JavaScript does what its pages say, with the real libraries."""

import asyncio
import json
import re
import shlex
from contextlib import closing, suppress
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from tests.docs.pages import blocks, file_on, packages_of
from tests.docs.reader import API, DEFAULT_PORT, OFFLINE_FLAGS, Reader
from tests.docs.sample_weather import register, report
from tests.support.asgi_server import free_port
from tests.support.deployment import open_client
from tests.support.fixtures import eventually, seeded_embedded_settings
from tests.support.node import node_modules, run_script
from tests.support.tools import tool

POST = 'mutation ($text: String!) { createPost(text: $text, locationId: "harbour") { id } }'
HINT_SCRIPT = """
import { ApolloServer } from "@apollo/server";
const server = new ApolloServer({ typeDefs: "type Query { one: Int }", plugins: [hints] });
const { body } = await server.executeOperation({ query: "{ one }" });
console.log(JSON.stringify({ hint: body.singleResult.extensions.cache, now: Date.now() }));
"""


def packages_on(page, *more):
    return node_modules(*(name for block in blocks(page) for name in packages_of(block)), *more)


@pytest.fixture
def reader(site, tmp_path):
    reader = Reader(site, tmp_path, starts_a_server=False)
    with closing(reader.terminal):
        yield reader


class Relay:
    """A TCP proxy whose connections a test can cut, to simulate a network failure."""

    def __init__(self, target_port):
        self.port, self._target_port, self._writers = free_port(), target_port, []

    async def open(self):
        self._server = await asyncio.start_server(self._forward, "127.0.0.1", self.port)

    def cut(self):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _forward(self, client_reader, client_writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
        self._writers += [client_writer, server_writer]
        await asyncio.gather(
            self._copy(client_reader, server_writer), self._copy(server_reader, client_writer)
        )

    async def _copy(self, source, sink):
        with closing(sink), suppress(ConnectionError):
            while data := await source.read(65536):
                sink.write(data)


async def test_the_frontend_guides_page_shows_the_weather_from_another_origin(
    site, tmp_path, tmp_path_factory
):
    site = site._replace(spare_data=seeded_embedded_settings(tmp_path_factory.mktemp("new")).data)
    reader = Reader(site, tmp_path, starts_a_server=True)
    with closing(reader.terminal):
        for block in blocks("docs/guides/build-a-frontend.md"):
            await reader.follow(block)
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=tool("chromium"), args=OFFLINE_FLAGS)
            page = await browser.new_page()

            async def shows_the_temperature():
                await page.goto(f"http://127.0.0.1:{reader.ports['5173']}")
                await expect(page.locator("h1")).to_have_text(re.compile(r"Miami: [\d.]+ °C"))
                return True

            await eventually(shows_the_temperature, 60)


async def test_apollo_clients_cache_settings_do_what_the_page_says(site, reader):
    async with open_client(site.url) as client:
        key = await register(client, site.operator, id="harbour", name="Harbour", latitude=-40, longitude=-20)
        await report(client, key, {"temperature": 4, "pressure": 1003})
        for text in "abcd":
            await client.query(POST, site.operator, text=text)
        weather = '{ location(id: "harbour") { current { time } today { date } } }'
        await client.until(weather, lambda data: all(data["location"].values()))
    (reader.folder / "node_modules").symlink_to(
        packages_on("docs/reference/frontends.md", "ws@8.18.3") / "node_modules"
    )
    reader.save("client.mjs", file_on("docs/reference/frontends.md", "client.mjs"))
    reader.save("app.mjs", Path(__file__).with_name("apollo.mjs").read_text())
    arguments = {"token": site.operator["Authorization"].split()[1], "key": key, "uri": f"{site.url}/graphql"}

    printed = await reader.terminal.paste(f"env node app.mjs {shlex.quote(json.dumps(arguments))}\n")

    assert printed.startswith("{"), printed
    assert json.loads(printed) == {
        "possibleTypes": {
            "Node": sorted(type_.name for type_ in API.get_possible_types(API.get_type("Node")))
        },
        "documented": {"posts": ["d", "c", "b", "a"], "twoViews": 4, "id": "harbour"},
        "unconfigured": {"posts": ["d", "c"], "twoViews": None, "id": None},
        "likes": 1,
        "saved": [],
        "stalePressure": None,
        "warnings": [],
    }


async def test_the_websocket_client_gets_an_alert_raised_while_it_was_disconnected_exactly_once(site, reader):
    relay = Relay(site.port)
    reader.ports[DEFAULT_PORT] = relay.port
    (reader.folder / "node_modules").symlink_to(
        packages_on("docs/reference/alert-delivery.md") / "node_modules"
    )
    reader.save(
        "follow.mjs", reader.with_free_ports(file_on("docs/reference/alert-delivery.md", "follow.mjs"))
    )
    async with open_client(site.url) as client:
        key = await register(client, site.operator, id="reef", name="Reef", latitude=29.2, longitude=-88.2)
        await relay.open()
        await reader.terminal.paste("node follow.mjs\n")
        await report(client, key, {"windGust": 34})
        await eventually(lambda: "HIGH_WIND" in reader.output())

        relay.cut()
        await report(client, key, *({"pressure": hpa} for hpa in (1010, 1010, 1006)))
        both = '{ location(id: "reef") { alerts { id } } }'
        await client.until(both, lambda data: len(data["location"]["alerts"]) == 2)
        assert "PRESSURE_DROP" not in reader.output()
        await relay.open()
        await eventually(lambda: "PRESSURE_DROP" in reader.output(), 60)
        relay.cut()

    events = [line.split()[:2] for line in reader.output().splitlines()[1:] if line]
    assert events == [["RAISED", "HIGH_WIND"], ["RAISED", "PRESSURE_DROP"]]


async def test_the_plugin_adds_a_cache_hint_to_apollo_server_responses():
    result = await run_script(
        packages_on("docs/guides/add-a-subgraph.md"),
        file_on("docs/reference/federation.md", "hints.mjs") + HINT_SCRIPT,
    )
    assert result["hint"]["tags"] == []
    assert 0 < result["hint"]["expiresAt"] - result["now"] <= 60_000
