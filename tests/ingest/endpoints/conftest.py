"""Runs every ingest endpoint in the test's own process, wired as `barograph serve` wires them."""

from contextlib import AsyncExitStack

import aiohttp
import grpc
import pytest

from barograph.serving.process import Process
from barograph.wiring.assembly import add_roles
from barograph.wiring.roles import parse_roles
from core.weather.batches import columns_of
from core.weather.events import ReadingBatch
from core.weather.topics import READINGS
from ingest.endpoints.grpc import SERVICE, Batch, Receipt
from stores.stations import registry
from tests.support.asgi_server import free_port, serving
from tests.support.history import add_site

KEY = "0123456789abcdef" * 2
WUNDERGROUND = f"/weatherstation/updateweatherstation.php?ID=mast&PASSWORD={KEY}&action=updateraw"


class Rpc:
    def __init__(self, channel):
        codecs = (Batch.SerializeToString, Receipt.FromString)
        self._send = channel.unary_unary(f"/{SERVICE}/Send", *codecs)
        self._stream = channel.stream_stream(f"/{SERVICE}/Stream", *codecs)

    def send(self, *readings, key=KEY, **batch):
        return self._send(Batch(readings=readings, **batch), metadata=[("authorization", f"Bearer {key}")])

    def stream(self, key=KEY):
        return self._stream(metadata=[("authorization", f"Bearer {key}")])


def channel_to(port):
    return grpc.aio.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])


async def rpc_error(call):
    """Awaits a gRPC call that must fail, and returns its error."""
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await call
    return caught.value


class Endpoints:
    """A client for all ingest endpoints, which can also read back what they appended to the log."""

    def __init__(self, connections, session, rpc):
        self.connections, self.session, self.rpc = connections, session, rpc

    async def request(self, target, data=None, **headers):
        async with self.session.request(
            "GET" if data is None else "POST", target, data=data, headers=headers
        ) as response:
            response.body_text = await response.text()
            return response

    def post(self, data):
        return self.request("/v1/telemetry", data, Authorization=f"Bearer {KEY}")

    async def logged(self):
        """Returns every reading in the log, including those inside batch events."""
        readings = []
        for event in await self.events():
            is_batch = isinstance(event, ReadingBatch)
            readings += columns_of(event).readings(event.source, event.location) if is_batch else [event]
        return readings

    async def events(self):
        log, records = self.connections.log, []
        count = await log.lag("test", READINGS)
        batches = log.consume("test", READINGS)
        while len(records) < count:
            records += await anext(batches)
        await batches.aclose()
        return [event for record in records for event in READINGS.decoder.decode(record.value)]


@pytest.fixture
def rates():
    """The rate limit settings to enable. All other rate limits are off."""
    return {}


@pytest.fixture
def client_limits():
    return {}


@pytest.fixture
async def endpoints(connections, rates, client_limits):
    connections.settings = connections.settings.unlimited_unless_set().model_copy(update=rates)
    await add_site(connections, zone="America/Chicago")
    await connections.database.write(registry.add_station, "mast", None, "yard", KEY, None)
    async with AsyncExitStack() as resources:
        process, port = Process(resources), free_port()
        await add_roles(process, connections, parse_roles(["ingest"]), f"127.0.0.1:{port}")
        url = await resources.enter_async_context(serving(process, path="", **client_limits))
        session = await resources.enter_async_context(aiohttp.ClientSession(url))
        yield Endpoints(connections, session, Rpc(await resources.enter_async_context(channel_to(port))))
