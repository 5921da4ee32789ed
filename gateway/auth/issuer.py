"""Verifies tokens from an external OpenID Connect issuer against a cached copy of its public keys."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from joserfc.errors import JoseError
from joserfc.jwk import Key, import_key

from core.clock import SECOND, Millis
from core.security.identity import OPERATOR_SCOPE, Identity
from core.settings.access import AuthSettings
from gateway.auth import claims, discovery
from gateway.auth.operators import OperatorRules
from gateway.auth.refreshing_cache import RefreshingCache
from gateway.auth.signed_token import InvalidTokenError, SignedToken

# Only asymmetric algorithms are allowed. With a symmetric one, anyone could sign with the published key.
ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
)
# How often the keys are fetched, and so how long a key keeps working after the issuer withdraws it.
REFRESH_SECONDS = 300
# The minimum time between fetches caused by an unknown key. Anyone can send a token with an unknown key, and
# must not be able to flood the issuer that way.
MIN_REFETCH_INTERVAL = 5 * SECOND
_ACCESS_TOKEN_TYPES = ("jwt", "at+jwt")


class Issuer:
    def __init__(self, url: str, settings: AuthSettings) -> None:
        self.url = url
        fetch_keys = partial(discovery.fetch_keys, url, settings.oidc_jwks_url)
        self.keys = RefreshingCache("the issuer's keys", fetch_keys, discovery.TIMEOUT_SECONDS)
        self.operator_rules = OperatorRules(settings.oidc_operators)
        self._settings = settings
        self._next_refetch_at = 0

    async def keep_refreshing(self) -> None:
        await self.keys.keep_refreshing(REFRESH_SECONDS)

    async def verify(self, token: SignedToken, audience: str, now: Millis) -> Millis:
        """Checks the token's issuer, audience, validity period and signature, and returns its expiry time."""
        token.check_algorithm(ALGORITHMS)
        if token.claims.get("iss") != self.url:
            raise InvalidTokenError("The token is from another issuer.")
        expires_at = token.valid_until(audience, now)
        keys = list(_keys_for(token, self.keys.value or []))
        if not keys:
            keys = list(_keys_for(token, await self._refetch(now)))
        if not keys:
            raise InvalidTokenError("The token's key is not one that its issuer publishes.")
        token.check_signature(keys, ALGORITHMS)
        return expires_at

    async def identify(self, token: SignedToken, now: Millis) -> Identity:
        """Verifies an access token, and returns its user.

        A user who matches `operator_rules` is an operator (an administrator of this server).
        """
        settings = self._settings
        if not settings.oidc_audience:
            raise InvalidTokenError(
                "This server does not accept bearer tokens from that issuer. Sign in instead."
            )
        if token.header.typ.lower().removeprefix("application/") not in _ACCESS_TOKEN_TYPES:
            raise InvalidTokenError("The token's type is not that of an access token.")
        expires_at = await self.verify(token, settings.oidc_audience, now)
        scopes = claims.scopes(token.claims)
        user_id = claims.user_id(token.claims, settings.oidc_subject_claim)
        if self.operator_rules.matching(user_id, {"bearer token": token.claims}):
            scopes |= {OPERATOR_SCOPE}
        return Identity(user_id, expires_at, scopes, claims.profile(token.claims))

    async def _refetch(self, now: Millis) -> list[dict[str, Any]]:
        """Fetches the keys again. If that was done too recently, returns the result of the latest fetch."""
        if now < self._next_refetch_at:
            return await self.keys.latest()
        self._next_refetch_at = now + MIN_REFETCH_INTERVAL
        return await self.keys.read_fresh()


def _keys_for(token: SignedToken, published_keys: list[dict[str, Any]]) -> Iterator[Key]:
    for key in published_keys:
        if token.header.kid in (None, key.get("kid")):
            # Skip a key of an unsupported type, so that the other keys still work.
            with suppress(JoseError, KeyError, TypeError, ValueError):
                yield import_key(key)
