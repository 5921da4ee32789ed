"""Tells who a request is from, and whether they may send another."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from time import monotonic
from typing import NamedTuple

import msgspec

from core.asgi import Scope
from core.errors import UnavailableError
from core.graphql_http import RefusedRequestError
from core.identity import Identity
from core.rates.limiter import RateHeaders, RateLimitedError
from core.rates.limits import RateLimits
from gateway.auth import InvalidTokenError
from gateway.limits.accounts import Account, too_many
from gateway.subgraph import Caller

SUSPECT_SECONDS = 0.5

_ANONYMOUS = Caller()
_CHALLENGE = ((b"www-authenticate", b'Bearer error="invalid_token"'),)

logger = logging.getLogger(__name__)


class Visit(msgspec.Struct, frozen=True, gc=False):
    caller: Caller
    address: str
    """An IPv4 address or an IPv6 /64."""
    headers: RateHeaders
    """To add to the answer."""
    token: str | None = None
    began: float = msgspec.field(default_factory=monotonic)

    @property
    def who(self) -> str:
        return self.caller.identity.id if self.caller.identity else self.address


class Credentials(NamedTuple):
    identify: Callable[[str], Awaitable[Identity]]
    session_token: Callable[[Scope], str | None]


class Admission:
    def __init__(
        self, limits: RateLimits, credentials: Credentials | None, forwarded: Sequence[str] = ()
    ) -> None:
        """With no `credentials`, tokens are left to the subgraphs, which get the `forwarded` headers."""
        self._limits = limits
        self.address_of = limits.addresses.of
        self._credentials = credentials
        self._forwarded = [(name, name.encode()) for name in forwarded]

    async def admit(self, scope: Scope, given: dict[bytes, bytes]) -> Visit:
        """`given` are the scope's headers. Raises RefusedRequestError."""
        began = monotonic()
        address, limits, identity, token = self.address_of(scope), self._limits, None, None
        try:
            if self._credentials and (b"authorization" in given or b"cookie" in given):
                identity, token = await self._identify(self._credentials, scope, given.get(b"authorization"))
            if identity is None:
                limiter, key = limits.anonymous, address
            else:
                limiter, key = limits.partner if identity.is_partner else limits.user, identity.id
            headers = await limiter.count(key) if limiter else ()
        except RateLimitedError as error:
            raise too_many(error) from None
        if self._forwarded:
            passed = {name: given[raw].decode("latin-1") for name, raw in self._forwarded if raw in given}
            return Visit(Caller(passed, identity), address, headers, token, began)
        return Visit(
            Caller(_ANONYMOUS.headers, identity) if identity else _ANONYMOUS, address, headers, token, began
        )

    def account_of(self, visit: Visit) -> Account:
        limits, identity = self._limits, visit.caller.identity
        if identity is None:
            return Account(visit.address, limits.anonymous_cost)
        return Account(identity.id, limits.partner_cost if identity.is_partner else limits.user_cost)

    async def fault_of(self, token: str) -> str | None:
        """Why a token that was admitted is no longer good. An outage is no reason."""
        try:
            if self._credentials:
                await self._credentials.identify(token)
        except InvalidTokenError as error:
            return str(error)
        except UnavailableError:
            pass
        return None

    async def count_failed_sign_in(self, scope: Scope) -> None:
        """Raises RefusedRequestError if the address has already failed too often."""
        if limiter := self._limits.failed_sign_ins:
            try:
                await limiter.count(self.address_of(scope))
            except RateLimitedError as error:
                raise too_many(error) from None

    async def check_sign_ins(self, scope: Scope) -> None:
        """Holds back an address that has failed too often. Refusing would lock out its honest neighbours."""
        limiter = self._limits.failed_sign_ins
        if limiter and limiter.is_spent(self.address_of(scope)):
            await asyncio.sleep(SUSPECT_SECONDS)

    async def _identify(
        self, credentials: Credentials, scope: Scope, authorization: bytes | None
    ) -> tuple[Identity | None, str | None]:
        try:
            # Apps send an empty header while nobody is signed in.
            token = _bearer(authorization) if authorization else credentials.session_token(scope)
            return None if token is None else await credentials.identify(token), token
        except InvalidTokenError as error:
            # Counted only once it has failed, so a good token passes whatever its neighbours do.
            if limiter := self._limits.bad_tokens:
                await limiter.count(self.address_of(scope))
            raise RefusedRequestError(401, str(error), _CHALLENGE) from None
        except UnavailableError as error:
            logger.warning("a token could not be checked: %s", error)
            message = "The token cannot be checked right now. Try again."
            raise RefusedRequestError(503, message, [(b"retry-after", b"2")]) from None


def _bearer(authorization: bytes) -> str:
    scheme, _, token = authorization.decode("latin-1").partition(" ")
    if scheme.lower() != "bearer":
        raise InvalidTokenError("Send the token as `Authorization: Bearer TOKEN`.")
    return token.strip()
