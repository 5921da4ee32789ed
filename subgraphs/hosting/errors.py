"""Formats a subgraph's errors for the client, and masks those that would reveal internal details."""

import logging
from collections.abc import Iterable, Sequence

from graphql import GraphQLError

from core.errors import BadInputError, UnavailableError
from core.http.graphql import Json
from core.work import WorkLimitError
from core.work.scheduler import BusyError

logger = logging.getLogger(__name__)


def request_error_response(errors: Iterable[GraphQLError], code: str) -> Json:
    """Returns the response, without `data`, to an operation that was rejected as a whole."""
    return {"errors": [{"message": error.message, "extensions": {"code": code}} for error in errors]}


def budget_error_response(error: WorkLimitError | BusyError) -> Json:
    """Returns the response to an operation that exceeded its CPU budget, or was shed under overload."""
    code = "LIMIT_EXCEEDED" if isinstance(error, WorkLimitError) else "SUBGRAPH_UNAVAILABLE"
    return request_error_response([GraphQLError(str(error))], code)


def execution_response(data: Json | None, errors: Sequence[GraphQLError] | None) -> Json:
    """Returns the response to an operation that was executed, with its errors masked."""
    return {"data": data, "errors": masked_errors(errors)} if errors else {"data": data}


def masked_errors(errors: Iterable[GraphQLError]) -> list[Json]:
    """Formats errors that resolvers raised. An unexpected one is logged and gets a generic message."""
    masked_by_cause: dict[int, tuple[str, Json]] = {}
    formatted = []
    for error in errors:
        cause = error.original_error or error
        # When a batched load fails, all its fields share one exception, which should be logged only once.
        if id(cause) not in masked_by_cause:
            masked_by_cause[id(cause)] = _mask(cause, error.path)
        message, extensions = masked_by_cause[id(cause)]
        entry: Json = {"message": message, "extensions": dict(extensions)}
        if error.path:
            entry["path"] = error.path
        formatted.append(entry)
    return formatted


def _mask(cause: Exception, path: list[str | int] | None) -> tuple[str, Json]:
    """Returns the message and the `extensions` that the client may see."""
    if isinstance(cause, GraphQLError) and cause.extensions and "code" in cause.extensions:
        return cause.message, cause.extensions
    if isinstance(cause, BadInputError):
        return str(cause), {"code": "BAD_USER_INPUT"}
    if isinstance(cause, UnavailableError):
        # The original message names internal servers, so it goes only to the log.
        logger.warning("Could not resolve %s: %s", path, cause)
        return "This field is unavailable for now. Try again shortly.", {"code": "SUBGRAPH_UNAVAILABLE"}
    logger.error("Could not resolve %s", path, exc_info=cause)
    return "Internal server error.", {"code": "INTERNAL_SERVER_ERROR"}
