from pathlib import Path

import aiohttp
import pytest

from core.rates.limiter import RateLimits
from core.settings import Settings
from gateway.admission import Admission
from gateway.engine import Engine
from gateway.persisted import DocumentResolver
from gateway.service import GatewayService
from gateway.subscriptions.plan import SubscriptionCatalog
from gateway.supergraph import Supergraph
from gateway.transports.app import GraphQLApp
from tests.subgraphs.hosting.shelf import Shelf
from tests.support.asgi_server import serving

SUPERGRAPH = Path(__file__).with_name("shelf.graphql").read_text()


@pytest.fixture
def shelf():
    return Shelf()


@pytest.fixture
def engine(shelf):
    return Engine(Supergraph.parse(SUPERGRAPH), {"shelf": shelf.subgraph})


@pytest.fixture
def service(engine):
    settings = Settings().unlimited_unless_set()
    return GatewayService(
        lambda: engine,
        Admission(RateLimits(settings), None),
        DocumentResolver(settings),
        settings,
        SubscriptionCatalog(),
    )


@pytest.fixture
def app(service):
    return GraphQLApp(service, heartbeat=0.05)


@pytest.fixture
async def http(app):
    async with serving(app) as url, aiohttp.ClientSession(url.removesuffix("graphql")) as session:
        yield session
