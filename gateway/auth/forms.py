"""Form and query string parsing, and response headers, that the OAuth and sign-in routes share."""

from typing import Protocol
from urllib.parse import parse_qsl

from core.http.asgi import Scope
from core.http.graphql import RejectedRequestError

MAX_FORM_BYTES = 16_384
MAX_PARAMETERS = 32
NO_STORE = (b"cache-control", b"no-store")
RETRY_SOON = (b"retry-after", b"5")


class FailedSignIns(Protocol):
    """The rate limit on failed sign-ins from each client address."""

    async def throttle_sign_in(self, scope: Scope) -> None:
        """Delays the sign-in if its address has failed too often."""

    async def count_failed_sign_in(self, scope: Scope) -> None: ...


def require_method(scope: Scope, method: str) -> None:
    if scope["method"] != method:
        raise RejectedRequestError(405, f"Send this request by {method}.", [(b"allow", method.encode())])


def parse_parameters(encoded: bytes) -> dict[str, str]:
    """Parses a URL-encoded form or query string, and rejects one that is too large or repeats a parameter."""
    if len(encoded) > MAX_FORM_BYTES:
        raise RejectedRequestError(400, f"The parameters are over the limit of {MAX_FORM_BYTES:,} bytes.")
    try:
        pairs = parse_qsl(encoded.decode(), errors="strict", max_num_fields=MAX_PARAMETERS)
    except ValueError:
        raise RejectedRequestError(400, f"Send up to {MAX_PARAMETERS} parameters, in UTF-8.") from None
    by_name = dict(pairs)
    if len(by_name) < len(pairs):
        raise RejectedRequestError(400, "A parameter is repeated. Send each only once.")
    return by_name
