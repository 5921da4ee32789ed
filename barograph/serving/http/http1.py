"""An HTTP/1.1 connection: parses requests with httptools, enforces their limits, and runs the ASGI app.

Each request and its response form an `Exchange`. Pipelined requests are queued and run one at a time. The
`on_*` methods are the parser's callbacks, and "head" means the request line together with the headers.

The base class charges buffered bytes to a memory budget that connections share (`_budget` is None while
nothing is charged), and calls `time_out` if the client's next input has not arrived by `deadline`. `pool`
holds the server's connections and limits.
"""

import asyncio
import re
from math import inf
from time import monotonic
from urllib.parse import quote_from_bytes, unquote

import httptools

from barograph.serving.http import responses
from barograph.serving.http.connection import GRACE_SECONDS, Connection
from barograph.serving.http.exchange import Exchange
from barograph.serving.http.limits import (
    MAX_HEAD_BYTES,
    MAX_HEADERS,
    MAX_PIPELINED,
    MAX_URL_BYTES,
    READINGS_BUFFER_BYTES,
    CloseReason,
)
from barograph.serving.http.pool import READ_BYTES, Pool
from barograph.serving.http.websocket import WebSocketConnection
from core.http.asgi import PRIORITY_SCOPE_KEY, Headers, Scope, header

_ASGI = {"version": "3.0", "spec_version": "2.3"}
_EXPECT_AND_TRANSFER_ENCODING = frozenset((b"expect", b"transfer-encoding"))
# Matches input that begins with a line of printable ASCII that ends in CRLF.
_begins_with_strict_line = re.compile(rb"[ -~]+\r\n").match
_ASCII = bytes(range(128))


class _RejectionError(Exception):
    """Raised in a parser callback to stop parsing and reject the request."""

    def __init__(self, reason: CloseReason, status: int, message: str) -> None:
        self.rejection = (reason, status, message)


