"""GraphQL over WebSockets, using the graphql-transport-ws protocol.

This module defines the messages that a client may send, the Session that handles one socket, and the
WebSocketTransport that accepts sockets and keeps them alive.
"""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
from enum import IntEnum
from time import monotonic

import msgspec
from graphql import OperationType

from core.http.asgi import Message, Receive, Scope, Send
from core.http.graphql import GraphQLRequest, RejectedRequestError, check_nesting
from core.http.sse import STALLED_HEARTBEATS
from core.runtime.tasks import stop
from gateway.errors import RequestError
from gateway.service import GatewayService
from gateway.subgraphs.protocol import Json
from gateway.subscriptions.leases import TokenInvalidatedError
from gateway.subscriptions.subscriber import TooSlowError
from gateway.transports.errors import graphql_errors
from gateway.transports.request_memory import RequestMemoryLimit, request_head_size

PROTOCOL = "graphql-transport-ws"
MAX_ID_LENGTH = 256

# The most messages, other than `subscribe`, that a client may send between two heartbeats. The rate limits
# already cover `subscribe` messages.
MAX_OTHER_MESSAGES = 2_000

INIT_TIMEOUT_SECONDS = 10.0
_CLOSE_TIMEOUT_SECONDS = 3.0
# The longest reason that the WebSocket protocol allows in a close frame.
_MAX_REASON_BYTES = 123


class CloseCode(IntEnum):
    """The WebSocket close codes that the gateway uses."""

    IDLE = 1000
    GOING_AWAY = 1001
    TOO_MANY_MESSAGES = 1008
    TOO_LARGE = 1009
    TRY_AGAIN = 1013
    BAD_MESSAGE = 4400
    UNAUTHORIZED = 4401
    FORBIDDEN = 4403
    WRONG_PROTOCOL = 4406
    INIT_TIMEOUT = 4408
    ID_IN_USE = 4409
    SECOND_INIT = 4429
    INTERNAL_ERROR = 4500


_SHUTDOWN_CLOSE = (CloseCode.GOING_AWAY, "The server is stopping")


class CloseError(Exception):
    def __init__(self, code: CloseCode, reason: str) -> None:
        self.code = code
        self.reason = reason


class Init(msgspec.Struct, tag="connection_init"):
    payload: Json | None = None


class Ping(msgspec.Struct, tag="ping"):
    payload: Json | None = None


class Pong(msgspec.Struct, tag="pong"):
    payload: Json | None = None


class Subscribe(msgspec.Struct, tag="subscribe"):
    id: str
    payload: GraphQLRequest

    def __post_init__(self) -> None:
        if not 0 < len(self.id) <= MAX_ID_LENGTH:
            raise ValueError(f"`id` must have 1 to {MAX_ID_LENGTH} characters")


class Complete(msgspec.Struct, tag="complete"):
    id: str


ClientMessage = Init | Ping | Pong | Subscribe | Complete
_decoder: msgspec.json.Decoder[ClientMessage] = msgspec.json.Decoder(ClientMessage)


def read_message(received: Message, max_bytes: int) -> ClientMessage:
    data = received.get("bytes") or (received.get("text") or "").encode()
    if len(data) > max_bytes:
        reason = f"A message is over {max_bytes:,} bytes (BAROGRAPH_MAX_BODY_BYTES). Send less."
        raise CloseError(CloseCode.TOO_LARGE, reason)
    try:
        return _decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CloseError(CloseCode.BAD_MESSAGE, f"Invalid message: {error}") from None


def with_authorization(scope: Scope, init: Init) -> Scope:
    """Returns the handshake's scope with the `authorization` from the init payload added as a header.

    Browsers cannot set that header on a WebSocket handshake.
    """
    authorization = next(
        (value for name, value in (init.payload or {}).items() if name.lower() == "authorization"), None
    )
    if authorization is None or authorization == "":
        return scope
    if not (isinstance(authorization, str) and authorization.isascii() and authorization.isprintable()):
        raise CloseError(CloseCode.BAD_MESSAGE, "Send `authorization` as the text `Bearer TOKEN`")
    value = authorization if " " in authorization else f"Bearer {authorization}"
    others = [(name, header_value) for name, header_value in scope["headers"] if name != b"authorization"]
    return {**scope, "headers": [*others, (b"authorization", value.encode())]}


