"""Tests the gRPC ingest endpoint's timeouts for calls and connections, and its limits on the number of
unfinished messages.
"""

import asyncio
import struct

import pytest
from grpc import StatusCode

from barograph.admin.installation import open_installation
from benchmarks.support.raw_requests import DATA, HTTP2_PREFACE, SETTINGS, grpc_call, http2_frame
from core.rates.limiter import RateLimits
from ingest.endpoints import grpc
from ingest.endpoints.grpc import Batch
from ingest.intake import Intake
from stores.stations import registry
from tests.ingest.endpoints.conftest import KEY, Rpc, channel_to, rpc_error
from tests.support.fixtures import eventually, seeded_embedded_settings

OTHER_KEY = "f" * 32
READING = {"temperature": 20}
HANDSHAKE = HTTP2_PREFACE + http2_frame(SETTINGS, 0)


@pytest.fixture
def serve(tmp_path, resources):
    async def serve(**limits):
        settings = seeded_embedded_settings(tmp_path).unlimited_unless_set().model_copy(update=limits)
        connections = await resources.enter_async_context(open_installation(settings))
        for code, key in (("mast", KEY), ("other", OTHER_KEY)):
            await connections.database.write(registry.add_station, code, None, "EGLL", key, None)
        server = grpc.GrpcEndpoint(Intake(connections, RateLimits(settings)))
        port = await server.open("127.0.0.1:0")
        resources.push_async_callback(server.close, 0)
        return port, Rpc(await resources.enter_async_context(channel_to(port)))

    return serve


def unfinished_call(length, stream=1):
    """Returns the start of a `Send` call that declares a message of `length` bytes but does not send it."""
    return grpc_call("Send", KEY, stream) + http2_frame(DATA, stream, struct.pack("!BI", 0, length))


async def read_until(client, text):
    await asyncio.wait_for(client.reader.readuntil(text), 30)


@pytest.mark.parametrize(
    "initial_bytes", [b"", HTTP2_PREFACE[:9], HANDSHAKE], ids=["silent", "half a preface", "idle"]
)
async def test_a_connection_that_makes_no_call_is_closed(initial_bytes, serve, connect):
    port, _ = await serve(**{"idle_timeout" if initial_bytes == HANDSHAKE else "header_timeout": 0.5})
    client = await connect(port, initial_bytes)
    assert (b"idle" in await client.read_to_end()) == (initial_bytes == HANDSHAKE)


async def test_an_unfinished_batch_is_rejected_at_the_deadline(serve, connect):
    port, _ = await serve(body_timeout=0.1)
    await read_until(
        await connect(port, HANDSHAKE + unfinished_call(1000)),
        b"within 0.1 seconds. Call again, with smaller",
    )


async def test_a_batch_whose_declared_size_is_too_large_is_rejected_before_it_is_sent(serve, connect):
    port, _ = await serve()
    await read_until(await connect(port, HANDSHAKE + unfinished_call(60 * 2**20)), b"62914560 vs. 1048576")


async def test_an_idle_stream_is_ended(serve, monkeypatch):
    _, rpc = await serve()
    monkeypatch.setattr(grpc, "IDLE_STREAM_SECONDS", 0.1 - (await rpc.send(READING)).report_every)
    assert (await rpc_error(rpc.stream().read())).code() == StatusCode.DEADLINE_EXCEEDED


async def test_a_stream_whose_receipts_are_not_read_is_ended(serve, connect, monkeypatch):
    monkeypatch.setattr(grpc, "RESERVED_STREAMS", 1)
    monkeypatch.setattr(grpc, "SHARED_STREAMS", 0)
    port, rpc = await serve(body_timeout=1)
    no_window = HTTP2_PREFACE + http2_frame(SETTINGS, 0, struct.pack("!HI", 4, 0))
    batch = Batch(readings=[READING]).SerializeToString()
    message = http2_frame(DATA, 1, struct.pack("!BI", 0, len(batch)) + batch)
    await read_until(await connect(port, no_window + grpc_call("Stream", KEY) + message), b"application/grpc")

    async def has_free_slot():
        stream = rpc.stream()
        await stream.done_writing()
        return await stream.code() == StatusCode.OK

    await eventually(has_free_slot)


async def test_a_station_with_stalled_calls_blocks_only_itself(serve, connect, monkeypatch):
    monkeypatch.setattr(grpc, "SHARED_SENDS", 2)
    monkeypatch.setattr(grpc, "MAX_WAITING_SENDS", 1)
    port, rpc = await serve()
    stalled = await connect(
        port, HANDSHAKE + b"".join(unfinished_call(2**20, stream) for stream in (1, 3, 5))
    )

    async def blocked_call():
        call = asyncio.ensure_future(rpc.send(READING))
        return [call] if (await asyncio.wait([call], timeout=0.5))[1] else None

    [call] = await eventually(blocked_call)
    assert (await rpc.send(READING, key=OTHER_KEY)).accepted == 1
    assert "waiting to be read, the limit. Make one call" in (await rpc_error(rpc.send(READING))).details()
    assert not call.done()
    stalled.disconnect()
    assert (await call).accepted == 1


async def test_streams_beyond_the_per_station_quota_count_against_a_shared_limit(serve, monkeypatch):
    monkeypatch.setattr(grpc, "SHARED_STREAMS", 1)
    _, rpc = await serve()

    async def open_stream(key):
        stream = rpc.stream(key)
        await stream.write(Batch(readings=[READING]))
        assert (await stream.read()).accepted == 1
        return stream

    streams = [await open_stream(key) for key in (KEY, KEY, KEY, OTHER_KEY, OTHER_KEY)]
    error = await rpc_error(rpc.stream(OTHER_KEY).read())
    assert error.code() == StatusCode.RESOURCE_EXHAUSTED
    assert "2 streams open, and all stations together 1 more. Send every batch on one" in error.details()
    await streams[0].done_writing()
    assert await streams[0].code() == StatusCode.OK
    await open_stream(OTHER_KEY)
