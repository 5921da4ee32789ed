"""Tests that Barograph's HTTP/1.1 server handles what real clients, small devices and proxies send, and
rejects malformed requests.
"""

import asyncio
import random
import socket

import aiohttp
import pytest

from barograph.serving.http import responses
from barograph.serving.http.limits import MAX_PIPELINED
from barograph.serving.http.listener import listening
from benchmarks.support.raw_requests import HTTP2_PREFACE, UPGRADE, frame, head, post_head
from core.errors import BadInputError
from core.http.asgi import read_body, respond
from tests.connections.clients import LARGE, app
from tests.support.asgi_server import LIMITS
from tests.support.fixtures import eventually

CHUNKED = head("POST /", {"transfer-encoding": "chunked"})
REQUESTS_AND_BODIES = [
    (head("GET /caf%C3%A9?a=1"), "/café".encode()),
    (post_head("/", 5) + b"hello", b"hello"),
    (CHUNKED + b"2;name=value\r\nab\r\n1\r\nc\r\n0\r\ntrailer: 1\r\n\r\n", b"abc"),
    (CHUNKED + b"2 \r\nab\r\n1\t;name\r\nc\r\n0 \r\n\r\n", b"abc"),
    (post_head("/", 70_000) + LARGE[:70_000], LARGE[:70_000]),
    (head("GET http://example.com/absolute"), b"/absolute"),
]


@pytest.fixture
async def port(listen):
    return (await listen(app)).port


@pytest.mark.parametrize("seed", range(10))
async def test_pipelined_requests_get_responses_in_order_wherever_their_bytes_are_split(
    seed, listen, connect
):
    server, rng = await listen(app), random.Random(seed)
    client, exchanges = await connect(server.port), rng.choices(REQUESTS_AND_BODIES, k=12)
    data = b"".join(request for request, _ in exchanges)

    async def read_bodies():
        return [(await client.read_response()).body for _ in exchanges]

    reading_bodies = asyncio.create_task(read_bodies())
    while data:
        size = rng.choice([1, 2, 7, 40, 300, 30_000])
        client.send(data[:size])
        data = data[size:]
        await asyncio.sleep(0.001)
    assert await reading_bodies == [body for _, body in exchanges]
    assert (server.pool.public_budget.total, sum(server.pool.closed.values())) == (0, 0)


async def test_past_the_pipelining_limit_the_last_response_closes_the_connection(port, connect):
    client = await connect(port, head("GET /") * 100)
    pipelined_responses = [await client.read_response() for _ in range(MAX_PIPELINED)]
    assert [response.headers.get("connection") for response in pipelined_responses[-2:]] == [None, "close"]
    assert await client.read_to_end() == b""


async def test_a_request_pipelined_behind_a_large_response_is_served_after_it(port, connect):
    client = await connect(port, head("GET /large") + head("GET /next"))
    assert [(await client.read_response()).body for _ in range(2)] == [LARGE, b"/next"]


async def test_a_large_response_is_sent_in_full_before_its_connection_closes(port, connect):
    client = await connect(port, head("GET /large", {"connection": "close"}))
    assert (await client.read_to_end()).endswith(b"\r\n\r\n" + LARGE)


async def test_a_stream_is_chunked_and_for_http_1_0_ends_with_the_connection(port, connect):
    expected = b"one" + LARGE[:20_000]
    async with aiohttp.ClientSession() as http, http.get(f"http://127.0.0.1:{port}/stream") as reply:
        assert (reply.headers["transfer-encoding"], await reply.read()) == ("chunked", expected)
    old = await connect(port, b"GET /stream HTTP/1.0\r\n\r\n")
    assert (await old.read_to_end()).partition(b"\r\n\r\n")[2] == expected


async def test_head_gets_the_length_and_no_body(port, connect):
    client = await connect(port, head("HEAD /large") + head("GET /next"))
    assert (await client.read_response(has_body=False)).headers["content-length"] == str(len(LARGE))
    assert (await client.read_response()).body == b"/next"


async def test_100_continue_is_sent_only_if_the_app_reads_the_body(port, connect):
    expecting = {"expect": "100-continue"}
    client = await connect(port, post_head("/", 2, expecting))
    assert (await client.read_response()).status == 100
    client.send(b"hi")
    assert (await client.read_response()).body == b"hi"
    client.send(post_head("/unread", 2, expecting))
    assert (await client.read_response()).status == 401


