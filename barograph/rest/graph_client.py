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

_PROVISIONAL_STATUSES = frozenset({"PENDING", "OVER_QUOTA", "PROVIDER_FAILING"})


class GraphClient:
    """Runs GraphQL operations as the caller of one REST request."""

    def __init__(self, service: GatewayService, context: RequestContext) -> None:
        self._service = service
        self._context = context
        self.operation = ""
        """The text of the last operation that was run."""
        self.is_provisional = False
        """Whether a part of the response is missing for the time being, so that no cache may keep it."""

    @property
    def identity(self) -> Identity | None:
        return self._context.caller.identity

    async def execute(
        self, operation: str, path: str, not_found_message: str = "", /, **variables: object
    ) -> Any:
        """Runs an operation and returns the value at the dotted `path` of its data.

        If that value is null, raises NOT_FOUND with `not_found_message`. If a temporary error affects only a
        field nested inside the value, the field stays null and is listed in its object's `unavailable`. Any
        other error is raised as a RequestError.
        """
        self.operation = operation
        result = await self._service.run(self._context, operation, variables)
        steps = path.split(".")
        value = _value_at(result.get("data"), steps)
        errors = [_with_error_code(error) for error in result.get("errors", ())]
        # Errors that the caller can fix are reported before those that the caller can only wait out.
        for error in sorted(errors, key=_is_temporary):
            *parent_path, field = error.get("path") or [None]
            parent = _value_at(result.get("data"), parent_path) if len(parent_path) >= len(steps) else None
            if not _is_temporary(error) or not isinstance(parent, dict):
                raise RequestError([error])
            parent["unavailable"] = sorted({*parent.get("unavailable", ()), field})
            self.is_provisional = True
        if value is None:
            raise RequestError.with_code(
                ErrorCode.NOT_FOUND, not_found_message or "The resource was not found."
            )
        self.is_provisional |= _awaits_forecast(value)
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


def _is_temporary(error: Json) -> bool:
    code = error["extensions"]["code"]
    # A point has no alerts while its caller is over the limit on new locations. The rest of the response is
    # still useful, above all because its `forecastStatus` explains the missing weather.
    is_refused_point = code == ErrorCode.LIMIT_EXCEEDED and error.get("path", [])[-1:] == ["alerts"]
    return bool(code == ErrorCode.SUBGRAPH_UNAVAILABLE or is_refused_point)


def _awaits_forecast(value: Any) -> bool:
    """Returns whether a fetch is unfinished or has failed for a location, or for any in a list or a page."""
    if isinstance(value, list):
        return any(map(_awaits_forecast, value))
    return isinstance(value, dict) and (
        value.get("forecastStatus") in _PROVISIONAL_STATUSES or _awaits_forecast(value.get("nodes"))
    )
