"""The request handling that every REST route shares.

Each route is implemented by running GraphQL operations through a `GraphClient`. `graph_router` builds a
FastAPI router whose routes authenticate the caller, check the body against its limits, add caching headers,
and return every error as problem details (RFC 9457).
"""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from barograph.rest.graph_client import GraphClient
from barograph.serving import problems
from barograph.serving.problems import problem
from core.http.asgi import BodyTooLargeError, ClientGoneError, Message, cancelled_on_disconnect, read_body
from core.http.graphql import GraphQLRequest, Json, OverLimitError, RejectedRequestError
from gateway.errors import ErrorCode, RequestError
from gateway.persisted.http_caching import cache_headers, is_unchanged
from gateway.service import GatewayService

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

DEFAULT_MAX_BODY_BYTES = 64 * 2**10
MAX_NESTING = 8
RETRY_AFTER_SECONDS = 5
_TOO_DEEP_MESSAGE = f"The body is nested deeper than the limit of {MAX_NESTING} levels."

# The HTTP status for each GraphQL error code.
STATUS_BY_CODE: dict[str, int] = {
    ErrorCode.UNAUTHENTICATED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.PERSISTED_QUERY_REQUIRED: 403,
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.CURSOR_EXPIRED: 410,
    ErrorCode.BAD_USER_INPUT: 422,
    ErrorCode.LIMIT_EXCEEDED: 422,
    ErrorCode.RATE_LIMITED: 429,
    ErrorCode.SUBGRAPH_UNAVAILABLE: 503,
    ErrorCode.CHANNEL_TIMEOUT: 504,
    ErrorCode.INTERNAL_SERVER_ERROR: 500,
    # REST routes run our own fixed operations, so an invalid operation is our bug.
    ErrorCode.GRAPHQL_PARSE_FAILED: 500,
    ErrorCode.GRAPHQL_VALIDATION_FAILED: 500,
    ErrorCode.PERSISTED_QUERY_NOT_FOUND: 500,
}
# Where several codes share a status, the first one listed is used.
_CODE_BY_STATUS = {status: code for code, status in reversed(STATUS_BY_CODE.items())}
_RETRY_HEADER = {"retry-after": str(RETRY_AFTER_SECONDS)}
_HEADERS_BY_STATUS = {401: {"www-authenticate": "Bearer"}, 429: _RETRY_HEADER, 503: _RETRY_HEADER}

# The OpenAPI descriptions of error responses. Partners (third-party API clients) may use only GraphQL.
_COMMON_ERRORS = {
    401: "The token is not valid, or is missing where one is needed.",
    403: "The caller may not do this. Partners may not use any REST route.",
    404: "There is no such location, station, user, post or route.",
    422: "A parameter or a field is wrong.",
    429: "The caller is over its rate limit.",
    503: "A subgraph that the response needs is down. Trying again is safe.",
}
_BODY_ERRORS = {
    400: "The body is not JSON, or is nested too deeply.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not application/json.",
}
_SIGNED_IN_SECURITY: list[dict[str, list[str]]] = [{"accessToken": []}, {"session": []}]


def graph_router(
    tag: str, *, signed_in: bool = False, max_body_bytes: int = DEFAULT_MAX_BODY_BYTES
) -> APIRouter:
    """Returns a router under `/v1` whose routes authenticate the caller and can run GraphQL operations.

    `tag` groups the routes in OpenAPI. `signed_in` also affects only OpenAPI, because access is enforced when
    the operation runs.
    """

    class Route(APIRoute):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.openapi_extra = {
                # In OpenAPI, the empty requirement means that credentials are optional.
                "security": _SIGNED_IN_SECURITY if signed_in else [{}, *_SIGNED_IN_SECURITY]
            }
            self.responses |= problems.openapi_responses(
                _COMMON_ERRORS | (_BODY_ERRORS if self.body_field else {})
            )
            if self.methods == {"GET"}:
                self.responses["304"] = {
                    "description": "The response still has the ETag given in If-None-Match."
                }

        def get_route_handler(self) -> Handler:
            handler, limit = super().get_route_handler(), max_body_bytes if self.body_field else None
            return partial(_serve, handler=handler, body_limit=limit)

    return APIRouter(prefix="/v1", tags=[tag], route_class=Route)