class HttpConnection(Connection):
    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self._parser: httptools.HttpRequestParser | None = self._new_parser()
        """The parser is None once no further request will be read."""
        self._exchanges: list[Exchange] = []
        """The app is handling the first exchange. The others were pipelined behind it."""
        self._incoming: Exchange | None = None
        """The exchange whose body is still arriving."""
        self._upgrade_scope: Scope | None = None
        self._url = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._has_expect_or_transfer_encoding = False
        self._head_bytes = 0
        """The bytes read so far of an unfinished head, or of the framing between a body's chunks."""
        self._is_in_head = False
        self._awaits_first_request = True
        self._line_tail = b""
        """The last byte received of an unfinished request line."""
        self._may_keep_alive = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._client = (transport.get_extra_info("peername") or ("", 0))[:2]
        self._server = (transport.get_extra_info("sockname") or ("", 0))[:2]
        self.set_deadline(GRACE_SECONDS if self.pool.is_stopping else self.pool.limits.header_seconds)
        super().connection_made(transport)

    def parse(self, data: memoryview) -> None:
        if self._parser is None:
            self.set_reading(False)
            return
        if self._line_tail or not (self._is_in_head or self._incoming or _begins_with_strict_line(data)):
            data = self._with_strict_request_line(bytes(data))
        was_idle = not (self._head_bytes or self._exchanges or self._awaits_first_request)
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._handle_upgrade(bytes(data[upgrade.args[0] :]))
        except httptools.HttpParserError as error:
            self._reject_parse_error(error, data)
        else:
            if self._is_in_head:
                self._head_bytes = self._head_bytes or len(data)
            # All of these are false in the usual case, where one read holds exactly one whole request.
            if self._head_bytes or self._incoming or self._budget or len(self._exchanges) > 1:
                self._limit_unfinished(was_idle)

    def on_url(self, url: bytes) -> None:
        self._is_in_head = True
        self._url += url
        if len(self._url) > MAX_URL_BYTES:
            message = f"The URL is longer than the limit of {MAX_URL_BYTES:,} bytes. Send long input by POST."
            raise _RejectionError(CloseReason.TOO_LARGE, 414, message)

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._incoming:  # This is a trailer after a chunked body, which we ignore.
            return
        name = name.lower()
        if name in _EXPECT_AND_TRANSFER_ENCODING:
            self._has_expect_or_transfer_encoding = True
        self._headers.append((name, value.rstrip(b" \t")))
        if len(self._headers) > MAX_HEADERS:
            raise _RejectionError(CloseReason.TOO_LARGE, 431, f"Send at most {MAX_HEADERS} headers.")

    def on_headers_complete(self) -> None:
        parser = self._parser
        assert parser is not None
        if self._head_bytes > MAX_HEAD_BYTES:
            raise _head_too_large()
        if len(self._exchanges) >= MAX_PIPELINED:
            raise _RejectionError(CloseReason.TOO_LARGE, 429, f"Pipeline at most {MAX_PIPELINED} requests.")
        scope = self._build_scope(parser)
        size, self._head_bytes = self._head_bytes, 0
        self._url, self._headers, self._is_in_head, self._awaits_first_request = b"", [], False, False
        if parser.should_upgrade():
            self._upgrade_scope = scope
            return
        exchange = self._incoming = Exchange(self, scope, self._may_keep_alive and parser.should_keep_alive())
        exchange.size = size
        if self._has_expect_or_transfer_encoding:
            self._has_expect_or_transfer_encoding = False
            if scope["http_version"] == "1.1":  # An HTTP/1.0 client would treat 100 as the final response.
                exchange.expects_continue = (header(scope, b"expect") or "").lower() == "100-continue"
            if header(scope, b"transfer-encoding"):
                # In a chunked body, a bare line feed could smuggle a request past a proxy, so it is rejected.
                # Spaces after a chunk size are allowed, because they are not ambiguous.
                parser.set_dangerous_leniencies(
                    lenient_optional_cr_before_lf=False, lenient_spaces_after_chunk_size=True
                )
        self._exchanges.append(exchange)
        if len(self._exchanges) == 1:
            self.deadline = inf
            exchange.task = self.pool.start(exchange.run())

    def on_body(self, body: bytes) -> None:
        exchange = self._incoming
        assert exchange is not None
        if not exchange.body:
            exchange.body = body
        else:
            if isinstance(exchange.body, bytes):
                exchange.body = bytearray(exchange.body)
            exchange.body += body
        exchange.size += len(body)
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if exchange := self._incoming:
            self._incoming = None
            exchange.is_complete = True
            if exchange.is_body_requested:
                self.deadline = inf
                exchange.wake()

    def read_body(self, exchange: Exchange) -> None:
        """Called when the app wants more of the body.

        The body timeout starts at the first call, so time that a route spends on authentication does not
        count.
        """
        if self.is_closing or exchange.failure:
            return
        self.set_reading(True)
        if not exchange.is_body_requested:
            exchange.is_body_requested = True
            self.set_deadline(self.pool.limits.body_seconds)
            self.update_budget()

    def finish(self, exchange: Exchange) -> None:
        """Moves on to the next request, or closes the connection.

        It is called when the app has responded, and again when the client has read all of a large response.
        """
        exchange.body, exchange.size = b"", 0
        if self.unsent_bytes or self.is_closing:
            return
        del self._exchanges[0]
        pool = self.pool
        if exchange.keep_alive and not pool.is_stopping and (self._parser or self._exchanges):
            if self._exchanges:
                self._exchanges[0].task = pool.start(self._exchanges[0].run())
            else:
                self.set_deadline(
                    pool.limits.header_seconds if self._head_bytes else pool.limits.idle_seconds
                )
        elif self._parser and not (self._incoming or self._exchanges or self._head_bytes):
            self.close()
        else:
            self.close_after_lingering()
        if self._budget:
            self.set_reading(self._has_room())
            self.update_budget()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._exchanges and self._exchanges[0].has_responded:
            # This is deferred because the transport must not be closed from inside its own write callback.
            self.pool.loop.call_soon(self.finish, self._exchanges[0])

    def received_bytes(self) -> int:
        return self._head_bytes + sum(exchange.size for exchange in self._exchanges)

    def has_priority(self) -> bool:
        """Whether the route has marked the current request as a station's upload of readings."""
        return bool(self._exchanges) and PRIORITY_SCOPE_KEY in self._exchanges[0].scope

    def is_evictable(self) -> bool:
        """Whether the connection is waiting for its client, and so may be closed to make room."""
        return (self.deadline < inf or self.unsent_bytes > 0) and not self.has_priority()

    def time_out(self) -> None:
        limits = self.pool.limits
        if self._incoming:
            message = (
                f"The body did not arrive within {limits.body_seconds:g} seconds (BAROGRAPH_BODY_TIMEOUT). "
                "Send less in each request."
            )
            self._reject(CloseReason.BODY_TIMEOUT, 408, message)
        elif self._head_bytes:
            message = (
                f"The headers did not arrive within {limits.header_seconds:g} seconds "
                "(BAROGRAPH_HEADER_TIMEOUT). Send them all at once."
            )
            self._reject(CloseReason.HEADER_TIMEOUT, 408, message)
        else:
            self.pool.count(CloseReason.IDLE)
            self.close()

    def reject_at_limit(self, reason: CloseReason) -> None:
        limits = self.pool.limits
        if reason is CloseReason.BUFFER_LIMIT:
            budget_description = (
                f"the {READINGS_BUFFER_BYTES:,} bytes reserved for uploads of readings"
                if self.has_priority()
                else f"the server's {limits.buffer_bytes:,} bytes (BAROGRAPH_CLIENT_BUFFER_BYTES)"
            )
            message = (
                f"Unfinished requests have filled {budget_description}. "
                "Send a smaller request, or try again shortly."
            )
            self._send_rejection(503, message, responses.RETRY_SOON)
        elif self._awaits_first_request or self._head_bytes or self._incoming:
            message = f"The server is at its limit of {limits.connections:,} connections. Try again shortly."
            self.write(responses.error_response(503, message, responses.RETRY_SOON))

    def release(self) -> None:
        """Drops the unfinished requests and notifies the app, once the connection is closing."""
        self._stop_parsing()
        for exchange in self._exchanges:
            exchange.is_disconnected = True
            exchange.wake()
        self._exchanges.clear()

    def stop(self) -> None:
        """Called at shutdown. Closes the connection if it is idle between requests.

        A client that has sent no request yet, or only part of a head, gets a short time to send it.
        """
        if self._exchanges or self.is_closing:
            return
        if self._awaits_first_request or self._head_bytes:
            self.deadline = min(self.deadline, monotonic() + GRACE_SECONDS)
        else:
            self.close()

    def _limit_unfinished(self, was_idle: bool) -> None:
        """Applies the size limit, header timeout and backpressure to an incomplete or queued request."""
        if self._head_bytes > MAX_HEAD_BYTES:
            self._reject(*_head_too_large().rejection)
            return
        if was_idle and not self._exchanges:
            self.set_deadline(self.pool.limits.header_seconds)
        if self._incoming:
            self._incoming.wake()
        self.set_reading(self._has_room())
        self.update_budget()

    def _has_room(self) -> bool:
        """Whether to keep reading from the socket.

        Queued pipelined requests have no deadline yet, so only one read's worth of them is buffered.
        """
        if not self._exchanges:
            return True
        if self._incoming is self._exchanges[0]:
            return self._incoming.has_room
        return self.received_bytes() - self._exchanges[0].size < READ_BYTES

    def _new_parser(self) -> httptools.HttpRequestParser:
        parser = httptools.HttpRequestParser(self)
        # RFC 9112 lets a server accept header lines that end in a bare line feed, as small devices send them.
        parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)
        return parser

    def _with_strict_request_line(self, data: bytes) -> memoryview:
        """Percent-encodes non-ASCII bytes in the request line, and ends the line with CRLF.

        Even in lenient mode, the parser rejects a request line that is not ASCII or ends in a bare line feed.
        `data` begins or continues such a line. What follows the line may be a body, so it is left unchanged.
        """
        tail = self._line_tail
        start = 0 if tail else len(data) - len(data.lstrip(b"\r\n"))
        line, end, rest = data[start:].partition(b"\n")
        self._line_tail = b"" if end else line[-1:]
        if end and not (line or tail).endswith(b"\r"):
            # A chunked body would switch the parser to strict mode, which would reject the headers of this
            # client's next request. So the connection is not reused.
            self._may_keep_alive = False
            end = b"\r\n"
        return memoryview(b"".join((data[:start], quote_from_bytes(line, _ASCII).encode(), end, rest)))

    def _build_scope(self, parser: httptools.HttpRequestParser) -> Scope:
        raw_path, _, query = self._url.partition(b"#")[0].partition(b"?")
        if not raw_path.startswith(b"/") and raw_path != b"*":
            raw_path = httptools.parse_url(raw_path).path or b"/"
        path = raw_path.decode(errors="replace")
        return {
            "type": "http",
            "asgi": _ASGI,
            "http_version": parser.get_http_version(),
            "method": parser.get_method().decode(),
            "scheme": "http",
            "path": unquote(path) if "%" in path else path,
            "raw_path": raw_path,
            "query_string": query,
            "root_path": "",
            "headers": self._headers,
            "client": self._client,
            "server": self._server,
        }

    def _handle_upgrade(self, rest: bytes) -> None:
        """Handles a request with an Upgrade header. `rest` is the input that followed its head."""
        scope, self._upgrade_scope = self._upgrade_scope, None
        if scope is None or scope["method"] == "CONNECT" or self._exchanges:
            self._reject(CloseReason.INVALID, 400, "This request cannot switch protocols. Use HTTP/1.1.")
        elif (header(scope, b"upgrade") or "").lower() == "websocket":
            # The WebSocket takes this object's place, so the transport stays open.
            self.pool.connections.discard(self)
            self._abandon()
            WebSocketConnection(self.pool, scope).take_over(self.transport, rest)
        else:
            # Other upgrades, such as h2c, may be ignored. The parser has skipped the body, so the request is
            # parsed again without its Upgrade header.
            target = b"?".join(filter(None, (scope["raw_path"], scope["query_string"])))
            lines = [b"%b %b HTTP/%b" % (scope["method"].encode(), target, scope["http_version"].encode())]
            lines += [b"%b: %b" % field for field in scope["headers"] if field[0] != b"upgrade"]
            self._parser = self._new_parser()
            self.parse(memoryview(b"\r\n".join([*lines, b"", rest])))

    def _reject_parse_error(self, error: httptools.HttpParserError, data: memoryview) -> None:
        if isinstance(error.__context__, _RejectionError):
            self._reject(*error.__context__.rejection)
        elif self._awaits_first_request and bytes(data[:14]) == b"PRI * HTTP/2.0":
            self.pool.count(CloseReason.INVALID)
            self.write(responses.HTTP2_REJECTION)
            self.close_after_lingering()
        else:
            cause = "its URL cannot be read" if error.__context__ else error
            self._reject(CloseReason.INVALID, 400, f"This is not a valid HTTP/1.1 request: {cause}.")

    def _reject(self, reason: CloseReason, status: int, message: str) -> None:
        self.pool.count(reason)
        self._send_rejection(status, message)

    def _send_rejection(self, status: int, message: str, headers: Headers = ()) -> None:
        """Rejects the request that is arriving. Earlier complete requests still get their responses."""
        incoming = self._incoming
        self._stop_parsing()
        self.deadline = inf
        if incoming:
            incoming.fail(status, message, headers)
        elif self._exchanges:
            self._exchanges[-1].keep_alive = False
        else:
            self.write(responses.error_response(status, message, headers))
            self.close_after_lingering()
        self.update_budget()

    def _stop_parsing(self) -> None:
        self._parser = self._incoming = None
        self._url, self._headers, self._head_bytes = b"", [], 0


def _head_too_large() -> _RejectionError:
    message = (
        f"The URL and headers are over the limit of {MAX_HEAD_BYTES:,} bytes. Send fewer or shorter ones."
    )
    return _RejectionError(CloseReason.TOO_LARGE, 431, message)
