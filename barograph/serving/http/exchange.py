"""One HTTP request and its response: the ASGI `receive` and `send` functions that the app is called with.

`HttpConnection` parses the request and fills in the `Exchange`, which frames and writes the response. A
response's head is its status line and headers.
"""

import asyncio
import logging
from typing import TYPE_CHECKING

from barograph.serving.http import responses
from barograph.serving.http.pool import READ_BYTES
from core.http.asgi import Headers, Message, Scope
from core.http.graphql import OverLimitError, RejectedRequestError

if TYPE_CHECKING:
    from barograph.serving.http.http1 import HttpConnection

# How many unread bytes of a request body may be buffered once the app has started to read it. `READ_BYTES` is
# the size of one socket read.
READ_AHEAD_BYTES = 16 * READ_BYTES
_STATUSES_WITHOUT_BODY = (204, 304)

logger = logging.getLogger(__name__)


class Exchange:
    # The defaults are class attributes, which is cheaper because most requests change few of them.
    body: bytes | bytearray = b""
    """The part of the body that has arrived and that the app has not read yet."""
    size = 0
    """How many bytes of this request count against the server's memory budget.

    Bytes that the app has already read still count, because it may keep them until it has responded.
    """
    is_complete = False
    """Whether the whole request has arrived."""
    is_body_requested = False
    """Whether the app has started to read the body."""
    expects_continue = False
    """Whether the client sent `Expect: 100-continue`, and still waits for that response."""
    has_started = False
    """Whether the app has sent the response's status and headers."""
    has_responded = False
    """Whether the app has sent the whole response."""
    is_disconnected = False
    failure: tuple[int, str, Headers] | None = None
    """The status, message and headers of the error with which the server rejected the request, if it did."""
    task: asyncio.Task[None]
    _is_delivered = False
    """Whether the app has received the whole request."""
    _is_chunked = False
    _response_has_body = True
    _head = b""
    """The encoded head. It is held back so that it can be written together with the start of the body."""
    _changed: asyncio.Event | None = None

    def __init__(self, connection: "HttpConnection", scope: Scope, keep_alive: bool) -> None:
        self.scope = scope
        self.keep_alive = keep_alive
        self._connection = connection

    @property
    def has_room(self) -> bool:
        """Whether more of the request body may be buffered."""
        return len(self.body) < (READ_AHEAD_BYTES if self.is_body_requested else READ_BYTES)

    def wake(self) -> None:
        """Wakes the app if it is waiting in `receive`."""
        if self._changed:
            self._changed.set()

    def fail(self, status: int, message: str, headers: Headers = ()) -> None:
        """Makes `receive` raise, so that the route can report the error in its own format."""
        self.failure = (status, message, headers)
        self.body, self.size, self.keep_alive = b"", 0, False
        self.wake()

    async def run(self) -> None:
        """Runs the app. If it leaves the response incomplete, sends a 500 if possible, and closes."""
        connection = self._connection
        try:
            await connection.pool.app(self.scope, self.receive, self.send)
        except Exception:
            logger.exception("a request failed")
        finally:
            connection.pool.tasks.discard(self.task)
            del self.task
            if not (self.has_responded or self.is_disconnected):
                if self._head or not self.has_started:
                    connection.write(responses.error_response(500, "Internal server error."))
                # Lingering discards the client's unread input, which would otherwise reset the connection.
                connection.close_after_lingering()

    async def receive(self) -> Message:
        while True:
            if self.failure and not self.has_started:
                is_malformed = self.failure[0] == 400
                raise (RejectedRequestError if is_malformed else OverLimitError)(*self.failure)
            # A complete request is delivered even if the client has disconnected, because some weather
            # stations do not wait for the response.
            if not self._is_delivered and (self.is_complete or self.body):
                body, self.body, self._is_delivered = bytes(self.body), b"", self.is_complete
                if not self.is_complete:
                    self._ask_for_body()
                return {"type": "http.request", "body": body, "more_body": not self.is_complete}
            if self.is_disconnected or self.has_responded:
                return {"type": "http.disconnect"}
            if not self.is_complete:
                self._ask_for_body()
                if self.failure and not self.has_started:
                    continue
            self._changed = self._changed or asyncio.Event()
            self._changed.clear()
            await self._changed.wait()

    async def send(self, message: Message) -> None:
        if self.is_disconnected:
            return
        if self.has_responded or self.has_started == (message["type"] == "http.response.start"):
            raise RuntimeError(f"{message['type']} was sent out of order.")
        if not self.has_started:
            self._head = self._build_head(message["status"], message.get("headers", ()))
            self.has_started = True
            return
        connection, has_more = self._connection, message.get("more_body", False)
        body = message.get("body", b"") if self._response_has_body else b""
        prefix, suffix, self._head = self._head, b"", b""
        if self._is_chunked:
            if body:
                prefix, suffix = b"%b%x\r\n" % (prefix, len(body)), b"\r\n"
            if not has_more:
                suffix += b"0\r\n\r\n"
        if len(body) > READ_BYTES:
            # A large body is written separately, without copying, so that slow clients reading the same
            # cached response share its memory.
            for piece in (prefix, body, suffix):
                connection.write(piece)
        else:
            connection.write(prefix + body + suffix)
        if not has_more:
            self.has_responded = True
            self.wake()
            connection.finish(self)
            return
        # A stream may last for days, so its request stops counting against the server's memory budget.
        if self.size:
            self.size = 0
            connection.update_budget()
        await connection.drain()

    def _ask_for_body(self) -> None:
        if self.expects_continue and not self.has_started:
            self.expects_continue = False
            self._connection.write(responses.CONTINUE)
        self._connection.read_body(self)

    def _build_head(self, status: int, headers: Headers) -> bytes:
        pool, is_http_1_0 = self._connection.pool, self.scope["http_version"] == "1.0"
        head = responses.head_lines(status, headers)
        if status in _STATUSES_WITHOUT_BODY or self.scope["method"] == "HEAD":
            self._response_has_body = False
        elif b"\ncontent-length:" not in head and b"\ncontent-length:" not in head.lower():
            if is_http_1_0:
                self.keep_alive = False
            else:
                self._is_chunked = True
                head += b"transfer-encoding: chunked\r\n"
        if pool.is_stopping or not self.is_complete:
            self.keep_alive = False
        if not self.keep_alive:
            head += responses.CLOSE
        elif is_http_1_0:
            head += b"connection: keep-alive\r\n"
        return b"%b%b\r\n" % (head, pool.date_header)
