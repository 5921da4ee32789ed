"""One WebSocket's conversation in `graphql-transport-ws`."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from time import monotonic

import msgspec
from graphql import OperationType

from core.asgi import Message, Receive, Scope, Send
from core.graphql_http import GraphQLRequest, RefusedRequestError, check_nesting
from core.tasks import stop
from gateway.errors import RequestError
from gateway.service import Service
from gateway.subscriptions.leases import TokenLapsedError
from gateway.subscriptions.subscriber import TooSlowError
from gateway.transports.large_requests import LargeRequests, head_size
from gateway.transports.refusals import errors_of
from gateway.transports.socket_messages import (
    Close,
    CloseError,
    Complete,
    Init,
    Ping,
    Subscribe,
    read_message,
    with_authorization,
)

# The most messages, other than `subscribe`, that a client may send between two heartbeats. The rate limits
# already cover `subscribe` messages.
MAX_OTHER_MESSAGES = 2_000


class Session:
    """Handles the messages and the running operations of one WebSocket."""

    def __init__(
        self, service: Service, scope: Scope, send: Send, max_bytes: int, request_memory: LargeRequests
    ) -> None:
        self.ended: asyncio.Future[tuple[Close, str] | None] = asyncio.Future()
        """Resolves to the close code and reason to send, or to None if the client has disconnected."""
        self.is_acknowledged = False
        self._service = service
        self._scope = scope
        self._send = send
        self._max_bytes = max_bytes
        self._request_memory = request_memory
        self._operations: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._protected: set[asyncio.Task[None]] = set()
        """Operations that are mutations, or whose type is not yet known. These are never cancelled."""
        self._other_messages = 0
        self._active_at = monotonic()

    def seconds_idle(self) -> float:
        """Returns how long the socket has had neither a running operation nor a message from the client."""
        return 0 if self._tasks else monotonic() - self._active_at

    async def end_operations(self) -> None:
        """Cancels the queries and subscriptions, and waits for the mutations to finish."""
        self._end(None)
        await stop(*(self._tasks - self._protected))
        if self._tasks:
            await asyncio.wait(self._tasks)

    def close(self, code: Close, reason: str) -> None:
        self._end((code, reason))

    async def beat(self) -> None:
        self._other_messages = 0
        await self._write('{"type":"ping"}')

    async def listen(self, receive: Receive, check_origin: Callable[[Scope], None]) -> None:
        try:
            check_origin(self._scope)
            with ExitStack() as reservations:
                # Until the client authenticates, the socket counts against the connection limit of its
                # address.
                reservations.enter_context(
                    self._service.connections.holding(self._service.address_of(self._scope))
                )
                reservations.enter_context(self._request_memory.holding(head_size(self._scope)))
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
        except RefusedRequestError as error:
            self.close(Close.FORBIDDEN if error.status in (401, 403) else Close.TRY_AGAIN, str(error))
        except RequestError as error:
            self.close(Close.TRY_AGAIN, str(error))
        except Exception as error:
            self.close(Close.INTERNAL_ERROR, errors_of(error)[0]["message"])

    async def _handle(self, received: Message, reservations: ExitStack) -> str | None:
        """Handles one message from the client, and returns the reply to send, if any."""
        message = read_message(received, self._max_bytes)
        self._active_at = monotonic()
        if isinstance(message, Subscribe):
            self._start(message, len(received.get("bytes") or received["text"]))
            return None
        self._other_messages += 1
        if self._other_messages > MAX_OTHER_MESSAGES:
            raise CloseError(Close.TOO_MANY_MESSAGES, f"Over {MAX_OTHER_MESSAGES:,} messages in a heartbeat")
        match message:
            case Init():
                await self._initialize(message, reservations)
                return '{"type":"connection_ack"}'
            case Ping(payload):
                return _to_json({"type": "pong"} | ({"payload": payload} if payload else {}))
            case Complete(id) if id in self._operations:
                if (task := self._operations.pop(id)) not in self._protected:
                    task.cancel()
        return None

    async def _initialize(self, init: Init, reservations: ExitStack) -> None:
        if self.is_acknowledged:
            raise CloseError(Close.SECOND_INIT, "Too many initialisation requests")
        self._scope = with_authorization(self._scope, init)
        context = await self._service.admit(self._scope)
        reservations.close()
        reservations.enter_context(self._service.connections.holding(context.who))
        reservations.enter_context(self._request_memory.holding(head_size(self._scope)))
        reservations.enter_context(self._service.leases.holding(context, None, self._close_as_forbidden))
        self.is_acknowledged = True

    def _start(self, message: Subscribe, size: int) -> None:
        if not self.is_acknowledged:
            raise CloseError(Close.UNAUTHORIZED, "Unauthorized")
        if message.id in self._operations:
            raise CloseError(Close.ID_IN_USE, f"Subscriber for {message.id} already exists")
        # Without this limit, operations would accumulate while the client is not reading their results.
        if len(self._tasks) > 2 * self._service.operations.most_for_one:
            raise CloseError(Close.TRY_AGAIN, "Too many operations at once")
        task = asyncio.create_task(self._run_operation(message.id, message.payload, size))
        self._operations[message.id] = task
        self._tasks.add(task)
        self._protected.add(task)
        task.add_done_callback(self._on_operation_done)

    def _on_operation_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._protected.discard(task)
        self._active_at = monotonic()

    def _allow_cancelling(self, id: str) -> None:
        """Makes the current operation cancellable, and cancels it if that was requested while it was
        protected.
        """
        task = asyncio.current_task()
        self._protected.discard(task)
        if self.ended.done() or self._operations.get(id) is not task:
            raise asyncio.CancelledError

    async def _run_operation(self, id: str, request: GraphQLRequest, size: int) -> None:
        final_message: dict[str, object] = {"id": id, "type": "complete"}
        try:
            with self._request_memory.holding(size):
                await self._execute(id, request)
        except TooSlowError:
            self.close(Close.TRY_AGAIN, "Too far behind. Connect again, and resume with `after`.")
        except Exception as error:
            if isinstance(error, TokenLapsedError) or getattr(error, "status", None) == 401:
                self._close_as_forbidden(error)
            final_message |= {"type": "error", "payload": errors_of(error)}
        del request
        self._allow_cancelling(id)
        del self._operations[id]
        await self._write(_to_json(final_message))

    async def _execute(self, id: str, request: GraphQLRequest) -> None:
        service, envelope = self._service, f'{{"id":{_to_json(id)},"type":"next","payload":'
        context = await service.admit(self._scope)
        check_nesting(request)
        with service.operations.holding(context.who):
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
        self.close(Close.FORBIDDEN, str(error))

    def _end(self, closing: tuple[Close, str] | None) -> None:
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
