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

_ANY_ROUTE = {
    401: "The token is not valid, or is missing where one is needed.",
    403: "The caller may not do this. Partners may use no REST route.",
    404: "There is no such location, user, post or route.",
    422: "A parameter or a field is wrong.",
    429: "The caller is over its rate limit.",
    503: "The part of the graph that holds the answer is down. Trying again is safe.",
}
_WITH_BODY = {
    400: "The body is not JSON, or is nested too deeply.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not application/json.",
}
_SIGNED_IN: list[dict[str, list[str]]] = [{"accessToken": []}, {"session": []}]


def graph_router(tag: str, *, signed_in: bool = False, max_body_bytes: int = bodies.MAX_BYTES) -> APIRouter:
    """`signed_in` is for the description; it is the graph that refuses."""

    class Route(APIRoute):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.openapi_extra = {"security": _SIGNED_IN if signed_in else [{}, *_SIGNED_IN]}
            self.responses |= problems.described(_ANY_ROUTE | (_WITH_BODY if self.body_field else {}))
            if self.methods == {"GET"}:
                self.responses["304"] = {"description": "The answer still has the ETag in If-None-Match."}

        def get_route_handler(self) -> Handler:
            handler, limit = super().get_route_handler(), max_body_bytes if self.body_field else None
            return partial(_serve, handler=handler, body_limit=limit)

    return APIRouter(prefix="/v1", tags=[tag], route_class=Route)


def as_json(value: object, status: int = 200) -> Response:
    """The graph has shaped it already, so a route's `response_model` only describes it."""
    return Response(msgspec.json.encode(value), status, media_type="application/json")


async def _serve(request: Request, handler: Handler, body_limit: int | None) -> Response:
    service: Service = request.app.state.service
    try:
        visit = await service.admit(request.scope)
    except RefusedRequestError as error:
        return statuses.of_refusal(error)
    graph = request.state.graph = CallersGraph(service, visit)
    response = await _answer(request, handler, body_limit)
    if request.method == "GET" and response.status_code == 200:
        response = _cacheable(request, graph, response)
    else:
        response.headers["cache-control"] = "no-store"
    response.raw_headers += [*visit.headers, (b"x-content-type-options", b"nosniff")]
    return response


def _cacheable(request: Request, graph: CallersGraph, response: Response) -> Response:
    answer = {"errors": graph.outages} if graph.outages else {}
    headers = list(
        cache_headers(GraphQLRequest(graph.operation), graph.identity, answer, bytes(response.body))
    )
    if is_unchanged(request.scope, headers):
        response = Response(status_code=304)
    response.raw_headers += headers
    return response


async def _answer(request: Request, handler: Handler, body_limit: int | None) -> Response:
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