async def test_a_client_that_sends_its_whole_body_before_reading_receives_an_early_rejection(port):
    def upload():
        with socket.create_connection(("127.0.0.1", port), timeout=30) as plain:
            plain.sendall(post_head("/unread", len(LARGE)) + LARGE)
            return plain.recv(100)

    assert (await asyncio.to_thread(upload)).startswith(b"HTTP/1.1 401")


async def test_an_offer_of_h2c_is_ignored_and_its_body_is_read(port, connect):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    client = await connect(port, post_head("/", 5, offer) + b"hello")
    assert (await client.read_response()).body == b"hello"


async def test_a_client_that_begins_with_http_2_is_told_to_use_http_1_1(port, connect):
    assert await (await connect(port, HTTP2_PREFACE)).read_to_end() == responses.HTTP2_REJECTION


@pytest.mark.parametrize(
    "sent",
    [
        b"GET /weather HTTP/1.1\nHost: x\n\n",
        b"GET /weather| HTTP/1.0|\n|\n",
        b"GET /weather HTTP/1.1\r|\nHost: x\n\r\n",
        b"\nGET /weather HTTP/1.1\n\n",
        b"\r|\n|\r\nGET /weather HTTP/1.1|\n\n",
        b"POST / HTTP/1.1\nContent-Length: 8\n\n|/weather",
    ],
)
async def test_a_small_device_may_end_lines_with_a_line_feed_alone(sent, port, connect):
    client = await connect(port)
    for piece in sent.split(b"|"):
        client.send(piece)
        await asyncio.sleep(0.01)
    assert (await client.read_response()).body == b"/weather"


async def test_a_later_request_may_end_lines_with_a_line_feed_alone(port, connect):
    client = await connect(port, head("GET /"))
    await client.read_response()
    client.send(b"GET /weather HTTP/1.1\nHost: x\n\n")
    assert (await client.read_response()).body == b"/weather"


async def test_raw_bytes_are_escaped_in_a_url_and_nowhere_else_wherever_they_are_split(listen, connect):
    seen = []

    async def record_request(scope, receive, send):
        body = await read_body(scope, receive, 100)
        seen.append((scope["path"], scope["query_string"], dict(scope["headers"])[b"name"], body))
        await respond(send, 200, b"")

    name, body = "Météo".encode(), "\nGET /é HTTP/1.1\n".encode()
    request = b"\r\nPOST /%b?a=%b&b=\xe9%%20+ HTTP/1.1\r\nname: %b\r\n" % (name, name, name)
    request += b"content-length: %d\r\n\r\n%b" % (len(body), body)
    client = await connect((await listen(record_request)).port)
    for position in range(len(request)):
        client.send(request[:position])
        await asyncio.sleep(0.002)
        client.send(request[position:])
        assert (await client.read_response()).status == 200
    assert seen == [("/Météo", b"a=M%C3%A9t%C3%A9o&b=%E9%20+", name, body)] * len(request)


