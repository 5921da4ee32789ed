"""Authenticates each incoming request and applies the caller's rate limit, before any GraphQL is parsed.

A caller is anonymous, a signed-in user, or a partner (a third-party API client). Each kind has its own
limits.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from time import monotonic
from typing import NamedTuple

import msgspec

from core.errors import UnavailableError
from core.http.asgi import Scope
from core.http.graphql import RejectedRequestError
from core.rates.limiter import RateHeaders, RateLimitedError, RateLimits
from core.security.identity import Identity
from gateway.auth import InvalidTokenError
from gateway.limits.accounts import CostAccount, rate_limit_rejection
from gateway.subgraphs.protocol import Caller

SIGN_IN_DELAY_SECONDS = 0.5
EXPECTED_USER_HEADER = b"barograph-user"

_NO_HEADERS = Caller().headers
_INVALID_TOKEN_CHALLENGE = ((b"www-authenticate", b'Bearer error="invalid_token"'),)

logger = logging.getLogger(__name__)


class RequestContext(msgspec.Struct, frozen=True, gc=False):
    """What the gateway knows about a request once it has been admitted."""

    caller: Caller
    address: str
    """The client's IPv4 address, or its IPv6 /64 prefix."""
    headers: RateHeaders
    """The rate limit headers to add to the response."""
    token: str | None = None
    """The bearer or session token that identified the caller."""
    started_at: float = msgspec.field(default_factory=monotonic)

    @property
    def caller_id(self) -> str:
        """The id of the signed-in user or partner, or the address of an anonymous caller."""
        return self.caller.identity.id if self.caller.identity else self.address


class AuthFunctions(NamedTuple):
    """The two authentication steps: `session_token` reads a token from a request's cookie, and `identify`
    verifies any token.
    """

    identify: Callable[[str], Awaitable[Identity]]
    session_token: Callable[[Scope], str | None]


class Admission:
    def __init__(self, limits: RateLimits, auth: AuthFunctions | None, forwarded: Sequence[str] = ()) -> None:
        """`forwarded` names the request headers that are passed on to subgraphs.

        Without `auth`, the gateway verifies no tokens and leaves that to the subgraphs.
        """
        self._limits = limits
        self.client_address = limits.addresses.for_request
        self._auth = auth
        self._forwarded = [(name, name.encode()) for name in forwarded]

    async def admit(self, scope: Scope, request_headers: dict[bytes, bytes]) -> RequestContext:
        """Identifies the caller, and counts the request against their rate limit.

        Raises RejectedRequestError if the token is invalid or cannot be checked, the limit is used up, or the
        caller is not the user that the request names.
        """
        started_at = monotonic()
        address, limits, identity, token = self.client_address(scope), self._limits, None, None
        try:
            if self._auth and (b"authorization" in request_headers or b"cookie" in request_headers):
                identity, token = await self._identify(
                    self._auth, scope, request_headers.get(b"authorization")
                )
            if identity is None:
                limiter, key = limits.anonymous, address
            else:
                limiter, key = limits.partner if identity.is_partner else limits.user, identity.id
            rate_headers = await limiter.count(key) if limiter else ()
        except RateLimitedError as error:
            raise rate_limit_rejection(error) from None
        if EXPECTED_USER_HEADER in request_headers and self._auth:
            _check_expected_user(request_headers[EXPECTED_USER_HEADER], identity)
        forwarded_headers = _NO_HEADERS
        if self._forwarded:
            forwarded_headers = {
                name: request_headers[raw_name].decode("latin-1")
                for name, raw_name in self._forwarded
                if raw_name in request_headers
            }
        caller = Caller(forwarded_headers, identity, address)
        return RequestContext(caller, address, rate_headers, token, started_at)

    def cost_account(self, context: RequestContext) -> CostAccount:
        """Returns the account that charges operations to this caller's cost rate limit."""
        limits, identity = self._limits, context.caller.identity
        if identity is None:
            return CostAccount(context.address, limits.anonymous_cost)
        return CostAccount(identity.id, limits.partner_cost if identity.is_partner else limits.user_cost)

    async def token_error(self, token: str) -> str | None:
        """Returns the reason why a token that was accepted earlier is no longer valid, or None.

        A token that cannot be checked because of an outage is treated as still valid.
        """
        try:
            if self._auth:
                await self._auth.identify(token)
        except InvalidTokenError as error:
            return str(error)
        except UnavailableError:
            pass
        return None

    async def count_failed_sign_in(self, scope: Scope) -> None:
        """Counts a sign-in that has failed.

        If its address has failed too often, raises RejectedRequestError to report the rate limit instead.
        """
        if limiter := self._limits.failed_sign_ins:
            try:
                await limiter.count(self.client_address(scope))
            except RateLimitedError as error:
                raise rate_limit_rejection(error) from None

    async def throttle_sign_in(self, scope: Scope) -> None:
        """Waits before a sign-in's credentials are checked, if its address has failed too often.

        Rejecting the sign-in unchecked would lock out legitimate callers who share that address.
        """
        limiter = self._limits.failed_sign_ins
        if limiter and limiter.is_exhausted(self.client_address(scope)):
            await asyncio.sleep(SIGN_IN_DELAY_SECONDS)

    async def _identify(
        self, auth: AuthFunctions, scope: Scope, authorization: bytes | None
    ) -> tuple[Identity | None, str | None]:
        try:
            # Some apps send an empty Authorization header while no user is signed in.
            token = _bearer_token(authorization) if authorization else auth.session_token(scope)
            return None if token is None else await auth.identify(token), token
        except InvalidTokenError as error:
            # Only invalid tokens are counted, so a valid token is accepted even if other callers at the same
            # address have used up this limit.
            if limiter := self._limits.bad_tokens:
                await limiter.count(self.client_address(scope))
            raise RejectedRequestError(401, str(error), _INVALID_TOKEN_CHALLENGE) from None
        except UnavailableError as error:
            logger.warning("a token could not be checked: %s", error)
            message = "The token cannot be checked right now. Try again."
            raise RejectedRequestError(503, message, [(b"retry-after", b"2")]) from None


def _check_expected_user(expected: bytes, identity: Identity | None) -> None:
    """Rejects a request from a page whose user has changed. A page cannot see that its cookie has expired, or
    that another tab has replaced it.
    """
    if identity is None or identity.id.encode() != expected:
        raise RejectedRequestError(409, "The user that the Barograph-User header names is not signed in.")


def _bearer_token(authorization: bytes) -> str:
    scheme, _, token = authorization.decode("latin-1").partition(" ")
    if scheme.lower() != "bearer":
        raise InvalidTokenError("Send the token as `Authorization: Bearer TOKEN`.")
    return token.strip()
