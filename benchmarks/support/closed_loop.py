"""A closed-loop HTTP load generator: each connection sends its next request when the previous response
arrives.

It uses less CPU per request than the server needs for a cached response, so the server is the bottleneck.
"""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

CONNECTIONS = 64
TIMEOUT_SECONDS = 600

LabelledRequest = tuple[str, bytes]
"""A label that identifies the request, such as a location id, and the request's bytes."""
ResponseCheck = Callable[[str, bytes], None]
"""A callback that takes a request's label and its response body, and raises if the response is wrong."""

_LENGTH = re.compile(rb"\r\n[Cc]ontent-[Ll]ength: (\d+)")


def post(path: str, body: bytes, token: str | None = None) -> bytes:
    lines = [f"POST {path} HTTP/1.1", "host: 127.0.0.1", "user-agent: benchmark", "accept: */*"]
    lines += ["content-type: application/json", f"content-length: {len(body)}"]
    lines += [f"authorization: Bearer {token}"] if token else []
    return "\r\n".join([*lines, "", ""]).encode() + body


def complete_body(received: bytes) -> bytes | None:
    """Returns the response body, or None if the response is still incomplete."""
    head, separator, body = received.partition(b"\r\n\r\n")
    if not separator:
        return None
    if length := _LENGTH.search(head):
        return body if len(body) >= int(length[1]) else None
    assert head.startswith(b"HTTP/1.1 204"), received
    return body


async def send_all(port: int, requests: Iterable[bytes], connections: int = CONNECTIONS) -> None:
    """Sends all the requests, and checks only that each response has a 2xx status."""
    await send_and_check(port, (("", request) for request in requests), lambda *_: None, connections)


async def send_and_check(
    port: int, requests: Iterator[LabelledRequest], check: ResponseCheck, connections: int = CONNECTIONS
) -> None:
    """Sends all the requests over `connections` connections, and passes each response to `check`."""
    loop, completions = asyncio.get_running_loop(), []
    with ExitStack() as stack:
        for _ in range(connections):
            transport, client = await loop.create_connection(
                lambda: _Client(requests, check), "127.0.0.1", port
            )
            stack.callback(transport.close)
            completions.append(client.done)
        await asyncio.wait_for(asyncio.gather(*completions), TIMEOUT_SECONDS)


class _Client(asyncio.Protocol):
    def __init__(self, requests: Iterator[LabelledRequest], check: ResponseCheck) -> None:
        self.done: asyncio.Future[None] = asyncio.Future()
        self._requests = requests
        self._check = check
        self._label = ""
        self._received = b""

    def connection_made(self, transport: Any) -> None:
        self._write = transport.write
        self._send_next()

    def data_received(self, data: bytes) -> None:
        received = self._received = self._received + data
        if (body := complete_body(received)) is not None:
            assert received.startswith(b"HTTP/1.1 2"), received
            self._check(self._label, body)
            self._send_next()

    def connection_lost(self, error: Exception | None) -> None:
        """Fails the client. asyncio also calls this with any exception that `data_received` raised."""
        if not self.done.done():
            self.done.set_exception(error or ConnectionError("the server closed a connection"))

    def _send_next(self) -> None:
        self._received = b""
        if labelled_request := next(self._requests, None):
            self._label, request = labelled_request
            self._write(request)
        else:
            self.done.set_result(None)
