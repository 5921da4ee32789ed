"""Converts exceptions to the GraphQL errors that a client sees.

An error that the client did not cause is logged, and the client gets only a generic message.
"""

import logging

from core.errors import UnavailableError
from core.http.asgi import Headers
from core.http.graphql import OverLimitError, RejectedRequestError
from gateway.errors import ErrorCode, RequestError, coded_error, with_request_id
from gateway.subgraphs.protocol import Json
from gateway.subscriptions.upstream import UpstreamLostError

logger = logging.getLogger(__name__)

_CODES_BY_STATUS = {
    401: ErrorCode.UNAUTHENTICATED,
    403: ErrorCode.FORBIDDEN,
    409: ErrorCode.UNAUTHENTICATED,
    429: ErrorCode.RATE_LIMITED,
    503: ErrorCode.SUBGRAPH_UNAVAILABLE,
}


def error_response(error: Exception) -> tuple[int, Json, Headers]:
    """Returns the status, body and headers of the HTTP response for an exception."""
    if isinstance(error, UnavailableError):
        logger.warning("a GraphQL request was rejected: %s", error)
        error = RejectedRequestError(503, "The service is temporarily unavailable.", [(b"retry-after", b"2")])
    if not isinstance(error, RejectedRequestError):
        logger.error("a GraphQL request failed", exc_info=error)
        generic_error = coded_error(ErrorCode.INTERNAL_SERVER_ERROR, "Internal server error.")
        return 500, {"errors": [with_request_id(generic_error)]}, ()
    code = _CODES_BY_STATUS.get(error.status, ErrorCode.BAD_USER_INPUT)
    if isinstance(error, OverLimitError) and code is not ErrorCode.RATE_LIMITED:
        code = ErrorCode.LIMIT_EXCEEDED
    return error.status, {"errors": [coded_error(code, str(error))]}, error.headers


def graphql_errors(error: Exception) -> list[Json]:
    """Returns only the GraphQL errors, for an event stream or a WebSocket, which has no status to send."""
    if isinstance(error, RequestError | UpstreamLostError):
        return error.errors
    return list(error_response(error)[1]["errors"])
