"""The GraphQL error codes that clients see, and the exception that rejects a whole request."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, Self

from core.observability import request_ids
from gateway.subgraphs.protocol import Json


class ErrorCode(StrEnum):
    """The values of `extensions.code`."""

    GRAPHQL_PARSE_FAILED = "GRAPHQL_PARSE_FAILED"
    GRAPHQL_VALIDATION_FAILED = "GRAPHQL_VALIDATION_FAILED"
    BAD_USER_INPUT = "BAD_USER_INPUT"
    UNAUTHENTICATED = "UNAUTHENTICATED"
    FORBIDDEN = "FORBIDDEN"
    NOT_FOUND = "NOT_FOUND"
    RATE_LIMITED = "RATE_LIMITED"
    LIMIT_EXCEEDED = "LIMIT_EXCEEDED"
    CURSOR_EXPIRED = "CURSOR_EXPIRED"
    CHANNEL_TIMEOUT = "CHANNEL_TIMEOUT"
    PERSISTED_QUERY_NOT_FOUND = "PERSISTED_QUERY_NOT_FOUND"
    PERSISTED_QUERY_REQUIRED = "PERSISTED_QUERY_REQUIRED"
    SUBGRAPH_UNAVAILABLE = "SUBGRAPH_UNAVAILABLE"
    INTERNAL_SERVER_ERROR = "INTERNAL_SERVER_ERROR"


UNEXPECTED_ERROR_CODES = (None, ErrorCode.INTERNAL_SERVER_ERROR, "DOWNSTREAM_SERVICE_ERROR")
"""The codes of errors that were not raised on purpose. None stands for an error without a code."""


def coded_error(code: str, message: str) -> Json:
    return {"message": message, "extensions": {"code": str(code)}}


def with_request_id(error: Json) -> Json:
    """Adds the request id to an error's extensions, so that the error can be found in the logs.

    A response header cannot always carry the id: a WebSocket message has no headers, and a subscription runs
    under an id of its own, because it may serve several clients.
    """
    if id := request_ids.current():
        error["extensions"] = {**error.get("extensions", {}), "requestId": id}
    return error


def error_codes(errors: Iterable[Any]) -> Iterator[str | None]:
    """Yields each error's `extensions.code`, or None. A subgraph's errors may be malformed."""
    for error in errors:
        match error:
            case {"extensions": {"code": str(code)}}:
                yield code
            case _:
                yield None


def has_server_error(errors: Iterable[Any]) -> bool:
    """Whether any of the errors was caused by the server and not by the caller."""
    return any(
        code in UNEXPECTED_ERROR_CODES or code == ErrorCode.SUBGRAPH_UNAVAILABLE
        for code in error_codes(errors)
    )


class RequestError(Exception):
    """A request that is rejected before execution. Its response has `errors` and no `data`."""

    def __init__(self, errors: list[Json]) -> None:
        super().__init__(errors[0]["message"])
        self.errors = errors
        self.code: str = errors[0]["extensions"]["code"]

    @classmethod
    def with_code(cls, code: str, message: str) -> Self:
        return cls([coded_error(code, message)])
