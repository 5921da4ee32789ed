"""A minimal HTTP/1.1 client for subgraph fetches, with keep-alive connections and llhttp as its parser.

It exists because aiohttp's client took half of the gateway's time for a small query, and a fetch needs none
of aiohttp's redirects, cookies, proxies or streaming.
"""

import asyncio
import re
import ssl
import time
import zlib
from base64 import b64encode
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, cast

import httptools
from yarl import URL

IDLE_SECONDS = 15
"""A connection that has been idle for longer is not reused, as the network may have dropped it."""
_VALID_HEADER_LINE = re.compile(r"[\w!#$%&'*+.^`|~-]+: [^\0\r\n]*", re.ASCII)
_NEEDED_HEADERS = frozenset({b"content-type", b"content-encoding", b"content-length", b"transfer-encoding"})


class HttpError(Exception):
    """The request cannot be sent, or the response cannot be read.

    In the messages, "it" is the server or its URL.
    """


class HttpResponse(NamedTuple):
    status: int
    content_type: str
    body: bytes


class Connection(asyncio.Protocol):
    """One HTTP/1.1 connection, which carries one request at a time. The parser calls the `on_` methods."""

    transport: asyncio.Transport

    def __init__(self, max_response_bytes: int) -> None:
        self._max_response_bytes = max_response_bytes
        self._parser = httptools.HttpResponseParser(self)
        self._response: asyncio.Future[HttpResponse] | None = None
        self._received_bytes = 0
        self._status = 0
        self._headers: dict[bytes, bytes] = {}
        self._chunks: list[bytes] = []

    def send(self, request: bytes) -> asyncio.Future[HttpResponse]:
        if self.transport.is_closing():
            raise HttpError("it closed the connection")
        self._response, self._received_bytes = asyncio.get_running_loop().create_future(), 0
        self.transport.write(request)
        return self._response

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received_bytes += len(data)
        if self._received_bytes > self._max_response_bytes:
            self._fail(f"its response is larger than the limit of {self._max_response_bytes:,} bytes")
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fail(f"its response is not HTTP: {error}")

    def connection_lost(self, exc: Exception | None) -> None:
        # A response with neither of these headers ends when the connection closes.
        has_explicit_length = b"content-length" in self._headers or b"transfer-encoding" in self._headers
        if self._status >= 200 and not has_explicit_length and exc is None:
            self._finish()
        self._fail("it closed the connection before its response was complete")

    def on_message_begin(self) -> None:
        if self._response is None:  # No request is waiting for this response.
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
                # Adding 16 to the window size selects the gzip format.
                body = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(body, self._max_response_bytes + 1)
            except zlib.error as error:
                self._fail(f"its response is not gzip: {error}")
            if len(body) > self._max_response_bytes:
                self._fail(f"its response is larger than the limit of {self._max_response_bytes:,} bytes")
        response, self._response = self._response, None
        if response and not response.done():
            content_type = self._headers.get(b"content-type", b"").partition(b";")[0].rstrip()
            response.set_result(HttpResponse(self._status, content_type.decode("latin-1"), body))

    def _fail(self, reason: str) -> None:
        response, self._response = self._response, None
        if response and not response.done():
            response.set_exception(HttpError(reason))
        self.transport.abort()


class HttpClient:
    """Sends POST requests to one URL, over a pool of keep-alive connections."""

    def __init__(self, url: str, max_response_bytes: int) -> None:
        self._raw_url = url
        self._max_response_bytes = max_response_bytes
        # Each idle connection with the time at which it became idle, oldest first.
        self._idle: deque[tuple[float, Connection]] = deque()
        self._closed = False

    async def post(self, headers: Mapping[str, str], body: bytes) -> HttpResponse:
        """Sends one request without retrying. Header names must be lower case. Raises
        HttpError or OSError.
        """
        lines = [f"{name}: {value}" for name, value in {**self._default_headers, **headers}.items()]
        if not all(map(_VALID_HEADER_LINE.fullmatch, lines)):
            raise HttpError("a header to send has a bad name, or a line break")
        head = "\r\n".join((f"POST {self._url.raw_path_qs} HTTP/1.1", *lines, f"content-length: {len(body)}"))
        connection = self._take_idle_connection() or await self._connect()
        try:
            response = await connection.send(b"%b\r\n\r\n%b" % (head.encode(), body))
        except BaseException:
            # The connection is closed so that a late response is not mistaken for that of the next request.
            connection.transport.abort()
            raise
        self._idle.append((time.monotonic(), connection))
        if self._closed:
            self.close()
        return response

    def close(self) -> None:
        self._closed = True
        while self._idle:
            _, connection = self._idle.pop()
            connection.transport.abort()

    @cached_property
    def _url(self) -> URL:
        try:
            url = URL(self._raw_url)
        except ValueError as error:
            raise HttpError(f"it is not a URL: {error}") from None
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise HttpError("it is not an http:// or https:// URL")
        return url

    @cached_property
    def _default_headers(self) -> dict[str, str]:
        url = self._url
        headers = {
            "host": str(url.host_port_subcomponent),
            "user-agent": "barograph",
            "accept-encoding": "gzip",
        }
        if url.user or url.password:
            user_and_password = f"{url.user or ''}:{url.password or ''}"
            headers["authorization"] = f"Basic {b64encode(user_and_password.encode()).decode()}"
        return headers

    @cached_property
    def _tls(self) -> ssl.SSLContext | None:
        return ssl.create_default_context() if self._url.scheme == "https" else None

    def _take_idle_connection(self) -> Connection | None:
        too_old = time.monotonic() - IDLE_SECONDS
        while self._idle:
            idle_since, connection = self._idle[0]
            if idle_since >= too_old:
                break
            self._idle.popleft()
            connection.transport.abort()
        while self._idle:
            _, connection = self._idle.pop()
            if not connection.transport.is_closing():
                return connection
        return None

    async def _connect(self) -> Connection:
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: Connection(self._max_response_bytes),
            str(self._url.raw_host),
            self._url.port or 0,
            ssl=self._tls,
        )
        return connection
