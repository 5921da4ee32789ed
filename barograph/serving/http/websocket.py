"""A WebSocket connection: assembles frames into messages, enforces their limits, and runs the ASGI app.

It takes over the transport of an HTTP connection that requested an upgrade. The base class charges buffered
bytes to a memory budget that connections share (`update_budget`), and calls `time_out` if the client's
next input has not arrived by `deadline`. `pool` holds the server's connections and limits.
"""

import asyncio
import logging
from math import inf
from time import monotonic

from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from barograph.serving.http import responses
from barograph.serving.http.connection import Connection
from barograph.serving.http.limits import MAX_EXTRA_FRAMES, CloseReason
from barograph.serving.http.pool import READ_BYTES, Pool
from core.http.asgi import Message, Scope, header

_DATA_OPCODES = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)
# Each queued message is charged this much in addition to its content, so that empty messages count too.
_MESSAGE_OVERHEAD_BYTES = 256

logger = logging.getLogger(__name__)
# At debug level the library would log every frame, including the clients' tokens.
_library_logger = logging.Logger("websockets", logging.WARNING)
_library_logger.parent = logger


class _Protocol(Protocol):
    """The library's sans-I/O WebSocket protocol, with a more helpful close reason for oversized messages."""

    def fail(self, code: int, reason: str = "") -> None:
        if code == CloseCode.MESSAGE_TOO_BIG:
            limit = self.max_message_size
            reason = f"A message is over {limit:,} bytes (BAROGRAPH_MAX_BODY_BYTES). Send less."
        super().fail(code, reason)


