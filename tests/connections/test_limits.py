"""Tests that the HTTP server enforces timeouts and a memory budget on each type of slow client, while it
keeps serving other clients.
"""

import asyncio

import pytest

from barograph.serving.http.limits import MAX_EXTRA_FRAMES
from benchmarks.support.raw_requests import CONTINUATION, PING, TEXT, frame, frame_head, head, post_head
from tests.connections.clients import LARGE, app
from tests.support.fixtures import eventually

MB = 2**20


def close_reasons(server):
    """Returns how many connections the server has closed for each reason."""
    return dict(+server.pool.closed)


async def trickle(client, data):
    while True:
        client.send(data)
        await asyncio.sleep(0.01)


async def while_trickling(client, data, outcome):
    """Awaits `outcome` while the client sends `data` every 10 ms."""
    sending = asyncio.create_task(trickle(client, data))
    try:
        return await outcome
    finally:
        sending.cancel()


async def test_a_connection_that_sends_nothing_is_closed(listen, connect):
    server = await listen(app, header_seconds=0.1)
    assert await (await connect(server.port)).read_to_end() == b""
    assert close_reasons(server) == {"idle": 1}


async def test_a_keep_alive_connection_is_closed_after_the_idle_timeout(listen, connect):
    server = await listen(app, idle_seconds=0.1)
    client = await connect(server.port, head("GET /"))
    assert (await client.read_response()).status == 200
    assert await client.read_to_end() == b""
    assert close_reasons(server) == {"idle": 1}


@pytest.mark.parametrize("is_first", [True, False])
async def test_trickling_does_not_extend_the_deadline_for_headers(is_first, listen, connect):
    server = await listen(app, header_seconds=0.5)
    client = await connect(server.port)
    if not is_first:
        client.send(head("GET /"))
        await client.read_response()
    client.send(b"GET / HTTP/1.1\r\nslow: ")
    response = await while_trickling(client, b"a", client.read_response())
    assert response.status == 408
    assert "within 0.5 seconds (BAROGRAPH_HEADER_TIMEOUT)" in response.json["detail"]
    assert close_reasons(server) == {"header_timeout": 1}


@pytest.mark.parametrize(
    ("start", "piece"),
    [(post_head("/", MB), b"a"), (head("POST /", {"transfer-encoding": "chunked"}), b"1\r\na\r\n")],
    ids=["length", "chunks"],
)
async def test_trickling_does_not_extend_the_deadline_for_a_body(start, piece, listen, connect):
    server = await listen(app, body_seconds=0.2)
    client = await connect(server.port, start)
    response = await while_trickling(client, piece, client.read_response())
    assert response.status == 408
    assert "within 0.2 seconds (BAROGRAPH_BODY_TIMEOUT). Send less" in response.json["detail"]
    assert (close_reasons(server), server.pool.public_budget.total) == ({"body_timeout": 1}, 0)


async def test_a_quiet_stream_and_a_quiet_socket_outlast_the_deadlines(listen, connect):
    server = await listen(app, header_seconds=0.5, body_seconds=0.1, idle_seconds=0.1)
    await connect(server.port, head("GET /endless"))
    socket = await (await connect(server.port)).upgrade()
    await (await connect(server.port)).read_to_end()
    socket.send(frame(b"hi"))
    assert await socket.frame() == (TEXT, b"hi")
    assert (close_reasons(server), len(server.pool.connections)) == ({"idle": 1}, 2)


async def test_a_full_buffer_budget_closes_stalled_uploads_and_admits_a_fast_one(listen, connect):
    server = await listen(app, buffer_bytes=4 * MB)
    stalled = [await connect(server.port, post_head("/", MB) + bytes(MB - 1)) for _ in range(20)]
    await eventually(lambda: server.pool.closed["buffer_limit"] >= 16)
    await asyncio.sleep(1)
    assert server.pool.public_budget.total <= 4 * MB
    assert (await (await connect(server.port, post_head("/", MB) + bytes(MB))).read_response()).status == 200
    for client in stalled:
        client.send(b"\0")
    rejections = [response for client in stalled if (response := await client.read_response()).status != 200]
    assert len(rejections) == server.pool.closed["buffer_limit"]
    for response in rejections:
        assert (response.status, response.headers["retry-after"]) == (503, "2")
        assert "4,194,304 bytes (BAROGRAPH_CLIENT_BUFFER_BYTES). Send a smaller" in response.json["detail"]


async def test_other_request_bodies_cannot_evict_a_slow_upload_of_readings(listen, connect):
    server = await listen(app, buffer_bytes=MB)
    station = await connect(server.port, post_head("/readings", 2 * MB) + bytes(2 * MB - 1))
    await eventually(lambda: server.pool.readings_budget.total >= 2 * MB)
    for _ in range(10):
        await connect(server.port, post_head("/", MB) + bytes(MB - 1))
    await eventually(lambda: server.pool.closed["buffer_limit"] >= 9)
    station.send(b"\0")
    assert (await station.read_response()).status == 200


async def test_requests_pipelined_behind_a_stream_use_little_buffer_space(listen, connect):
    server = await listen(app)
    await connect(server.port, head("GET /endless") + head("GET /", {"large": "a" * 100_000}) * 15)
    await eventually(lambda: server.pool.public_budget.total)
    await asyncio.sleep(0.2)
    assert server.pool.public_budget.total < 50_000


async def request_large_response(kind, client):
    if kind == "socket":
        (await client.upgrade()).send(frame(b"large"))
    else:
        client.send(head("GET /large", {"connection": kind}))
    return client


