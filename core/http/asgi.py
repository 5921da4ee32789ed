"""Types and helpers for plain ASGI apps. The busiest routes use these instead of a web framework."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, MutableMapping
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

import msgspec

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = Iterable[tuple[bytes, bytes]]

PROBLEM_JSON = b"application/problem+json"
PRIORITY_SCOPE_KEY = "barograph.priority"
"""The key in the ASGI scope that `prioritize` sets and that Barograph's HTTP server reads."""


class BodyTooLargeError(Exception):
    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The request body is larger than the limit of {limit:,} bytes. Send less in each request."
        )


class ClientGoneError(Exception):
    """The client disconnected, so no response can be sent."""


def header(scope: Scope, name: bytes) -> str | None:
    """Returns the value of the first header called `name`, which must be given in lower case."""
    headers: Headers = scope["headers"]
    for key, value in headers:
        if key == name:
            return value.decode("latin-1")
    return None


def prioritize(scope: Scope) -> None:
    """Lets this request use the buffer memory that the server reserves for weather stations' readings.

    Call this only after the station's key has been verified.
    """
    scope[PRIORITY_SCOPE_KEY] = True


async def read_body(
    scope: Scope, receive: Receive, limit: int, count: Callable[[int], None] | None = None
) -> bytes:
    """Reads a request body of at most `limit` bytes, and calls `count` with the size of each chunk.

    The server's `receive` raises RejectedRequestError if the body is slow or malformed, or if the memory for
    client buffers is used up.
    """
    declared_length = header(scope, b"content-length")
    if declared_length is not None and declared_length.isdecimal() and int(declared_length) > limit:
        raise BodyTooLargeError(limit)
    chunks: list[bytes] = []
    size = 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientGoneError
        chunk = message.get("body", b"")
        if count:
            count(len(chunk))
        size += len(chunk)
        if size > limit:
            raise BodyTooLargeError(limit)
        chunks.append(chunk)
        if not message.get("more_body"):
            return b"".join(chunks)


async def until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


@asynccontextmanager
async def cancelled_on_disconnect(receive: Receive) -> AsyncIterator[None]:
    """Cancels the block and raises ClientGoneError if the client disconnects.

    Read the request body before entering the block, because this discards what `receive` returns.
    """
    watcher: asyncio.Handle | asyncio.Task[None]

    async def watch() -> None:
        # Any error here concerns a request body that the route chose not to read, so it is ignored.
        with suppress(Exception):
            await until_disconnect(receive)
            timeout.reschedule(0)

    def start_watching() -> None:
        nonlocal watcher
        watcher = asyncio.create_task(watch())

    try:
        async with asyncio.timeout(None) as timeout:
            # A block that never awaits, such as a cached read, ends before the watcher task is created.
            watcher = asyncio.get_running_loop().call_soon(start_watching)
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if timeout.expired():
            raise ClientGoneError from None
        raise


async def respond(
    send: Send, status: int, body: bytes, content_type: bytes = b"application/json", headers: Headers = ()
) -> None:
    all_headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body)), *headers]
    await send({"type": "http.response.start", "status": status, "headers": all_headers})
    await send({"type": "http.response.body", "body": body})


async def respond_problem(
    send: Send, status: int, detail: str, headers: Headers = (), **members: object
) -> None:
    await respond(send, status, problem_body(status, detail, **members), PROBLEM_JSON, headers)


def problem_body(status: int, detail: str, **members: object) -> bytes:
    """Encodes an RFC 9457 problem details object. `members` become its extension members."""
    return msgspec.json.encode(
        {"title": HTTPStatus(status).phrase, "status": status, "detail": detail, **members}
    )