class WebSocketConnection(Connection):
    # The app holds a message's text while the transport holds its frame, so unsent bytes count twice.
    copies_of_unsent = 2

    def __init__(self, pool: Pool, request: Scope) -> None:
        super().__init__(pool)
        offered = (
            value.decode("latin-1") for name, value in request["headers"] if name == b"sec-websocket-protocol"
        )
        subprotocols = [name.strip() for line in offered for name in line.split(",")]
        self._scope = {**request, "type": "websocket", "scheme": "ws", "subprotocols": subprotocols}
        self._method = self._scope.pop("method")
        self._protocol: _Protocol | None = None
        """The protocol is None before the handshake is accepted, and after the connection has closed."""
        self._fragments = bytearray()
        self._is_text = False
        self._is_in_message = False
        # The messages that the app has not received yet, each with the bytes charged for it.
        self._queue: list[tuple[Message, int]] = [({"type": "websocket.connect"}, 0)]
        self._queued_bytes = 0
        # `_receive` waits on this future for a message or for the connection to close.
        self._changed: asyncio.Future[None] | None = None
        self._close_code: int = CloseCode.ABNORMAL_CLOSURE
        # The control frames and non-final fragments received in the current one-second window.
        self._extra_frames = 0
        self._counting_since = self.waiting_since

    def take_over(self, transport: asyncio.Transport, early_data: bytes) -> None:
        """Takes over an HTTP connection's transport. `early_data` is input that followed the request."""
        transport.set_protocol(self)
        self.connection_made(transport)
        if early_data or self._method != "GET" or not header(self._scope, b"sec-websocket-key"):
            self._reject_handshake(400, "Send a GET with Sec-WebSocket-Key, and wait for its answer.")
        elif header(self._scope, b"sec-websocket-version") != "13":
            self._reject_handshake(400, "Send Sec-WebSocket-Version: 13.")
        else:
            self.set_reading(False)
            self._task = self.pool.start(self._run())

    def parse(self, data: memoryview) -> None:
        protocol = self._protocol
        if protocol is None:
            return
        protocol.receive_data(bytes(data))
        events = protocol.events_received()
        for frame in events:
            assert isinstance(frame, Frame)
            self._handle_frame(frame)
            # The library keeps a reference to the last frame until more data arrives, so we free its payload.
            frame.data = b""
            if self.is_closing:
                return
        if protocol.state is not State.OPEN:
            self._finish_closing(protocol)
            return
        # Pongs are not sent while the client is behind in reading.
        if (pongs := b"".join(protocol.data_to_send())) and not self.unsent_bytes:
            self.write(pongs)
        # The deadline applies only while a message is partly received.
        if events and not (self._is_in_message or protocol.reader.buffer):
            self.deadline = inf
        elif self.deadline == inf:
            self.set_deadline(self.pool.limits.body_seconds)
        # Reading pauses while the app has one socket read's worth of messages still to receive.
        self.set_reading(self._queued_bytes < READ_BYTES)
        self._wake()
        self.update_budget()

    def received_bytes(self) -> int:
        unparsed = len(self._protocol.reader.buffer) if self._protocol else 0
        return unparsed + len(self._fragments) + self._queued_bytes

    def time_out(self) -> None:
        seconds = self.pool.limits.body_seconds
        reason = f"A message did not arrive within {seconds:g} seconds (BAROGRAPH_BODY_TIMEOUT). Send less."
        self._fail(CloseReason.MESSAGE_TIMEOUT, CloseCode.POLICY_VIOLATION, reason)

    def reject_at_limit(self, reason: CloseReason) -> None:
        text = (
            "The server's buffers are full (BAROGRAPH_CLIENT_BUFFER_BYTES). Send less, or try again shortly."
        )
        self._close(CloseCode.TRY_AGAIN_LATER, text)

    def release(self) -> None:
        """Frees the buffers and wakes the app, once the connection is closing."""
        if self._protocol:
            self._protocol.reader.discard()  # Otherwise a reference cycle keeps the buffer until the next GC.
        self._protocol, self._fragments, self._queued_bytes = None, bytearray(), 0
        # The app may still receive small queued messages. Large ones are dropped to free their memory.
        self._queue = [(message, 0) for message, size in self._queue if size <= READ_BYTES]
        self._wake()

    async def _run(self) -> None:
        code = CloseCode.INTERNAL_ERROR
        try:
            await self.pool.app(self._scope, self._receive, self._send)
            code = CloseCode.NORMAL_CLOSURE
        except Exception:
            logger.exception("a WebSocket failed")
        finally:
            self.pool.tasks.discard(self._task)
            self._close(code, "")

    async def _receive(self) -> Message:
        while not self._queue:
            if self.is_closing:
                return {"type": "websocket.disconnect", "code": self._close_code}
            self._changed = self.pool.loop.create_future()
            await self._changed
        message, size = self._queue.pop(0)
        if size:
            self._queued_bytes -= size
            if not self._queue:
                self.set_reading(True)
                self.update_budget()
        return message

    async def _send(self, message: Message) -> None:
        if message["type"] == "websocket.close":
            self._close(message.get("code", CloseCode.NORMAL_CLOSURE), message.get("reason") or "")
        elif self.is_closing:
            raise ConnectionError("The WebSocket has closed.")
        elif message["type"] == "websocket.accept" and self._protocol is None:
            self._accept(message.get("subprotocol"))
        elif message["type"] == "websocket.send" and self._protocol:
            if message.get("text") is not None:
                self._protocol.send_text(message["text"].encode())
            else:
                self._protocol.send_binary(message["bytes"])
            self.write(b"".join(self._protocol.data_to_send()))
            await self.drain()
        else:
            raise RuntimeError(f"{message['type']} was sent out of order.")

    def _accept(self, subprotocol: str | None) -> None:
        accept_value = accept_key(header(self._scope, b"sec-websocket-key") or "").encode()
        headers = [
            (b"upgrade", b"websocket"),
            (b"connection", b"upgrade"),
            (b"sec-websocket-accept", accept_value),
        ]
        if subprotocol:
            headers.append((b"sec-websocket-protocol", subprotocol.encode()))
        self._protocol = _Protocol(
            Side.SERVER, max_size=self.pool.limits.message_bytes, logger=_library_logger
        )
        self.write(responses.head_lines(101, headers) + b"\r\n")
        self.set_reading(True)

    def _handle_frame(self, frame: Frame) -> None:
        if frame.opcode not in _DATA_OPCODES or not frame.fin:
            self._count_extra_frame()
        if frame.opcode not in _DATA_OPCODES or self.is_closing:
            return
        if frame.opcode is not Opcode.CONT:
            self._is_text = frame.opcode is Opcode.TEXT
        self._fragments += frame.data
        self._is_in_message = not frame.fin
        if self._is_in_message:
            return
        data, self._fragments, self.deadline = self._fragments, bytearray(), inf
        try:
            content = {"text": data.decode()} if self._is_text else {"bytes": bytes(data)}
        except UnicodeDecodeError:
            self._fail(CloseReason.INVALID, CloseCode.INVALID_DATA, "Send text in UTF-8")
            return
        size = len(data) + _MESSAGE_OVERHEAD_BYTES
        self._queue.append(({"type": "websocket.receive", **content}, size))
        self._queued_bytes += size

    def _count_extra_frame(self) -> None:
        """Rate-limits the frames that deliver no message: control frames and non-final fragments."""
        if (now := monotonic()) > self._counting_since + 1:
            self._counting_since, self._extra_frames = now, 0
        self._extra_frames += 1
        if self._extra_frames > MAX_EXTRA_FRAMES:
            reason = f"Over {MAX_EXTRA_FRAMES:,} pings, pongs and fragments in a second. Send fewer."
            self._fail(CloseReason.TOO_LARGE, CloseCode.POLICY_VIOLATION, reason)

    def _fail(self, reason: CloseReason, code: int, text: str) -> None:
        self.pool.count(reason)
        self._close(code, text)

    def _close(self, code: int, text: str) -> None:
        if self._protocol:
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(code, text)
            self._finish_closing(self._protocol)
        elif not self.is_closing:
            self._reject_handshake(403, "This path does not accept WebSockets.")

    def _finish_closing(self, protocol: _Protocol) -> None:
        if protocol.close_sent:
            self._close_code = protocol.close_sent.code
        if protocol.parser_exc:
            is_too_large = self._close_code == CloseCode.MESSAGE_TOO_BIG
            self.pool.count(CloseReason.TOO_LARGE if is_too_large else CloseReason.INVALID)
        self.write(b"".join(protocol.data_to_send()))
        self.close_after_lingering()

    def _reject_handshake(self, status: int, message: str) -> None:
        self.pool.count(CloseReason.INVALID)
        self.write(responses.error_response(status, message))
        self.close_after_lingering()

    def _wake(self) -> None:
        if self._changed and not self._changed.done():
            self._changed.set_result(None)