async def test_an_http_1_0_client_is_never_sent_100_continue(port, connect):
    client = await connect(port, b"POST / HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    await asyncio.sleep(0.05)
    client.send(b"hi")
    assert (await client.read_response()).status == 200


async def test_a_complete_request_is_processed_even_if_its_client_has_disconnected(listen, connect):
    bodies, server = [], None

    async def slow_app(scope, receive, send):
        await eventually(lambda: not server.pool.connections)
        bodies.append(await read_body(scope, receive, 10))

    server = await listen(slow_app)
    (await connect(server.port, post_head("/", 5) + b"hello")).writer.close()
    assert await eventually(lambda: bodies) == [b"hello"]


BAD_REQUESTS = {
    "not http": (b"\x16\x03\x01\x02\x00", 400, "not a valid HTTP/1.1 request"),
    "two lengths": (post_head("/", 1, {"Content-Length": 2}) + b"ab", 400, "Duplicate Content-Length"),
    "one length twice": (post_head("/", 1, {"Content-Length": 1}) + b"a", 400, "Duplicate Content-Length"),
    "space within a chunk size": (CHUNKED + b"0 2\r\nab\r\n0\r\n\r\n", 400, "chunk size"),
    "length and chunks": (post_head("/", 1, {"transfer-encoding": "chunked"}), 400, "Content-Length"),
    "space before a colon": (head("POST /", {"transfer-encoding ": "chunked"}), 400, "header"),
    "bad chunk size": (CHUNKED + b"zz\r\n", 400, "chunk size"),
    "line feed in a chunk's line": (CHUNKED + b"2;\nab\r\n0\r\n\r\n", 400, "not a valid"),
    "no line end after a chunk": (CHUNKED + b"2\r\nab0\r\n\r\n", 400, "not a valid"),
    "tunnel": (head("CONNECT example.com:443"), 400, "not a valid|cannot switch"),
    "long URL": (head(f"GET /{'a' * 2**16}"), 414, "65,536 bytes. Send long input by POST"),
    "endless header": (b"GET / HTTP/1.1\r\na: " + b"a" * 2**18, 431, "131,072 bytes. Send fewer"),
    "endless trailer": (CHUNKED + b"0\r\na: " + b"a" * 2**18, 431, "131,072 bytes"),
    "many headers": (head("GET /", {f"h{n}": 1 for n in range(100)}), 431, "at most 100 headers"),
    "old WebSocket": (head("GET /", UPGRADE | {"sec-websocket-version": 8}), 400, "Version: 13"),
    "frame before the handshake": (head("GET /", UPGRADE) + frame(b"a"), 400, "wait for its answer"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
async def test_a_bad_request_is_rejected_with_the_reason_and_no_later_request_is_read(name, port, connect):
    request, status, causes = BAD_REQUESTS[name]
    client = await connect(
        port, request + (b"" if name.startswith(("endless", "old")) else head("GET /smuggled"))
    )
    response = await client.read_response()
    assert response.status == status
    assert any(cause in response.json["detail"] for cause in causes.split("|")), response
    assert await client.read_to_end() == b""


async def test_corrupted_requests_log_no_error_and_leak_no_connection_or_buffer(listen, connect, caplog):
    server, rng = await listen(app), random.Random(1)
    samples = [request[:400] for request, _ in REQUESTS_AND_BODIES] + [head("GET /", UPGRADE)]
    for _ in range(400):
        data = bytearray(b"".join(rng.choices(samples, k=2)))
        for _ in range(rng.randint(1, 3)):
            position = rng.randrange(len(data))
            data[position : position + rng.randint(0, 4)] = rng.choice(
                [b"", b"\r\n", b"\n", rng.randbytes(2)]
            )
        client = await connect(server.port, data)
        client.writer.write_eof()
        await client.read_to_end()
        client.disconnect()
    await eventually(lambda: not (server.pool.connections or server.pool.tasks))
    assert (server.pool.public_budget.total, caplog.records) == (0, [])
    assert server.pool.closed["invalid"] > 100


async def test_a_line_break_in_a_response_header_is_a_500(listen, connect):
    async def header_injecting_app(scope, receive, send):
        await respond(send, 200, b"", headers=[(b"location", b"/\r\nset-cookie: a=1")])

    response = await (await connect((await listen(header_injecting_app)).port, head("GET /"))).read_response()
    assert (response.status, "set-cookie" in response.headers) == (500, False)


async def test_a_port_that_was_taken_during_start_up_is_a_clear_error(port):
    with pytest.raises(
        BadInputError, match=f"cannot listen on 127.0.0.1 port {port}: Address already in use"
    ):
        await listening(app, "127.0.0.1", port, LIMITS).__aenter__()


async def test_draining_closes_idle_connections_and_completes_requests_in_flight(listen, connect):
    server = await listen(app)
    busy, idle = (
        await connect(server.port, post_head("/", 2) + b"h"),
        await connect(server.port, head("GET /")),
    )
    await idle.read_response()
    draining = asyncio.create_task(server.drain())
    assert await idle.read_to_end() == b""
    assert not draining.done()
    busy.send(b"i")
    response = await busy.read_response()
    assert (response.body, response.headers["connection"]) == (b"hi", "close")
    await asyncio.wait_for(draining, 30)
