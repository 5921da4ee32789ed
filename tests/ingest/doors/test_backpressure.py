import asyncio
import json

import pytest
from grpc import StatusCode

from core.connections import DATABASE_FILE
from core.database.file_lock import FairFileLock
from core.settings import Settings
from ingest import appending, intake
from ingest.doors.grpc_messages import Batch
from tests.ingest.doors.conftest import KEY, WUNDERGROUND, refused
from tests.sizes import embedded_only, eventually

READING = json.dumps({"temperature": 1})
ROOM = 5


@pytest.fixture(autouse=True)
def _small_budgets(monkeypatch):
    monkeypatch.setattr(appending, "APPENDS_BYTES", ROOM * (appending.APPEND_OVERHEAD_BYTES + 300))
    monkeypatch.setattr(intake, "BODIES_BYTES", 10_000)


async def every_door_refuses(doors):
    stream = doors.rpc.stream()
    await stream.write(Batch(readings=[{"temperature": 1}]))
    *replies, unary, streamed = await asyncio.gather(
        *(doors.post(READING) for _ in range(ROOM)),
        doors.ask(f"{WUNDERGROUND}&tempf=50"),
        doors.ask(f"/v1/ecowitt/{KEY}", {"tempf": 50}),
        refused(doors.rpc.send({"temperature": 1})),
        refused(stream.read()),
    )
    assert {(reply.status, reply.headers["Retry-After"]) for reply in replies} == {(503, "2")}
    for error in (unary, streamed):
        assert (error.code(), error.trailing_metadata()["retry-after"]) == (StatusCode.UNAVAILABLE, "2")


async def only_what_fitted_was_kept(doors):
    async def is_open():
        return (await doors.post(json.dumps({"temperature": 2}))).status == 202

    await eventually(is_open)
    assert sum(one.values.temperature != 2 for one in await doors.logged()) == ROOM


@embedded_only
async def test_while_sqlite_is_locked_nothing_is_acknowledged_and_little_is_kept(doors, settings):
    lock = FairFileLock(settings.data / DATABASE_FILE)
    async with lock.held():
        for _ in range(3):
            await every_door_refuses(doors)
    lock.close()
    await only_what_fitted_was_kept(doors)


class TestWithItsOwnKafka:
    @pytest.fixture
    def settings(self, own_servers, tmp_path):
        own_servers.start("kafka")
        return Settings(data=tmp_path, kafka=own_servers.address("kafka"), kafka_partitions=1)

    async def test_while_it_is_frozen_nothing_is_acknowledged_and_little_is_kept(self, doors, own_servers):
        own_servers.freeze("kafka")
        try:
            for _ in range(3):
                await every_door_refuses(doors)
        finally:
            own_servers.thaw("kafka")
        await only_what_fitted_was_kept(doors)


@embedded_only
async def test_half_sent_bodies_count_until_their_senders_leave(doors):
    _, writer = await asyncio.open_connection("127.0.0.1", (await doors.ask("/healthz")).url.port)
    head = f"POST /v1/telemetry HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    writer.write(head.encode() + b"Content-Length: 9999\r\n\r\n" + b" " * 7000)
    padded = READING + " " * 4000

    async def is_answered(status):
        await asyncio.sleep(0.2)
        return (await doors.post(padded)).status == status

    try:
        await eventually(lambda: is_answered(503))
    finally:
        writer.close()
    await eventually(lambda: is_answered(202))


@embedded_only
@pytest.mark.parametrize("client_limits", [{"body_seconds": 0.05}])
async def test_a_body_that_never_ends_is_rejected(doors):
    async def stalling():
        yield b'{"temperature":'
        await asyncio.Event().wait()

    reply = await doors.post(stalling())

    assert reply.status == 408
    assert json.loads(reply.said)["detail"].startswith("The body did not arrive within 0.05 seconds")