class Session:
    """Handles the messages and the running operations of one WebSocket."""

    def __init__(
        self,
        service: GatewayService,
        scope: Scope,
        send: Send,
        max_bytes: int,
        request_memory: RequestMemoryLimit,
    ) -> None:
        self.ended: asyncio.Future[tuple[CloseCode, str] | None] = asyncio.Future()
        """Resolves to the close code and reason to send, or to None if the client has disconnected."""
        self.is_acknowledged = False
        self._service = service
        self._scope = scope
        self._send = send
        self._max_bytes = max_bytes
        self._request_memory = request_memory
        # The operations that the client has not completed, by id. `_tasks` also has those still finishing.
        self._operations: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._uncancellable: set[asyncio.Task[None]] = set()
        """Operations that must not be cancelled yet: running mutations, and those whose type is not known."""
        self._other_messages = 0
        self._active_at = monotonic()

    def seconds_idle(self) -> float:
        """Returns how long the socket has had neither a running operation nor a message from the client."""
        return 0 if self._tasks else monotonic() - self._active_at

    async def end_operations(self) -> None:
        """Cancels the queries and subscriptions, and waits for the mutations to finish."""
        self._end(None)
        await stop(*(self._tasks - self._uncancellable))
        if self._tasks:
            await asyncio.wait(self._tasks)

    def close(self, code: CloseCode, reason: str) -> None:
        self._end((code, reason))

    async def send_heartbeat(self) -> None:
        self._other_messages = 0
        await self._write('{"type":"ping"}')

    async def listen(self, receive: Receive, check_origin: Callable[[Scope], None]) -> None:
        try:
            check_origin(self._scope)
            with ExitStack() as reservations:
                # Until the client authenticates, the socket counts against the connection limit of its
                # address.
                reservations.enter_context(
                    self._service.connections.hold(self._service.client_address(self._scope))
                )
                reservations.enter_context(self._request_memory.reserve(request_head_size(self._scope)))
                while (received := await receive())["type"] != "websocket.disconnect":
                    reply = await self._handle(received, reservations)
                    # Free the message and the reply early, so that a slow or idle client does not keep them
                    # in memory.
                    del received
                    if reply:
                        await self._write(reply)
                    del reply
            self._end(None)
        except CloseError as error:
            self.close(error.code, error.reason)
        except RejectedRequestError as error:
            self.close(CloseCode.FORBIDDEN if error.status in (401, 403) else CloseCode.TRY_AGAIN, str(error))
        except RequestError as error:
            self.close(CloseCode.TRY_AGAIN, str(error))
        except Exception as error:
            self.close(CloseCode.INTERNAL_ERROR, graphql_errors(error)[0]["message"])

    async def _handle(self, received: Message, reservations: ExitStack) -> str | None:
        """Handles one message from the client, and returns the reply to send, if any."""
        message = read_message(received, self._max_bytes)
        self._active_at = monotonic()
        if isinstance(message, Subscribe):
            self._start(message, len(received.get("bytes") or received["text"]))
            return None
        self._other_messages += 1
        if self._other_messages > MAX_OTHER_MESSAGES:
            raise CloseError(
                CloseCode.TOO_MANY_MESSAGES, f"Over {MAX_OTHER_MESSAGES:,} messages between two heartbeats"
            )
        match message:
            case Init():
                await self._initialize(message, reservations)
                return '{"type":"connection_ack"}'
            case Ping(payload):
                return _to_json({"type": "pong"} | ({"payload": payload} if payload else {}))
            case Complete(id) if id in self._operations:
                if (task := self._operations.pop(id)) not in self._uncancellable:
                    task.cancel()
        return None

    async def _initialize(self, init: Init, reservations: ExitStack) -> None:
        if self.is_acknowledged:
            raise CloseError(CloseCode.SECOND_INIT, "Too many initialisation requests")
        self._scope = with_authorization(self._scope, init)
        # `admit` authenticates and rate-limits. The reservations then move from the address to the caller.
        context = await self._service.admit(self._scope)
        reservations.close()
        reservations.enter_context(self._service.connections.hold(context.caller_id))
        reservations.enter_context(self._request_memory.reserve(request_head_size(self._scope)))
        # The lease closes the socket if the caller's token expires or is revoked.
        reservations.enter_context(self._service.leases.hold(context, None, self._close_as_forbidden))
        self.is_acknowledged = True

    def _start(self, message: Subscribe, message_bytes: int) -> None:
        if not self.is_acknowledged:
            raise CloseError(CloseCode.UNAUTHORIZED, "Unauthorized")
        if message.id in self._operations:
            raise CloseError(CloseCode.ID_IN_USE, f"Subscriber for {message.id} already exists")
        # Without this limit, operations would accumulate while the client is not reading their results.
        if len(self._tasks) > 2 * self._service.operations.max_per_caller:
            raise CloseError(CloseCode.TRY_AGAIN, "Too many operations at once")
        task = asyncio.create_task(self._run_operation(message.id, message.payload, message_bytes))
        self._operations[message.id] = task
        self._tasks.add(task)
        self._uncancellable.add(task)
        task.add_done_callback(self._on_operation_done)

    def _on_operation_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._uncancellable.discard(task)
        self._active_at = monotonic()

    def _allow_cancelling(self, id: str) -> None:
        """Makes the current operation cancellable, and applies a cancellation that was requested earlier."""
        task = asyncio.current_task()
        self._uncancellable.discard(task)
        if self.ended.done() or self._operations.get(id) is not task:
            raise asyncio.CancelledError

    async def _run_operation(self, id: str, request: GraphQLRequest, message_bytes: int) -> None:
        final_message: dict[str, object] = {"id": id, "type": "complete"}
        try:
            with self._request_memory.reserve(message_bytes):
                await self._execute(id, request)
        except TooSlowError:
            self.close(CloseCode.TRY_AGAIN, "Too far behind. Connect again, and resume with `after`.")
        except Exception as error:
            if isinstance(error, TokenInvalidatedError) or getattr(error, "status", None) == 401:
                self._close_as_forbidden(error)
            final_message |= {"type": "error", "payload": graphql_errors(error)}
        del request
        self._allow_cancelling(id)
        del self._operations[id]
        await self._write(_to_json(final_message))

    async def _execute(self, id: str, request: GraphQLRequest) -> None:
        service, envelope = self._service, f'{{"id":{_to_json(id)},"type":"next","payload":'
        context = await service.admit(self._scope)
        check_nesting(request)
        with service.operations.hold(context.caller_id):
            prepared = await service.prepare(context, request)
            if prepared.operation.type is not OperationType.MUTATION:
                self._allow_cancelling(id)
            if prepared.operation.type is not OperationType.SUBSCRIPTION:
                # Only the encoded text stays in memory while a slow client reads. The result's objects are
                # far larger.
                text = f"{envelope}{_to_json(await service.execute(context, prepared, request.variables))}}}"
                self._allow_cancelling(id)
                await self._write(text)
                return
            async with service.subscribe(context, prepared, request) as subscriber:
                async for event in subscriber:
                    await self._write(f"{envelope}{event.text}}}")

    def _close_as_forbidden(self, error: Exception) -> None:
        self.close(CloseCode.FORBIDDEN, str(error))

    def _end(self, closing: tuple[CloseCode, str] | None) -> None:
        if not self.ended.done():
            self.ended.set_result(closing)

    async def _write(self, text: str) -> None:
        if self.ended.done():
            return
        try:
            await self._send({"type": "websocket.send", "text": text})
        except (RuntimeError, OSError):  # ASGI servers raise one of these once the socket has closed.
            self._end(None)


