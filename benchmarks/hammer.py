"""An HTTP client that costs less than a cached answer, so that the server is the busy one."""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

CONNECTIONS = 64
PATIENCE_SECONDS = 600

Ask = tuple[str, bytes]
"""What is asked about, and the whole request."""
Take = Callable[[str, bytes], None]
"""Is given what was asked about and the answer's body, and raises if that is wrong."""

_LENGTH = re.compile(rb"\r\n[Cc]ontent-[Ll]ength: (\d+)")


def post(path: str, body: bytes, token: str | None = None) -> bytes:
    lines = [f"POST {path} HTTP/1.1", "host: 127.0.0.1", "user-agent: benchmark", "accept: */*"]
    lines += ["content-type: application/json", f"content-length: {len(body)}"]
    lines += [f"authorization: Bearer {token}"] if token else []
    return "\r\n".join([*lines, "", ""]).encode() + body


def whole_answer(received: bytes) -> bytes | None:
    """The answer's body, or None until all of it has come."""
    head, ended, body = received.partition(b"\r\n\r\n")
    if not ended:
        return None
    if length := _LENGTH.search(head):
        return body if len(body) >= int(length[1]) else None
    assert head.startswith(b"HTTP/1.1 204"), received
    return body


async def send_all(port: int, requests: Iterable[bytes], connections: int = CONNECTIONS) -> None:
    """As `hammer`, where a 2xx status is all that an answer has to say."""
    await hammer(port, (("", request) for request in requests), lambda *_: None, connections)


async def hammer(port: int, asks: Iterator[Ask], take: Take, connections: int = CONNECTIONS) -> None:
    """Each connection sends its next request as soon as it has an answer, until none is left."""
    loop, clients = asyncio.get_running_loop(), []
    with ExitStack() as opened:
        for _ in range(connections):
            transport, client = await loop.create_connection(lambda: _Client(asks, take), "127.0.0.1", port)
            opened.callback(transport.close)
            clients.append(client.done)
        await asyncio.wait_for(asyncio.gather(*clients), PATIENCE_SECONDS)


class _Client(asyncio.Protocol):
    def __init__(self, asks: Iterator[Ask], take: Take) -> None:
        self.done: asyncio.Future[None] = asyncio.Future()
        self._asks = asks
        self._take = take
        self._subject = ""
        self._received = b""

    def connection_made(self, transport: Any) -> None:
        self._write = transport.write
        self._ask()

    def data_received(self, data: bytes) -> None:
        received = self._received = self._received + data
        if (body := whole_answer(received)) is not None:
            assert received.startswith(b"HTTP/1.1 2"), received
            self._take(self._subject, body)
            self._ask()

    def connection_lost(self, error: Exception | None) -> None:
        """Also told of what `data_received` raised."""
        if not self.done.done():
            self.done.set_exception(error or ConnectionError("the server closed a connection"))

    def _ask(self) -> None:
        self._received = b""
        if ask := next(self._asks, None):
            self._subject = ask[0]
            self._write(ask[1])
        else:
            self.done.set_result(None)