@pytest.mark.parametrize("kind", ["keep-alive", "close", "socket"])
async def test_a_client_that_reads_nothing_is_cut_off(kind, listen, connect):
    server = await listen(app, body_seconds=0.2)
    client = await request_large_response(kind, await connect(server.port))
    await eventually(lambda: close_reasons(server) == {"unread_answer": 1})
    assert len(await client.read_to_end()) < len(LARGE)
    await eventually(lambda: not (server.pool.connections or server.pool.tasks))
    assert server.pool.public_budget.total == 0


async def test_a_client_that_keeps_reading_may_take_longer_than_the_deadline(listen, connect):
    client = await connect((await listen(app, body_seconds=1)).port, head("GET /large"))
    await client.read_response(has_body=False)
    for start in range(0, len(LARGE), MB // 2):
        assert await client.reader.readexactly(MB // 2) == LARGE[start : start + MB // 2]
        await asyncio.sleep(0.06)


@pytest.mark.parametrize("kind", ["keep-alive", "socket"])
async def test_unread_responses_count_against_the_buffer_budget(kind, listen, connect):
    server = await listen(app, buffer_bytes=64 * MB)
    for _ in range(10):
        await (await request_large_response(kind, await connect(server.port))).reader.readexactly(1)
        assert server.pool.public_budget.total <= 96 * MB
    await eventually(lambda: 0 < server.pool.public_budget.total <= 64 * MB)
    assert close_reasons(server).keys() == {"buffer_limit"}
    assert (await (await connect(server.port, head("GET /large"))).read_response()).body == LARGE


async def test_at_the_connection_limit_the_longest_idle_connection_is_evicted(listen, connect):
    server = await listen(app, connections=3)
    socket = await (await connect(server.port)).upgrade()
    oldest, newer = await connect(server.port), await connect(server.port)
    assert (await (await connect(server.port, head("GET /"))).read_response()).status == 200
    assert "limit of 3 connections" in (await oldest.read_response()).json["detail"]
    newer.send(head("GET /"))
    socket.send(frame(b"hi"))
    assert ((await newer.read_response()).status, await socket.frame()) == (200, (TEXT, b"hi"))
    assert close_reasons(server) == {"connection_limit": 1}


async def test_when_every_connection_is_busy_a_new_one_is_rejected(listen, connect):
    server = await listen(app, connections=1)
    await (await connect(server.port)).upgrade()
    response = await (await connect(server.port)).read_response()
    assert (response.status, response.headers["retry-after"]) == (503, "2")


async def test_a_message_may_come_in_fragments_with_pings_between(listen, connect):
    socket = await (await connect((await listen(app, message_bytes=100_000)).port)).upgrade()
    text = "é".encode() * 50_000
    socket.send(frame(text[:3], is_final=False) + frame(b"there?", PING) + frame(text[3:], CONTINUATION))
    assert [await socket.frame() for _ in range(2)] == [(10, b"there?"), (TEXT, text)]


BAD_MESSAGES = {
    "announced as 60 MiB": (frame_head(60 * MB), 1009, "over 1,048,576 bytes (BAROGRAPH_MAX_BODY_BYTES)"),
    "too large in all": (frame(bytes(MB), is_final=False) + frame(b"a", CONTINUATION), 1009, "1,048,576"),
    "not UTF-8": (frame(b"\xff"), 1007, "UTF-8"),
    "not masked": (b"\x81\x01a", 1002, "mask"),
    "endless pings": (frame(b"", PING) * 10 * MAX_EXTRA_FRAMES, 1008, "2,000 pings"),
}


@pytest.mark.parametrize("name", BAD_MESSAGES)
async def test_a_bad_message_closes_its_socket_with_the_reason(name, listen, connect):
    data, code, cause = BAD_MESSAGES[name]
    server = await listen(app)
    socket = await (await connect(server.port)).upgrade()
    socket.send(data)
    close_frame = await socket.read_close_frame()
    assert (close_frame[0], cause in close_frame[1]) == (code, True), close_frame
    assert (server.pool.public_budget.total, sum(server.pool.closed.values())) == (0, 1)


@pytest.mark.parametrize(
    ("start", "piece"),
    [(frame_head(MB), b"a"), (frame(b"a", is_final=False), frame(b"", PING))],
    ids=["one frame", "pings between fragments"],
)
async def test_trickling_does_not_extend_the_deadline_for_a_message(start, piece, listen, connect):
    server = await listen(app, body_seconds=0.2)
    socket = await (await connect(server.port)).upgrade()
    socket.send(start)
    code, reason = await while_trickling(socket, piece, socket.read_close_frame())
    assert (code, "within 0.2 seconds (BAROGRAPH_BODY_TIMEOUT)" in reason) == (1008, True)
    assert close_reasons(server) == {"message_timeout": 1}


async def test_unfinished_messages_share_the_budget_with_bodies(listen, connect):
    server = await listen(app, buffer_bytes=2 * MB)
    socket = await (await connect(server.port)).upgrade()
    socket.send(frame_head(MB) + bytes(MB - 1))
    await eventually(lambda: server.pool.public_budget.total >= MB - 1)
    await asyncio.sleep(1)
    await connect(server.port, post_head("/", 2 * MB) + bytes(3 * MB // 2))
    code, reason = await socket.read_close_frame()
    assert (code, "BAROGRAPH_CLIENT_BUFFER_BYTES" in reason) == (1013, True)
