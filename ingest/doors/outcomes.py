"""How a request to any door can end."""

from core.asgi import BodyTooLargeError, ClientGoneError
from core.errors import UnavailableError
from core.graphql_http import RefusedRequestError
from core.rates.limiter import RateLimitedError
from ingest.intake import RefusedBodyError, UnknownKeyError

_BY_ERROR: dict[type[Exception], str] = {
    ClientGoneError: "abandoned",
    UnknownKeyError: "unknown_key",
    RateLimitedError: "rate_limited",
    BodyTooLargeError: "invalid",
    RefusedBodyError: "invalid",
    UnavailableError: "unavailable",
    Exception: "failed",
}
REFUSALS = tuple(dict.fromkeys(_BY_ERROR.values()))


def outcome(error: Exception) -> str:
    if isinstance(error, RefusedRequestError):
        return "unavailable" if error.status == 503 else "invalid"
    return next(name for kind, name in _BY_ERROR.items() if isinstance(error, kind))
