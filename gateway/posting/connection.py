"""One HTTP/1.1 connection, with llhttp reading its replies."""

import asyncio
import zlib
from typing import NamedTuple, cast

import httptools

_NEEDED_HEADERS = frozenset({b"content-type", b"content-encoding", b"content-length", b"transfer-encoding"})


class PostError(Exception):
    """The request cannot be sent, or the response cannot be read."""


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes


class Connection(asyncio.Protocol):
    """One HTTP/1.1 connection, which carries one request at a time. The parser calls the `on_` methods."""

    transport: asyncio.Transport

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parser = httptools.HttpResponseParser(self)
        self._response: asyncio.Future[Reply] | None = None
        self._received = 0
        self._status = 0
        self._headers: dict[bytes, bytes] = {}
        self._chunks: list[bytes] = []

    def ask(self, request: bytes) -> asyncio.Future[Reply]:
        if self.transport.is_closing():
            raise PostError("it closed the connection")
        self._response, self._received = asyncio.get_running_loop().create_future(), 0
        self.transport.write(request)
        return self._response

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > self._limit:
            self._fail(f"its response is larger than the limit of {self._limit:,} bytes")
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fail(f"its response is not HTTP: {error}")

    def connection_lost(self, exc: Exception | None) -> None:
        framed = b"content-length" in self._headers or b"transfer-encoding" in self._headers
        if self._status >= 200 and not framed and exc is None:
            self._finish()
        self._fail("it closed the connection before its response was complete")

    def on_message_begin(self) -> None:
        if self._response is None:
            self.transport.abort()

    def on_header(self, name: bytes, value: bytes) -> None:
        if (name := name.lower()) in _NEEDED_HEADERS:
            self._headers[name] = value.strip().lower()

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        # A 1xx response is informational, and the final response follows it.
        if self._status >= 200:
            self._finish()
            if not self._parser.should_keep_alive():
                self.transport.abort()
        self._status, self._headers, self._chunks = 0, {}, []

    def _finish(self) -> None:
        body = b"".join(self._chunks)
        if self._headers.get(b"content-encoding") == b"gzip":
            try:
                body = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(body, self._limit + 1)
            except zlib.error as error:
                self._fail(f"its response is not gzip: {error}")
            if len(body) > self._limit:
                self._fail(f"its response is larger than the limit of {self._limit:,} bytes")
        response, self._response = self._response, None
        if response and not response.done():
            content_type = self._headers.get(b"content-type", b"").partition(b";")[0].rstrip()
            response.set_result(Reply(self._status, content_type.decode("latin-1"), body))

    def _fail(self, reason: str) -> None:
        response, self._response = self._response, None
        if response and not response.done():
            response.set_exception(PostError(reason))
        self.transport.abort()
