"""The GraphQL client through which REST routes run their operations on the gateway, in the same process.

A route receives it by declaring a parameter of the type `Graph`.
"""

from typing import Annotated, Any

from fastapi import Depends, Request

from core.http.graphql import Json
from core.security.identity import Identity
from gateway.admission import RequestContext
from gateway.errors import ErrorCode, RequestError, coded_error
from gateway.service import GatewayService


class GraphClient:
    """Runs GraphQL operations as the caller of one REST request."""

    def __init__(self, service: GatewayService, context: RequestContext) -> None:
        self._service = service
        self._context = context
        self.operation = ""
        """The text of the last operation that was run."""
        self.outages: list[Json] = []
        """The errors from unavailable subgraphs that left a part of the response null."""

    @property
    def identity(self) -> Identity | None:
        return self._context.caller.identity

    async def execute(
        self, operation: str, path: str, not_found_message: str = "", /, **variables: object
    ) -> Any:
        """Runs an operation and returns the value at the dotted `path` of its data.

        If that value is null, raises NOT_FOUND with `not_found_message`. If a subgraph outage affects only a
        field nested inside the value, the field stays null and is listed in its object's `unavailable`. Any
        other error is raised as a RequestError.
        """
        self.operation = operation
        result = await self._service.run(self._context, operation, variables)
        steps = path.split(".")
        value = _value_at(result.get("data"), steps)
        errors = [_with_error_code(error) for error in result.get("errors", ())]
        # Errors that the caller can fix are reported before outages, which the caller can only wait out.
        for error in sorted(errors, key=_is_outage):
            *parent_path, field = error.get("path") or [None]
            parent = _value_at(result.get("data"), parent_path) if len(parent_path) >= len(steps) else None
            if not _is_outage(error) or not isinstance(parent, dict):
                raise RequestError([error])
            parent["unavailable"] = sorted({*parent.get("unavailable", ()), field})
            self.outages.append(error)
        if value is None:
            raise RequestError.with_code(
                ErrorCode.NOT_FOUND, not_found_message or "The resource was not found."
            )
        return value


async def _get_graph(request: Request) -> GraphClient:
    graph: GraphClient = request.state.graph
    return graph


Graph = Annotated[GraphClient, Depends(_get_graph)]


def _value_at(value: Any, path: list[Any]) -> Any:
    for step in path:
        if value is None:
            break
        value = value[step]
    return value


def _with_error_code(error: Json) -> Json:
    if "code" in error.get("extensions", ()):
        return error
    return error | coded_error(ErrorCode.INTERNAL_SERVER_ERROR, error["message"])


def _is_outage(error: Json) -> bool:
    return bool(error["extensions"]["code"] == ErrorCode.SUBGRAPH_UNAVAILABLE)
