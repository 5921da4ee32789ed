"""The client for a subgraph in another process: HTTP POST for fetches, server-sent events for streams."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable

import aiohttp
import msgspec
from aiohttp.http import HttpProcessingError

from core import clock, work
from core.http.graphql import ADDRESS_HEADER, ELAPSED_HEADER
from core.http.responses import read_at_most
from core.http.sse import HEARTBEAT_SECONDS
from core.observability import request_ids
from core.security.identity import Identity
from gateway.subgraphs.http_client import HttpClient, HttpError, HttpResponse
from gateway.subgraphs.protocol import Caller, Json, SubgraphUnavailableError

_GRAPHQL_RESPONSE = "application/graphql-response+json"
_ACCEPT_RESPONSE = f"{_GRAPHQL_RESPONSE}, application/json;q=0.9"
_EVENT_STREAM = "text/event-stream"


class _InvalidResponseError(Exception):
    """The server's response is not a valid GraphQL response."""


_FETCH_ERRORS = (
    _InvalidResponseError,
    HttpError,
    aiohttp.ClientError,
    HttpProcessingError,
    OSError,
    TimeoutError,
)


class RemoteSubgraph:
    """`timeout` limits a fetch and the start of a stream, and `stream_idle_timeout` the gaps in a stream.

    Both are in seconds. `token` returns the bearer token that passes a caller's identity to the subgraph.
    """

    def __init__(
        self,
        url: str,
        token: Callable[[Identity | None], str] | None = None,
        *,
        timeout: float = 10.0,
        mutation_timeout: float | None = None,
        stream_idle_timeout: float = 4 * HEARTBEAT_SECONDS,
        max_response_bytes: int = 32 * 1024 * 1024,
    ) -> None:
        self._url = url
        self._token = token
        self._timeout = timeout
        self._mutation_timeout = mutation_timeout or timeout
        self._http = HttpClient(url, max_response_bytes)
        self._stream_timeout = aiohttp.ClientTimeout(total=None, sock_read=stream_idle_timeout)
        self._max_response_bytes = max_response_bytes
        self._session: aiohttp.ClientSession | None = None

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        try:
            async with asyncio.timeout(self._mutation_timeout if mutation else self._timeout):
                http_response = await self._http.post(
                    self._headers(caller, _ACCEPT_RESPONSE), _request_body(query, variables)
                )
            return _graphql_response(http_response)
        except _FETCH_ERRORS as error:
            raise self._unavailable(error) from error

    async def subscribe(
        self, query: str, variables: Json, caller: Caller, on_subscribed: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        """Yields each response. `on_subscribed` is called once the subgraph has accepted the subscription."""
        try:
            async with asyncio.timeout(self._timeout):
                http_response = await self._open_stream(
                    self._headers(caller, _EVENT_STREAM), _request_body(query, variables)
                )
            async with http_response:
                if http_response.status != 200 or http_response.content_type != _EVENT_STREAM:
                    yield _graphql_response(await _read_body(http_response, self._max_response_bytes))
                    return
                on_subscribed()
                while True:
                    name, data = await _read_event(http_response.content, self._max_response_bytes)
                    if name == b"complete":
                        return
                    if name == b"next":
                        yield _decode_response(data)
        except _FETCH_ERRORS as error:
            raise self._unavailable(error) from error

    async def close(self) -> None:
        self._http.close()
        if self._session is not None:
            await self._session.close()

    def _headers(self, caller: Caller, accept: str) -> dict[str, str]:
        headers = {name.lower(): value for name, value in caller.headers.items()}
        headers["accept"] = accept
        headers["content-type"] = "application/json"
        if id := request_ids.current():
            headers[request_ids.HEADER] = id
        if self._token is not None:
            headers["authorization"] = f"Bearer {self._token(caller.identity)}"
            headers[ADDRESS_HEADER] = caller.address
            if budget := work.current():
                headers[ELAPSED_HEADER] = str(max(0, clock.now() - budget.started_at))
        return headers

    def _open_stream(self, headers: dict[str, str], body: bytes) -> Awaitable[aiohttp.ClientResponse]:
        if self._session is None:
            # Each subscription holds a connection, so the pool has no limit. Cookies are ignored, because a
            # cookie set on one client's stream must not be sent with another client's.
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
        return self._session.post(
            self._url, data=body, headers=headers, timeout=self._stream_timeout, allow_redirects=False
        )

    def _unavailable(self, error: Exception) -> SubgraphUnavailableError:
        reason = "it did not respond in time" if isinstance(error, TimeoutError) else error
        return SubgraphUnavailableError(f"{self._url}: {reason}")


def _request_body(query: str, variables: Json) -> bytes:
    return msgspec.json.encode({"query": query, "variables": variables})


def _graphql_response(http_response: HttpResponse) -> Json:
    # An error status with any other content type may come from a proxy and not from the subgraph.
    if http_response.status != 200 and http_response.content_type != _GRAPHQL_RESPONSE:
        raise _InvalidResponseError(f"it responded with HTTP {http_response.status}")
    return _decode_response(http_response.body)


async def _read_body(http_response: aiohttp.ClientResponse, limit: int) -> HttpResponse:
    if (body := await read_at_most(http_response, limit)) is None:
        raise _InvalidResponseError(f"its response is larger than the limit of {limit:,} bytes")
    return HttpResponse(http_response.status, http_response.content_type, body)


async def _read_event(stream: aiohttp.StreamReader, limit: int) -> tuple[bytes, bytearray]:
    """Returns the name and data of the next server-sent event. Both are empty for a heartbeat."""
    name = b""
    data = bytearray()
    while line := await stream.readline(max_line_length=limit):
        if line in (b"\n", b"\r\n"):
            return name, data
        field, _, value = line.partition(b":")
        if field == b"event":
            name = value.strip()
        elif field == b"data":
            data += value
            if len(data) > limit:
                raise _InvalidResponseError(f"its event is larger than the limit of {limit:,} bytes")
    raise _InvalidResponseError("its stream ended before the subscription was complete")


def _decode_response(body: bytes | bytearray) -> Json:
    try:
        response = msgspec.json.decode(body, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _InvalidResponseError(f"its response is not a JSON object: {error}") from None
    data, errors = response.get("data"), response.get("errors")
    if (
        not isinstance(data, dict | None)
        or not isinstance(errors, list | None)
        or (data is None and not errors)
    ):
        raise _InvalidResponseError("its response is not made of `data` and `errors`")
    return response
