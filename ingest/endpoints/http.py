"""Body reading and error responses for the HTTP endpoints that receive stations' readings."""

from collections.abc import Awaitable
from typing import Self

from core.errors import UnavailableError
from core.http.asgi import (
    BodyTooLargeError,
    ClientGoneError,
    Receive,
    Scope,
    Send,
    prioritize,
    read_body,
    respond_problem,
)
from core.http.graphql import RejectedRequestError
from core.rates.limiter import RateLimitedError
from ingest.appender import ByteBudget
from ingest.intake import (
    RETRY_AFTER_SECONDS,
    Intake,
    RejectedBodyError,
    UnknownKeyError,
    error_outcome,
    report_outage,
)


class BudgetedBody:
    """Reads the request body of an authenticated station.

    Each byte counts against the memory budget from when it arrives until the `with` block ends.
    """

    def __init__(self, budget: ByteBudget) -> None:
        self._budget = budget
        self._reserved = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._budget.release(self._reserved)

    def read(self, scope: Scope, receive: Receive, limit: int) -> Awaitable[bytes]:
        """Reads the body, and rejects it if it is larger than `limit` bytes."""
        # This lets the request use the network buffers that the HTTP server reserves for stations' uploads.
        prioritize(scope)
        return read_body(scope, receive, limit, self._reserve)

    def _reserve(self, size: int) -> None:
        self._budget.reserve(size)
        self._reserved += size


async def respond_to_error(intake: Intake, send: Send, error: Exception, key_hint: str) -> None:
    """Counts the error for the metrics, and sends the matching response. Re-raises an unexpected error.

    `key_hint` tells the client how to send its key to this endpoint.
    """
    intake.rejections[error_outcome(error)] += 1
    match error:
        case ClientGoneError():
            pass
        case UnknownKeyError():
            await respond_problem(send, 401, f"{error} {key_hint}", [(b"www-authenticate", b"Bearer")])
        case RateLimitedError():
            await respond_problem(send, 429, str(error), error.headers)
        case BodyTooLargeError():
            await respond_problem(send, 413, str(error))
        case RejectedRequestError():
            await respond_problem(send, error.status, str(error), error.headers)
        case RejectedBodyError():
            errors = [
                {"item": item, "field": field_error.field, "detail": field_error.message}
                for item, field_error in error.errors
            ]
            await respond_problem(send, error.status, str(error), errors=errors)
        case UnavailableError():
            await respond_problem(
                send, 503, report_outage(error), [(b"retry-after", b"%d" % RETRY_AFTER_SECONDS)]
            )
        case _:
            raise error
