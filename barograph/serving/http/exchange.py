"""One HTTP request and its response, as an ASGI app sees them."""

import asyncio
import logging
from typing import TYPE_CHECKING

from barograph.serving.http import responses
from barograph.serving.http.pool import READ_BYTES
from core.asgi import Headers, Message, Scope
from core.graphql_http import OverLimitError, RefusedRequestError

if TYPE_CHECKING:
    from barograph.serving.http.requests import HttpConnection

# How far the server reads ahead of an app that is taking the body.
READ_AHEAD_BYTES = 16 * READ_BYTES
_WITHOUT_BODY = (204, 304)

logger = logging.getLogger(__name__)


class Exchange:
    # Defaults on the class, since most requests change few of them.
    body: bytes | bytearray = b""
    """What has arrived and the app has not taken yet."""
    size = 0
    """The bytes of the request so far, which the app is assumed to hold until it answers."""
    is_complete = False
    """The whole request has arrived."""
    is_wanted = False
    """The app has asked for the body."""
    expects_continue = False
    has_started = False
    is_answered = False
    is_disconnected = False
    failure: tuple[int, str, Headers] | None = None
    task: asyncio.Task[None]
    _is_delivered = False
    _is_chunked = False
    _has_body = True
    _head = b""
    _changed: asyncio.Event | None = None

    def __init__(self, connection: "HttpConnection", scope: Scope, keep_alive: bool) -> None:
        self.scope = scope
        self.keep_alive = keep_alive
        self._connection = connection

    @property
    def has_room(self) -> bool:
        return len(self.body) < (READ_AHEAD_BYTES if self.is_wanted else READ_BYTES)

    def wake(self) -> None:
        if self._changed:
            self._changed.set()

    def fail(self, status: int, message: str, headers: Headers = ()) -> None:
        """Makes `receive` raise, so that the route words the refusal in its own format."""
        self.failure = (status, message, headers)
        self.body, self.size, self.keep_alive = b"", 0, False
        self.wake()

    async def run(self) -> None:
        connection = self._connection
        try:
            await connection.pool.app(self.scope, self.receive, self.send)
        except Exception:
            logger.exception("a request failed")
        finally:
            connection.pool.tasks.discard(self.task)
            del self.task
            if not (self.is_answered or self.is_disconnected):
                if self._head or not self.has_started:
                    connection.write(responses.refusal(500, "Internal server error."))
                connection.close_after_lingering()

    async def receive(self) -> Message:
        while True:
            if self.failure and not self.has_started:
                is_malformed = self.failure[0] == 400
                raise (RefusedRequestError if is_malformed else OverLimitError)(*self.failure)
            # A whole request is delivered even if its client has left: some stations do not wait.
            if not self._is_delivered and (self.is_complete or self.body):
                body, self.body, self._is_delivered = bytes(self.body), b"", self.is_complete
                if not self.is_complete:
                    self._ask_for_body()
                return {"type": "http.request", "body": body, "more_body": not self.is_complete}
            if self.is_disconnected or self.is_answered:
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
        if self.is_answered or self.has_started == (message["type"] == "http.response.start"):
            raise RuntimeError(f"{message['type']} was sent out of turn.")
        if not self.has_started:
            self._head = self._head_of(message["status"], message.get("headers", ()))
            self.has_started = True
            return
        connection, has_more = self._connection, message.get("more_body", False)
        body = message.get("body", b"") if self._has_body else b""
        before, after, self._head = self._head, b"", b""
        if self._is_chunked:
            if body:
                before, after = b"%b%x\r\n" % (before, len(body)), b"\r\n"
            if not has_more:
                after += b"0\r\n\r\n"
        if len(body) > READ_BYTES:
            # Not copied, so clients that are slow to read the same cached answer share its memory.
            for piece in (before, body, after):
                connection.write(piece)
        else:
            connection.write(before + body + after)
        if not has_more:
            self.is_answered = True
            self.wake()
            connection.finish(self)
            return
        if self.size:  # A stream may last for days, so it must not use up the budget for requests.
            self.size = 0
            connection.update_budget()
        await connection.drain()

    def _ask_for_body(self) -> None:
        if self.expects_continue and not self.has_started:
            self.expects_continue = False
            self._connection.write(responses.CONTINUE)
        self._connection.read_body(self)

    def _head_of(self, status: int, headers: Headers) -> bytes:
        pool, is_old = self._connection.pool, self.scope["http_version"] == "1.0"
        head = responses.head_lines(status, headers)
        if status in _WITHOUT_BODY or self.scope["method"] == "HEAD":
            self._has_body = False
        elif b"\ncontent-length:" not in head and b"\ncontent-length:" not in head.lower():
            if is_old:
                self.keep_alive = False
            else:
                self._is_chunked = True
                head += b"transfer-encoding: chunked\r\n"
        if pool.is_stopping or not self.is_complete:
            self.keep_alive = False
        if not self.keep_alive:
            head += responses.CLOSE
        elif is_old:
            head += b"connection: keep-alive\r\n"
        return b"%b%b\r\n" % (head, pool.date_header)
