"""How a request to any door can end."""

from core.asgi import BodyTooLargeError, ClientGoneError
from core.errors import UnavailableError
from core.graphql_http import RefusedRequestError
from core.rates.limiter import RateLimitedError
from ingest.intake import RefusedBodyError, UnknownKeyError

_OUTCOME_BY_ERROR: dict[type[Exception], str] = {
    ClientGoneError: "abandoned",
    UnknownKeyError: "unknown_key",
    RateLimitedError: "rate_limited",
    BodyTooLargeError: "invalid",
    RefusedBodyError: "invalid",
    UnavailableError: "unavailable",
    Exception: "failed",
}
REFUSALS = tuple(dict.fromkeys(_OUTCOME_BY_ERROR.values()))


def outcome(error: Exception) -> str:
    """Returns the `outcome` label under which the metrics count a request that ended with this error."""
    if isinstance(error, RefusedRequestError):
        return "unavailable" if error.status == 503 else "invalid"
    return next(name for kind, name in _OUTCOME_BY_ERROR.items() if isinstance(error, kind))
