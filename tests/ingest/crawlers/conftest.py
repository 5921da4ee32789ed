import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from core.connections import Connections
from core.settings import Settings
from stores import locations
from tests.ingest.crawlers.fake_provider import LOCATIONS, FakeProvider


@pytest.fixture
async def server(connections):
    """A local server that replaces every provider, so that no test can reach a real one."""
    await connections.database.write(locations.add, LOCATIONS)
    server = FakeProvider()
    app = web.Application()
    app.router.add_get("/{path:.+}", server.handle)
    async with TestServer(app, host="127.0.0.1") as http_server:
        server.url = str(http_server.make_url("/"))
        yield server


@pytest.fixture
def configure(connections, server):
    def configure(providers, location_ids, **overrides) -> Connections:
        urls = {f"{name}_url": server.url + name for name in ("open_meteo", "met_norway", "metar")}
        crawl_settings = {
            "providers": providers,
            "provider_locations": location_ids,
            "provider_contact": "me@example.org",
            "provider_interval": 600,
        }
        connections.settings = Settings(
            **connections.settings.model_dump() | urls | crawl_settings | overrides
        )
        return connections

    return configure