def _to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class WebSocketTransport:
    """Accepts WebSocket connections, sends their heartbeats, and closes them."""

    def __init__(
        self,
        service: GatewayService,
        max_bytes: int,
        request_memory: RequestMemoryLimit,
        heartbeat_seconds: float,
        idle_seconds: float,
        check_origin: Callable[[Scope], None],
    ) -> None:
        self._service = service
        self._max_bytes = max_bytes
        self._request_memory = request_memory
        self._heartbeat_seconds = heartbeat_seconds
        self._idle_seconds = idle_seconds
        self._check_origin = check_origin
        self._sessions: set[Session] = set()
        self._closed = False

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        offered_protocols = scope["subprotocols"]
        await send(
            {"type": "websocket.accept", "subprotocol": PROTOCOL if PROTOCOL in offered_protocols else None}
        )
        closing: tuple[CloseCode, str] | None
        if PROTOCOL not in offered_protocols:
            closing = CloseCode.WRONG_PROTOCOL, f"Subprotocol not acceptable: offer {PROTOCOL}"
        else:
            closing = _SHUTDOWN_CLOSE if self._closed else await self._run_session(scope, receive, send)
        if closing:
            code, reason = closing
            reason = reason.encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
            with suppress(TimeoutError, RuntimeError, OSError):
                async with asyncio.timeout(_CLOSE_TIMEOUT_SECONDS):
                    await send({"type": "websocket.close", "code": int(code), "reason": reason})

    def close(self) -> None:
        self._closed = True
        for session in self._sessions:
            session.close(*_SHUTDOWN_CLOSE)

    async def _run_session(self, scope: Scope, receive: Receive, send: Send) -> tuple[CloseCode, str] | None:
        session = Session(self._service, scope, send, self._max_bytes, self._request_memory)
        listener = asyncio.create_task(session.listen(receive, self._check_origin))
        self._sessions.add(session)
        try:
            await self._keep_alive(session)
        finally:
            self._sessions.discard(session)
            await stop(listener)
            await session.end_operations()
        return session.ended.result()

    async def _keep_alive(self, session: Session) -> None:
        await asyncio.wait([session.ended], timeout=INIT_TIMEOUT_SECONDS)
        if not session.is_acknowledged:
            session.close(CloseCode.INIT_TIMEOUT, "Connection initialisation timeout")
        while not session.ended.done():
            try:
                async with asyncio.timeout(STALLED_HEARTBEATS * self._heartbeat_seconds):
                    await session.send_heartbeat()
            except TimeoutError:
                session.close(CloseCode.TRY_AGAIN, "The client is not reading. Connect again, and resume.")
            await asyncio.wait([session.ended], timeout=self._heartbeat_seconds)
            if session.seconds_idle() > self._idle_seconds:
                reason = f"Idle for {self._idle_seconds:g} seconds (BAROGRAPH_IDLE_TIMEOUT). Answer pings."
                session.close(CloseCode.IDLE, reason)
