"""Converts exceptions to the GraphQL errors that a client sees.

An error that the client did not cause is logged, and the client gets only a generic message.
"""

import logging

from core.asgi import Headers
from core.errors import UnavailableError
from core.graphql_http import OverLimitError, RefusedRequestError
from gateway.errors import Code, RequestError, coded_error, with_request_id
from gateway.subgraph import Json
from gateway.subscriptions.following import UpstreamLostError

logger = logging.getLogger(__name__)

_CODES = {
    401: Code.UNAUTHENTICATED,
    403: Code.FORBIDDEN,
    429: Code.RATE_LIMITED,
    503: Code.SUBGRAPH_UNAVAILABLE,
}


def refusal(error: Exception) -> tuple[int, Json, Headers]:
    """Returns the status, body and headers of the HTTP response for an exception."""
    if isinstance(error, UnavailableError):
        logger.warning("a GraphQL request was refused: %s", error)
        error = RefusedRequestError(503, "This cannot be answered right now.", [(b"retry-after", b"2")])
    if not isinstance(error, RefusedRequestError):
        logger.error("a GraphQL request failed", exc_info=error)
        generic_error = coded_error(Code.INTERNAL_SERVER_ERROR, "Internal server error.")
        return 500, {"errors": [with_request_id(generic_error)]}, ()
    code = _CODES.get(error.status, Code.BAD_USER_INPUT)
    if isinstance(error, OverLimitError) and code is not Code.RATE_LIMITED:
        code = Code.LIMIT_EXCEEDED
    return error.status, {"errors": [coded_error(code, str(error))]}, error.headers


def errors_of(error: Exception) -> list[Json]:
    """Returns only the GraphQL errors, for an event stream or a WebSocket, which has no status to send."""
    if isinstance(error, RequestError | UpstreamLostError):
        return error.errors
    return list(refusal(error)[1]["errors"])
