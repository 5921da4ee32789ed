"""What every route shares: the caller is admitted first, and a failure is answered as a problem."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from barograph.rest import bodies, statuses
from barograph.rest.graph import CallersGraph
from barograph.serving import problems
from core.asgi import ClientGoneError, cancelled_on_disconnect
from core.graphql_http import GraphQLRequest, RefusedRequestError
from gateway.errors import RequestError
from gateway.persisted.http_caching import cache_headers, is_unchanged
from gateway.service import Service

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_COMMON_ERRORS = {
    401: "The token is not valid, or is missing where one is needed.",
    403: "The caller may not do this. Partners may not use any REST route.",
    404: "There is no such location, user, post or route.",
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


def graph_router(tag: str, *, signed_in: bool = False, max_body_bytes: int = bodies.MAX_BYTES) -> APIRouter:
    """Returns a router under `/v1` whose routes authenticate the caller and run operations on the gateway.

    `signed_in` only affects the OpenAPI description. Access is enforced when the operation runs.
    """

    class Route(APIRoute):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.openapi_extra = {
                "security": _SIGNED_IN_SECURITY if signed_in else [{}, *_SIGNED_IN_SECURITY]
            }
            self.responses |= problems.described(_COMMON_ERRORS | (_BODY_ERRORS if self.body_field else {}))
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
    service: Service = request.app.state.service
    try:
        context = await service.admit(request.scope)
    except RefusedRequestError as error:
        return statuses.of_refusal(error)
    graph = request.state.graph = CallersGraph(service, context)
    response = await _run_handler(request, handler, body_limit)
    if request.method == "GET" and response.status_code == 200:
        response = _with_cache_headers(request, graph, response)
    else:
        response.headers["cache-control"] = "no-store"
    response.raw_headers += [*context.headers, (b"x-content-type-options", b"nosniff")]
    return response


def _with_cache_headers(request: Request, graph: CallersGraph, response: Response) -> Response:
    """Adds the ETag and Cache-Control headers, and responds with 304 if the client's copy is current."""
    result = {"errors": graph.outages} if graph.outages else {}
    headers = list(
        cache_headers(GraphQLRequest(graph.operation), graph.identity, result, bytes(response.body))
    )
    if is_unchanged(request.scope, headers):
        response = Response(status_code=304)
    response.raw_headers += headers
    return response


async def _run_handler(request: Request, handler: Handler, body_limit: int | None) -> Response:
    """Runs the route and turns its errors into problem details. A GET is cancelled on disconnect."""
    try:
        if request.method == "GET":
            async with cancelled_on_disconnect(request.receive):
                return await handler(request)
        return await handler(await bodies.with_checked_body(request, body_limit) if body_limit else request)
    except RequestValidationError as error:
        return await problems.invalid(request, error)
    except RefusedRequestError as error:
        return statuses.of_refusal(error)
    except RequestError as error:
        return statuses.of_graph(error)
    except ClientGoneError:
        return Response(status_code=400)
