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

# Between two heartbeats. Operations are counted by the rate limits instead.
MAX_OTHER_MESSAGES = 2_000


class Session:
    def __init__(
        self, service: Service, scope: Scope, send: Send, max_bytes: int, large_requests: LargeRequests
    ) -> None:
        self.ended: asyncio.Future[tuple[Close, str] | None] = asyncio.Future()
        """With the code and reason to close with, or None if the client has gone."""
        self.is_acknowledged = False
        self._service = service
        self._scope = scope
        self._send = send
        self._max_bytes = max_bytes
        self._large_requests = large_requests
        self._operations: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._protected: set[asyncio.Task[None]] = set()
        """The operations that are mutations, or may turn out to be. They are never cancelled."""
        self._other_messages = 0
        self._active_at = monotonic()

    def seconds_idle(self) -> float:
        """How long there has been neither an operation nor a message from the client."""
        return 0 if self._tasks else monotonic() - self._active_at

    async def end_operations(self) -> None:
        """Cancels the queries and subscriptions, and waits for the mutations."""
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
            with ExitStack() as held:
                # Until it has said who it is, a socket counts against its address.
                held.enter_context(self._service.connections.holding(self._service.address_of(self._scope)))
                held.enter_context(self._large_requests.holding(head_size(self._scope)))
                while (received := await receive())["type"] != "websocket.disconnect":
                    reply = await self._handle(received, held)
                    # Neither is kept while the client is slow to read, or silent.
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

    async def _handle(self, received: Message, held: ExitStack) -> str | None:
        """Returns the reply, if there is one."""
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
                await self._initialize(message, held)
                return '{"type":"connection_ack"}'
            case Ping(payload):
                return _text({"type": "pong"} | ({"payload": payload} if payload else {}))
            case Complete(id) if id in self._operations:
                if (task := self._operations.pop(id)) not in self._protected:
                    task.cancel()
        return None

    async def _initialize(self, init: Init, held: ExitStack) -> None:
        if self.is_acknowledged:
            raise CloseError(Close.SECOND_INIT, "Too many initialisation requests")
        self._scope = with_authorization(self._scope, init)
        visit = await self._service.admit(self._scope)
        held.close()
        held.enter_context(self._service.connections.holding(visit.who))
        held.enter_context(self._large_requests.holding(head_size(self._scope)))
        held.enter_context(self._service.leases.holding(visit, None, self._lapse))
        self.is_acknowledged = True

    def _start(self, message: Subscribe, size: int) -> None:
        if not self.is_acknowledged:
            raise CloseError(Close.UNAUTHORIZED, "Unauthorized")
        if message.id in self._operations:
            raise CloseError(Close.ID_IN_USE, f"Subscriber for {message.id} already exists")
        # Operations whose answers are not being read would otherwise pile up.
        if len(self._tasks) > 2 * self._service.operations.most_for_one:
            raise CloseError(Close.TRY_AGAIN, "Too many operations at once")
        task = asyncio.create_task(self._operate(message.id, message.payload, size))
        self._operations[message.id] = task
        self._tasks.add(task)
        self._protected.add(task)
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._protected.discard(task)
        self._active_at = monotonic()

    def _allow_cancelling(self, id: str) -> None:
        """Also applies a cancellation that was held back while the current operation was protected."""
        task = asyncio.current_task()
        self._protected.discard(task)
        if self.ended.done() or self._operations.get(id) is not task:
            raise asyncio.CancelledError

    async def _operate(self, id: str, request: GraphQLRequest, size: int) -> None:
        last: dict[str, object] = {"id": id, "type": "complete"}
        try:
            with self._large_requests.holding(size):
                await self._run(id, request)
        except TooSlowError:
            self.close(Close.TRY_AGAIN, "Too far behind. Connect again, and resume with `after`.")
        except Exception as error:
            if isinstance(error, TokenLapsedError) or getattr(error, "status", None) == 401:
                self._lapse(error)
            last |= {"type": "error", "payload": errors_of(error)}
        del request
        self._allow_cancelling(id)
        del self._operations[id]
        await self._write(_text(last))

    async def _run(self, id: str, request: GraphQLRequest) -> None:
        service, envelope = self._service, f'{{"id":{_text(id)},"type":"next","payload":'
        visit = await service.admit(self._scope)
        check_nesting(request)
        with service.operations.holding(visit.who):
            prepared = await service.prepare(visit, request)
            if prepared.operation.type is not OperationType.MUTATION:
                self._allow_cancelling(id)
            if prepared.operation.type is not OperationType.SUBSCRIPTION:
                # Only the text is kept while a slow client reads. The answer's objects are far larger.
                text = f"{envelope}{_text(await service.execute(visit, prepared, request.variables))}}}"
                self._allow_cancelling(id)
                await self._write(text)
                return
            async with service.subscribe(visit, prepared, request) as subscriber:
                async for event in subscriber:
                    await self._write(f"{envelope}{event.text}}}")

    def _lapse(self, error: Exception) -> None:
        self.close(Close.FORBIDDEN, str(error))

    def _end(self, closing: tuple[Close, str] | None) -> None:
        if not self.ended.done():
            self.ended.set_result(closing)

    async def _write(self, text: str) -> None:
        if self.ended.done():
            return
        try:
            await self._send({"type": "websocket.send", "text": text})
        except (RuntimeError, OSError):  # How servers say that the socket has closed.
            self._end(None)


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()