def as_json(value: object, status: int = 200) -> Response:
    """Encodes a GraphQL result as it is. A route's `response_model` only documents the response."""
    return Response(msgspec.json.encode(value), status, media_type="application/json")


async def _serve(request: Request, handler: Handler, body_limit: int | None) -> Response:
    """Authenticates and rate-limits the caller, runs the route, and adds the caching headers."""
    service: GatewayService = request.app.state.service
    try:
        context = await service.admit(request.scope)
    except RejectedRequestError as error:
        return rejection_response(error)
    graph = request.state.graph = GraphClient(service, context)
    response = await _run_handler(request, handler, body_limit)
    if request.method == "GET" and response.status_code == 200:
        response = _with_cache_headers(request, graph, response)
    else:
        response.headers["cache-control"] = "no-store"
    response.raw_headers += [*context.headers, (b"x-content-type-options", b"nosniff")]
    return response


def _with_cache_headers(request: Request, graph: GraphClient, response: Response) -> Response:
    """Adds the ETag and Cache-Control headers, and responds with 304 if the client's copy is current."""
    # A provisional response is treated like a GraphQL result with errors: it gets `no-store` and no ETag.
    result: Json = {"errors": []} if graph.is_provisional else {}
    headers = list(
        cache_headers(GraphQLRequest(graph.operation), graph.identity, result, bytes(response.body))
    )
    if is_unchanged(request.scope, headers):
        response = Response(status_code=304)
    response.raw_headers += headers
    return response


async def _run_handler(request: Request, handler: Handler, body_limit: int | None) -> Response:
    """Runs the route, and turns its errors into problem details. A GET is cancelled if its client leaves."""
    try:
        if request.method == "GET":
            async with cancelled_on_disconnect(request.receive):
                return await handler(request)
        return await handler(await with_checked_body(request, body_limit) if body_limit else request)
    except RequestValidationError as error:
        return await problems.handle_validation_error(request, error)
    except RejectedRequestError as error:
        return rejection_response(error)
    except RequestError as error:
        return graphql_error_response(error)
    except ClientGoneError:
        return Response(status_code=400)


async def with_checked_body(request: Request, limit: int) -> Request:
    """Reads the body and checks its size, media type and nesting before FastAPI parses it.

    Returns a request from which the body can be read again.
    """
    try:
        body = await read_body(request.scope, request.receive, limit)
    except BodyTooLargeError as error:
        raise OverLimitError(413, str(error)) from None
    if body:
        _check_json(body, request.headers.get("content-type", ""))

    async def replay_body() -> Message:
        return {"type": "http.request", "body": body}

    return Request(request.scope, replay_body)


def _check_json(body: bytes, content_type: str) -> None:
    if content_type.partition(";")[0].strip().lower() != "application/json":
        raise RejectedRequestError(415, "Send the body with Content-Type: application/json.")
    try:
        # Unlike FastAPI's parser, msgspec rejects NaN and unpaired surrogates, which no data store accepts.
        value = msgspec.json.decode(body)
    except RecursionError:
        raise OverLimitError(400, _TOO_DEEP_MESSAGE) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RejectedRequestError(400, f"The body is not JSON in UTF-8: {error}") from None
    if not _is_within_depth(value, MAX_NESTING):
        raise OverLimitError(400, _TOO_DEEP_MESSAGE)


def _is_within_depth(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_within_depth(child, levels - 1) for child in children)


def graphql_error_response(error: RequestError) -> JSONResponse:
    """Converts a GraphQL error to a problem details response."""
    status = STATUS_BY_CODE.get(error.code, 500)
    return problem(status, str(error), _HEADERS_BY_STATUS.get(status), code=error.code)


def rejection_response(error: RejectedRequestError) -> JSONResponse:
    """Converts an HTTP-level rejection to a problem details response, with a matching GraphQL error code."""
    error_headers = {name.decode().lower(): value.decode("latin-1") for name, value in error.headers}
    default_code = ErrorCode.LIMIT_EXCEEDED if isinstance(error, OverLimitError) else ErrorCode.BAD_USER_INPUT
    code = _CODE_BY_STATUS.get(error.status, default_code)
    return problem(
        error.status, str(error), _HEADERS_BY_STATUS.get(error.status, {}) | error_headers, code=code
    )
