import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from core.connections import Connections
from core.settings import Settings
from stores import locations
from tests.ingest.crawlers.crawling import PLACES, Site


@pytest.fixture
async def site(connections):
    """A local server that replaces every provider, so that no test can reach a real one."""
    await connections.database.write(locations.add, PLACES)
    site = Site()
    app = web.Application()
    app.router.add_get("/{path:.+}", site.handle)
    async with TestServer(app, host="127.0.0.1") as http_server:
        site.url = str(http_server.make_url("/"))
        yield site


@pytest.fixture
def configure(connections, site):
    def configure(providers, location_ids, **overrides) -> Connections:
        urls = {f"{name}_url": site.url + name for name in ("open_meteo", "met_norway", "metar")}
        crawl_settings = {
            "providers": providers,
            "provider_locations": location_ids,
            "provider_contact": "me@example.org",
        }
        connections.settings = Settings(
            **connections.settings.model_dump() | urls | crawl_settings | overrides
        )
        return connections

    return configure
