"""Verifies the tokens of an outside issuer, against a copy of the keys that it publishes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from joserfc.errors import JoseError
from joserfc.jwk import Key, import_key

from core.clock import SECOND, Millis
from core.identity import OPERATOR_SCOPE, Identity
from core.settings.auth import AuthSettings
from gateway.auth import claims, discovery
from gateway.auth.mirror import Mirror
from gateway.auth.operators import OperatorRules
from gateway.auth.signed import InvalidTokenError, SignedToken

# None is symmetric, or a published key would be enough to sign with.
ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
)
# How long a key that the issuer withdraws goes on working.
REFRESH_SECONDS = 300
# Anyone can send a token with an unknown key, and must not be able to flood the issuer by it.
REFETCH_GAP = 5 * SECOND
_ACCESS_TYPES = ("jwt", "at+jwt")


class Issuer:
    def __init__(self, url: str, settings: AuthSettings) -> None:
        self.url = url
        read = partial(discovery.keys_of, url, settings.oidc_jwks_url)
        self.keys = Mirror("the issuer's keys", read, discovery.ANSWER_SECONDS)
        self.operator_rules = OperatorRules(settings.oidc_operators)
        self._settings = settings
        self._refetch_at = 0

    async def follow(self) -> None:
        await self.keys.follow(REFRESH_SECONDS)

    async def verify(self, token: SignedToken, audience: str, now: Millis) -> Millis:
        """Returns the token's expiry."""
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
        settings = self._settings
        if not settings.oidc_audience:
            raise InvalidTokenError("This server takes no bearer tokens from that issuer. Sign in instead.")
        if token.header.typ.lower().removeprefix("application/") not in _ACCESS_TYPES:
            raise InvalidTokenError("The token's type is not that of an access token.")
        expires_at = await self.verify(token, settings.oidc_audience, now)
        scopes = claims.scopes(token.claims)
        user_id = claims.user_id(token.claims, settings.oidc_subject_claim)
        if self.operator_rules.matching(user_id, {"bearer token": token.claims}):
            scopes |= {OPERATOR_SCOPE}
        return Identity(user_id, expires_at, scopes, claims.profile(token.claims))

    async def _refetch(self, now: Millis) -> list[dict[str, Any]]:
        if now < self._refetch_at:
            return await self.keys.latest()
        self._refetch_at = now + REFETCH_GAP
        return await self.keys.fresh()


def _keys_for(token: SignedToken, published: list[dict[str, Any]]) -> Iterator[Key]:
    for key in published:
        if token.header.kid in (None, key.get("kid")):
            # A key of a kind that we do not know spoils no other.
            with suppress(JoseError, KeyError, TypeError, ValueError):
                yield import_key(key)
