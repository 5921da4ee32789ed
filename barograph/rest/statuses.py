"""The HTTP status of each of the graph's error codes."""

from fastapi.responses import JSONResponse

from barograph.serving.problems import problem
from core.graphql_http import OverLimitError, RefusedRequestError
from gateway.errors import Code, RequestError

RETRY_SECONDS = 5

# The HTTP status for each GraphQL error code.
STATUSES: dict[str, int] = {
    Code.UNAUTHENTICATED: 401,
    Code.FORBIDDEN: 403,
    Code.PERSISTED_QUERY_REQUIRED: 403,
    Code.NOT_FOUND: 404,
    Code.CURSOR_EXPIRED: 410,
    Code.BAD_USER_INPUT: 422,
    Code.LIMIT_EXCEEDED: 422,
    Code.RATE_LIMITED: 429,
    Code.SUBGRAPH_UNAVAILABLE: 503,
    Code.INTERNAL_SERVER_ERROR: 500,
    # REST routes run our own fixed operations, so an invalid operation is our bug.
    Code.GRAPHQL_PARSE_FAILED: 500,
    Code.GRAPHQL_VALIDATION_FAILED: 500,
    Code.PERSISTED_QUERY_NOT_FOUND: 500,
}
_CODE_BY_STATUS = {status: code for code, status in reversed(STATUSES.items())}
_RETRY_HEADER = {"retry-after": str(RETRY_SECONDS)}
_HEADERS_BY_STATUS = {401: {"www-authenticate": "Bearer"}, 429: _RETRY_HEADER, 503: _RETRY_HEADER}


def of_graph(error: RequestError) -> JSONResponse:
    """Converts a GraphQL error to a problem details response."""
    status = STATUSES.get(error.code, 500)
    return problem(status, str(error), _HEADERS_BY_STATUS.get(status), code=error.code)


def of_refusal(error: RefusedRequestError) -> JSONResponse:
    """Converts an HTTP-level rejection to a problem details response, with a matching GraphQL error code."""
    error_headers = {name.decode().lower(): value.decode("latin-1") for name, value in error.headers}
    default_code = Code.LIMIT_EXCEEDED if isinstance(error, OverLimitError) else Code.BAD_USER_INPUT
    code = _CODE_BY_STATUS.get(error.status, default_code)
    return problem(
        error.status, str(error), _HEADERS_BY_STATUS.get(error.status, {}) | error_headers, code=code
    )
