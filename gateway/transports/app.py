"""`/graphql` as a bare ASGI app: GraphQL over HTTP, server-sent events, WebSockets and GraphiQL."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache
from time import monotonic

import msgspec
from graphql import OperationType

from core import request_ids
from core.asgi import ClientGoneError, Receive, Scope, Send, cancelled_on_disconnect, header, respond
from core.graphql_http import RefusedRequestError, decode_request, read_sent
from core.request_ids import RAW_HEADER
from core.settings.clients import IDLE_SECONDS
from core.sse import HEARTBEAT_SECONDS, EventStreams
from gateway.errors import RequestError
from gateway.limits import DEFAULT_LIMITS
from gateway.persisted.http_caching import headers_for, is_unchanged
from gateway.replies import Reply
from gateway.service import Service, Visit
from gateway.transports.event_stream import Frames, answer_or_errors, answered, only, subscribed
from gateway.transports.graphiql import GraphiQL
from gateway.transports.large_requests import LargeRequests, head_size
from gateway.transports.negotiation import EVENT_STREAM, GRAPHQL_RESPONSE, JSON, Accepted, negotiate
from gateway.transports.refusals import refusal
from gateway.transports.sockets import Sockets

_JSON, _GRAPHQL_RESPONSE = (f"{name}; charset=utf-8".encode() for name in (JSON, GRAPHQL_RESPONSE))
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_HEADERS = ((b"vary", b"accept"), _NO_SNIFFING)
_encode = msgspec.json.Encoder().encode

_Added = tuple[tuple[bytes, bytes], ...]


class GraphQLApp:
    def __init__(
        self,
        service: Service,
        *,
        max_body_bytes: int = DEFAULT_LIMITS.body_bytes,
        heartbeat: float = HEARTBEAT_SECONDS,
        idle_seconds: float = IDLE_SECONDS,
        max_age: int = 0,
        forwarded: Sequence[str] = (),
        check_origin: Callable[[Scope], None] = lambda _: None,
    ) -> None:
        """`max_age` and `forwarded` are as `headers_for` takes them. `check_origin` may refuse a socket."""
        self._service = service
        self._max_age = max_age
        self._forwarded = forwarded
        self._max_body_bytes = max_body_bytes
        self._streams = EventStreams(heartbeat)
        self._large_requests = LargeRequests(max_body_bytes)
        self._sockets = Sockets(
            service, max_body_bytes, self._large_requests, heartbeat, idle_seconds, check_origin
        )
        self._graphiql = GraphiQL()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self.serve_http(scope, receive, send, gives_id=False)
        elif scope["type"] == "websocket":
            await self._sockets.serve(scope, receive, send)

    async def serve_http(self, scope: Scope, receive: Receive, send: Send, gives_id: bool = True) -> None:
        given, method = dict(scope["headers"]), scope["method"]
        held_id = request_ids.begin(given.get(RAW_HEADER)) if gives_id else []
        added: _Added = ((RAW_HEADER, held_id[0]),) if gives_id else ()
        accepted = _negotiate(given.get(b"accept"))
        content_type = _GRAPHQL_RESPONSE if accepted.answer == GRAPHQL_RESPONSE else _JSON
        visit = reply = None
        try:
            if accepted.page and method == "GET":
                return await self._graphiql.send_page(send, added)
            visit = await self._service.admit_uncounted(scope, given)
            added += visit.headers
            if accepted.answer is None:
                raise RefusedRequestError(
                    406, f"Accept one of {GRAPHQL_RESPONSE}, {JSON} and {EVENT_STREAM}."
                )
            sent = await read_sent(scope, receive, given.get(b"content-type"), self._max_body_bytes)
            known = None if accepted.answer == EVENT_STREAM else self._service.recall(visit, method, sent)
            status, reply = (
                (200, known) if known else await self._answer(visit, sent, scope, receive, accepted)
            )
            if not isinstance(reply, Reply):
                await self._streams.serve(receive, send, reply, added)
            elif method == "POST":
                await respond(send, status, reply.body, content_type, _HEADERS + added)
            else:
                max_age = self._max_age if reply.is_persisted else 0
                caching = headers_for(reply.etag, visit.caller.identity, max_age, self._forwarded)
                headers = (*caching, _NO_SNIFFING, *added)
                if b"if-none-match" in given and is_unchanged(scope, headers):
                    await send({"type": "http.response.start", "status": 304, "headers": list(headers)})
                    await send({"type": "http.response.body", "body": b""})
                else:
                    await respond(send, status, reply.body, content_type, headers)
        except ClientGoneError:
            pass
        except Exception as error:
            if reply is not None:  # The answer has begun.
                raise
            await self._refuse(send, error, visit, content_type, added)
        finally:
            held_id.clear()

    def close(self) -> None:
        """Ends the open streams and sockets, which a server that is shutting down would wait for."""
        self._streams.close()
        self._sockets.close()

    async def _refuse(
        self, send: Send, error: Exception, visit: Visit | None, content_type: bytes, added: _Added
    ) -> None:
        if visit is None or isinstance(error, RefusedRequestError):
            self._service.count_refusal(visit.began if visit else monotonic(), error)
        status, answer, headers = refusal(error)
        headers = (*_HEADERS, (b"cache-control", b"no-store"), *headers, *added)
        await respond(send, status, _encode(answer), content_type, headers)

    async def _answer(
        self, visit: Visit, sent: bytes, scope: Scope, receive: Receive, accepted: Accepted
    ) -> tuple[int, Reply | Frames]:
        request = decode_request(scope["method"], sent)
        try:
            prepared = await self._service.prepare(visit, request)
            kind = prepared.operation.type
            if kind is not OperationType.QUERY:
                _check_allowed(kind, scope["method"], accepted)
            if kind is OperationType.SUBSCRIPTION:
                last_event_id = header(scope, b"last-event-id")
                memory = self._large_requests.holding(head_size(scope) + len(sent))
                return 200, subscribed(self._service, visit, prepared, request, last_event_id, memory)
            if accepted.answer == EVENT_STREAM:
                if kind is OperationType.MUTATION:
                    # Run before the stream begins, because a stream is cancelled when its client leaves.
                    answer = await answer_or_errors(self._service, visit, prepared, request.variables)
                    return 200, only(answer)
                return 200, answered(self._service, visit, prepared, request.variables)
            async with cancelled_on_disconnect(receive) if kind is OperationType.QUERY else nullcontext():
                return 200, await self._service.reply(visit, prepared, request, scope["method"], sent)
        except RequestError as error:
            answer = {"errors": error.errors}
            if accepted.answer == EVENT_STREAM:
                # An EventSource cannot read the body of a refusal, so graphql-sse sends it as an event.
                return 200, only(answer)
            # Clients of plain JSON read the body of a 200 alone.
            return (400 if accepted.answer == GRAPHQL_RESPONSE else 200), Reply(_encode(answer))


@lru_cache(maxsize=64)
def _negotiate(accept: bytes | None) -> Accepted:
    return negotiate(accept.decode("latin-1") if accept else None)


def _check_allowed(kind: OperationType, method: str, accepted: Accepted) -> None:
    if kind is OperationType.MUTATION and method != "POST":
        raise RefusedRequestError(405, "Send a mutation by POST.", [(b"allow", b"POST")])
    if kind is OperationType.SUBSCRIPTION and not accepted.stream:
        raise RefusedRequestError(406, f"Send a subscription with Accept: {EVENT_STREAM}.")
