"""While the event log is stalled, the endpoints reject readings instead of buffering them without limit."""

import asyncio
import gc
import json

import pytest
from grpc import StatusCode

from core.connections import DATABASE_FILE
from core.database.file_lock import FairFileLock
from core.log.base import Message
from core.settings import Settings
from ingest import appender, intake
from ingest.endpoints.grpc import Batch
from tests.ingest.endpoints.conftest import KEY, WUNDERGROUND, rpc_error
from tests.support.fixtures import embedded_only, eventually

READING = json.dumps({"temperature": 1})
# The number of single-reading requests that may wait for the log in these tests.
MAX_WAITING = 5


@pytest.fixture(autouse=True)
def _small_budgets(monkeypatch):
    monkeypatch.setattr(appender, "MAX_PENDING_BYTES", MAX_WAITING * (appender.APPEND_OVERHEAD_BYTES + 300))
    monkeypatch.setattr(intake, "MAX_TOTAL_BODY_BYTES", 10_000)


async def assert_every_endpoint_returns_unavailable(endpoints):
    stream = endpoints.rpc.stream()
    await stream.write(Batch(readings=[{"temperature": 1}]))
    *responses, unary, streamed = await asyncio.gather(
        *(endpoints.post(READING) for _ in range(MAX_WAITING)),
        endpoints.request(f"{WUNDERGROUND}&tempf=50"),
        endpoints.request(f"/v1/ecowitt/{KEY}", {"tempf": 50}),
        rpc_error(endpoints.rpc.send({"temperature": 1})),
        rpc_error(stream.read()),
    )
    assert {(response.status, response.headers["Retry-After"]) for response in responses} == {(503, "2")}
    for error in (unary, streamed):
        assert (error.code(), error.trailing_metadata()["retry-after"]) == (StatusCode.UNAVAILABLE, "2")


def messages_in_memory():
    gc.collect()
    return {id(item): item for item in gc.get_objects() if type(item) is Message}


async def assert_memory_stays_bounded(endpoints):
    """Sends 27 readings to a stalled log, and checks that only those within the limit stay in memory."""
    earlier = messages_in_memory()
    for _ in range(3):
        await assert_every_endpoint_returns_unavailable(endpoints)
        retained = messages_in_memory().keys() - earlier.keys()
        # The log may also hold a merged copy of the waiting messages. Finding none would mean that this
        # check is looking for the wrong objects.
        assert 0 < len(retained) <= 2 * MAX_WAITING


async def assert_only_requests_within_the_limit_were_stored(endpoints):
    async def accepts_readings():
        return (await endpoints.post(json.dumps({"temperature": 2}))).status == 202

    await eventually(accepts_readings)
    assert sum(reading.values.temperature != 2 for reading in await endpoints.logged()) == MAX_WAITING


@embedded_only
async def test_while_sqlite_is_locked_nothing_is_acknowledged_and_memory_is_bounded(endpoints, settings):
    lock = FairFileLock(settings.data / DATABASE_FILE)
    async with lock.acquired():
        await assert_memory_stays_bounded(endpoints)
    lock.close()
    await assert_only_requests_within_the_limit_were_stored(endpoints)


class TestWithDedicatedKafka:
    @pytest.fixture
    def settings(self, own_servers, tmp_path):
        own_servers.start("kafka")
        return Settings(data=tmp_path, kafka=own_servers.address("kafka"), kafka_partitions=1)

    async def test_while_kafka_is_frozen_nothing_is_acknowledged_and_memory_is_bounded(
        self, endpoints, own_servers
    ):
        own_servers.freeze("kafka")
        try:
            await assert_memory_stays_bounded(endpoints)
        finally:
            own_servers.thaw("kafka")
        await assert_only_requests_within_the_limit_were_stored(endpoints)


@embedded_only
async def test_partly_sent_bodies_count_against_the_budget_until_their_clients_disconnect(endpoints):
    _, writer = await asyncio.open_connection("127.0.0.1", (await endpoints.request("/healthz")).url.port)
    head = f"POST /v1/telemetry HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    writer.write(head.encode() + b"Content-Length: 9999\r\n\r\n" + b" " * 7000)
    padded = READING + " " * 4000

    async def responds_with(status):
        await asyncio.sleep(0.2)
        return (await endpoints.post(padded)).status == status

    try:
        await eventually(lambda: responds_with(503))
    finally:
        writer.close()
    await eventually(lambda: responds_with(202))


@embedded_only
@pytest.mark.parametrize("client_limits", [{"body_seconds": 0.05}])
async def test_a_body_that_never_ends_is_rejected(endpoints):
    async def stalling():
        yield b'{"temperature":'
        await asyncio.Event().wait()

    response = await endpoints.post(stalling())

    assert response.status == 408
    assert json.loads(response.body_text)["detail"].startswith("The body did not arrive within 0.05 seconds")
