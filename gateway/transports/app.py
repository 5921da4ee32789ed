"""The ASGI app for `/graphql`.

It serves GraphQL over HTTP, server-sent events and WebSockets, and the GraphiQL page, without a web
framework.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache
from time import monotonic

import msgspec
from graphql import OperationType

from core.http.asgi import ClientGoneError, Receive, Scope, Send, cancelled_on_disconnect, header, respond
from core.http.graphql import RejectedRequestError, decode_request, read_raw_request
from core.http.sse import HEARTBEAT_SECONDS, EventStreams
from core.observability import request_ids
from core.observability.request_ids import RAW_HEADER
from core.settings.process import IDLE_TIMEOUT_SECONDS
from gateway.admission import RequestContext
from gateway.cache.responses import EncodedResponse
from gateway.errors import RequestError
from gateway.limits import DEFAULT_LIMITS
from gateway.persisted.http_caching import cache_headers_for_etag, is_unchanged
from gateway.service import GatewayService
from gateway.transports.errors import error_response
from gateway.transports.event_stream import (
    Frames,
    query_frames,
    result_or_errors,
    single_result_frames,
    subscription_frames,
)
from gateway.transports.graphiql import GraphiQL
from gateway.transports.negotiation import EVENT_STREAM, GRAPHQL_RESPONSE, JSON, AcceptedTypes, negotiate
from gateway.transports.request_memory import RequestMemoryLimit, request_head_size
from gateway.transports.websockets import WebSocketTransport

_JSON_CONTENT_TYPE, _GRAPHQL_CONTENT_TYPE = (
    f"{name}; charset=utf-8".encode() for name in (JSON, GRAPHQL_RESPONSE)
)
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_COMMON_HEADERS = ((b"vary", b"accept"), _NO_SNIFFING)
_encode = msgspec.json.Encoder().encode

_ExtraHeaders = tuple[tuple[bytes, bytes], ...]


class GraphQLApp:
    def __init__(
        self,
        service: GatewayService,
        *,
        max_body_bytes: int = DEFAULT_LIMITS.body_bytes,
        heartbeat: float = HEARTBEAT_SECONDS,
        idle_seconds: float = IDLE_TIMEOUT_SECONDS,
        max_age: int = 0,
        forwarded: Sequence[str] = (),
        check_origin: Callable[[Scope], None] = lambda _: None,
    ) -> None:
        """`heartbeat` is the number of seconds between keep-alive messages on streams and WebSockets.

        `max_age` is how many seconds a CDN may cache a persisted query's response. `forwarded` names the
        request headers that are passed on to subgraphs. `check_origin` raises an error to reject a WebSocket
        handshake.
        """
        self._service = service
        self._max_age = max_age
        self._forwarded = forwarded
        self._max_body_bytes = max_body_bytes
        self._streams = EventStreams(heartbeat)
        self._request_memory = RequestMemoryLimit(max_body_bytes)
        self._sockets = WebSocketTransport(
            service, max_body_bytes, self._request_memory, heartbeat, idle_seconds, check_origin
        )
        self._graphiql = GraphiQL()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self.serve_http(scope, receive, send, assign_request_id=False)
        elif scope["type"] == "websocket":
            await self._sockets.serve(scope, receive, send)

    async def serve_http(
        self, scope: Scope, receive: Receive, send: Send, assign_request_id: bool = True
    ) -> None:
        """Serves one HTTP request.

        With `assign_request_id`, it also sets the request id and returns it in a header.
        """
        request_headers, method = dict(scope["headers"]), scope["method"]
        # `id_holder` is a list that holds only the request id. It is cleared at the end, so that background
        # tasks that the request started do not keep the id.
        id_holder = request_ids.begin(request_headers.get(RAW_HEADER)) if assign_request_id else []
        extra_headers: _ExtraHeaders = ((RAW_HEADER, id_holder[0]),) if assign_request_id else ()
        accepted = _negotiate(request_headers.get(b"accept"))
        content_type = (
            _GRAPHQL_CONTENT_TYPE if accepted.media_type == GRAPHQL_RESPONSE else _JSON_CONTENT_TYPE
        )
        context = response = None
        try:
            # `page` means that the client prefers HTML, as a browser does.
            if accepted.page and method == "GET":
                return await self._graphiql.send_page(send, extra_headers)
            # This authenticates and rate-limits the request. "Uncounted" means that it leaves a rejection out
            # of the metrics, so `_send_error` counts it.
            context = await self._service.admit_uncounted(scope, request_headers)
            extra_headers += context.headers
            if accepted.media_type is None:
                raise RejectedRequestError(
                    406, f"Accept one of {GRAPHQL_RESPONSE}, {JSON} and {EVENT_STREAM}."
                )
            raw_request = await read_raw_request(
                scope, receive, request_headers.get(b"content-type"), self._max_body_bytes
            )
            cached = (
                None
                if accepted.media_type == EVENT_STREAM
                else self._service.cached_response(context, method, raw_request)
            )
            status, response = (
                (200, cached)
                if cached
                else await self._execute(context, raw_request, scope, receive, accepted)
            )
            if not isinstance(response, EncodedResponse):
                await self._streams.serve(receive, send, response, extra_headers)
            elif method == "POST":
                await respond(send, status, response.body, content_type, _COMMON_HEADERS + extra_headers)
            else:
                max_age = self._max_age if response.is_persisted else 0
                caching_headers = cache_headers_for_etag(
                    response.etag, context.caller.identity, max_age, self._forwarded
                )
                headers = (*caching_headers, _NO_SNIFFING, *extra_headers)
                if b"if-none-match" in request_headers and is_unchanged(scope, headers):
                    await send({"type": "http.response.start", "status": 304, "headers": list(headers)})
                    await send({"type": "http.response.body", "body": b""})
                else:
                    await respond(send, status, response.body, content_type, headers)
        except ClientGoneError:
            pass
        except Exception as error:
            if response is not None:  # The response has started, so an error response cannot be sent.
                raise
            await self._send_error(send, error, context, content_type, extra_headers)
        finally:
            id_holder.clear()

    def close(self) -> None:
        """Ends the open event streams and WebSockets, so that a server shutdown does not wait for them."""
        self._streams.close()
        self._sockets.close()

    async def _send_error(
        self,
        send: Send,
        error: Exception,
        context: RequestContext | None,
        content_type: bytes,
        extra_headers: _ExtraHeaders,
    ) -> None:
        if context is None or isinstance(error, RejectedRequestError):
            self._service.count_rejection(context.started_at if context else monotonic(), error)
        status, result, headers = error_response(error)
        headers = (*_COMMON_HEADERS, (b"cache-control", b"no-store"), *headers, *extra_headers)
        await respond(send, status, _encode(result), content_type, headers)

    async def _execute(
        self,
        context: RequestContext,
        raw_request: bytes,
        scope: Scope,
        receive: Receive,
        accepted: AcceptedTypes,
    ) -> tuple[int, EncodedResponse | Frames]:
        """Returns the status, and either the complete response or the frames of an event stream."""
        request = decode_request(scope["method"], raw_request)
        try:
            prepared = await self._service.prepare(context, request)
            operation_type = prepared.operation.type
            if operation_type is not OperationType.QUERY:
                _check_allowed(operation_type, scope["method"], accepted)
            if operation_type is OperationType.SUBSCRIPTION:
                last_event_id = header(scope, b"last-event-id")
                memory_reservation = self._request_memory.reserve(request_head_size(scope) + len(raw_request))
                return 200, subscription_frames(
                    self._service, context, prepared, request, last_event_id, memory_reservation
                )
            if accepted.media_type == EVENT_STREAM:
                if operation_type is OperationType.MUTATION:
                    # A mutation runs before the stream starts, because a stream is cancelled when its client
                    # disconnects.
                    result = await result_or_errors(self._service, context, prepared, request.variables)
                    return 200, single_result_frames(result)
                return 200, query_frames(self._service, context, prepared, request.variables)
            async with (
                cancelled_on_disconnect(receive) if operation_type is OperationType.QUERY else nullcontext()
            ):
                return 200, await self._service.respond(
                    context, prepared, request, scope["method"], raw_request
                )
        except RequestError as error:
            result = {"errors": error.errors}
            if accepted.media_type == EVENT_STREAM:
                # An EventSource cannot read the body of an error response, so graphql-sse sends the errors as
                # an event.
                return 200, single_result_frames(result)
            # Clients that accept only application/json read the body only if the status is 200.
            return (400 if accepted.media_type == GRAPHQL_RESPONSE else 200), EncodedResponse(_encode(result))


@lru_cache(maxsize=64)
def _negotiate(accept: bytes | None) -> AcceptedTypes:
    return negotiate(accept.decode("latin-1") if accept else None)


def _check_allowed(operation_type: OperationType, method: str, accepted: AcceptedTypes) -> None:
    if operation_type is OperationType.MUTATION and method != "POST":
        raise RejectedRequestError(405, "Send a mutation by POST.", [(b"allow", b"POST")])
    if operation_type is OperationType.SUBSCRIPTION and not accepted.stream:
        raise RejectedRequestError(406, f"Send a subscription with Accept: {EVENT_STREAM}.")
