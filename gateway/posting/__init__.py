"""POSTs to one URL over kept HTTP/1.1 connections.

aiohttp's client took half of the gateway's time for a small query, and a fetch needs little of what it does:
no redirects, cookies, proxies or streaming.
"""

import asyncio
import re
import ssl
import time
from base64 import b64encode
from collections import deque
from collections.abc import Mapping
from functools import cached_property

from yarl import URL

from gateway.posting.connection import Connection, PostError, Reply

__all__ = ["PostError", "Poster", "Reply"]

IDLE_SECONDS = 15
"""A connection that has been idle for longer is not reused, because the network may have silently dropped it.
"""
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [^\0\r\n]*", re.ASCII)


class Poster:
    """Sends POST requests to one URL, over a pool of keep-alive connections."""

    def __init__(self, url: str, max_response_bytes: int) -> None:
        self._raw_url = url
        self._limit = max_response_bytes
        self._idle: deque[tuple[float, Connection]] = deque()
        self._closed = False

    async def post(self, headers: Mapping[str, str], body: bytes) -> Reply:
        """Sends one request, and never retries. Header names must be lower case. Raises
        HttpError or OSError.
        """
        lines = [f"{name}: {value}" for name, value in {**self._default_headers, **headers}.items()]
        if not all(map(_HEADER.fullmatch, lines)):
            raise PostError("a header to send has a bad name, or a line break")
        head = "\r\n".join((f"POST {self._url.raw_path_qs} HTTP/1.1", *lines, f"content-length: {len(body)}"))
        connection = self._take_idle_connection() or await self._connect()
        try:
            response = await connection.ask(b"%b\r\n\r\n%b" % (head.encode(), body))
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
            self._idle.pop()[1].transport.abort()

    @cached_property
    def _url(self) -> URL:
        try:
            url = URL(self._raw_url)
        except ValueError as error:
            raise PostError(f"it is not a URL: {error}") from None
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise PostError("it is not an http:// or https:// URL")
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
        while self._idle and self._idle[0][0] < too_old:
            self._idle.popleft()[1].transport.abort()
        while self._idle:
            _, connection = self._idle.pop()
            if not connection.transport.is_closing():
                return connection
        return None

    async def _connect(self) -> Connection:
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: Connection(self._limit), str(self._url.raw_host), self._url.port or 0, ssl=self._tls
        )
        return connection
