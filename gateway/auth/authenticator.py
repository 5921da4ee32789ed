"""Turns a token into an identity, whether Barograph itself or an external OpenID Connect issuer signed it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cachetools import LRUCache

from core.clock import Millis, now
from core.security.identity import Identity
from gateway.auth.issuer import Issuer
from gateway.auth.own_tokens import ISSUER, OwnTokens
from gateway.auth.refreshing_cache import RefreshingCache
from gateway.auth.signed_token import InvalidTokenError, SignedToken

# The size of the cache of verified tokens, in characters. It holds about 10,000 tokens of typical size.
MAX_CACHED_CHARACTERS = 4 * 2**20


class _Verified(NamedTuple):
    """A cached verification. It is valid only until the signing keys change, that is, while `keys.value` is
    still the object `keys_when_verified`.
    """

    identity: Identity
    keys: RefreshingCache[Any]
    keys_when_verified: object
    size: int
    """The token's length, in characters."""


class Authenticator:
    def __init__(
        self,
        own_tokens: OwnTokens | None = None,
        issuer: Issuer | None = None,
        clock: Callable[[], Millis] = now,
    ) -> None:
        self.own_tokens = own_tokens
        self.issuer = issuer
        self.verifies_tokens = bool(own_tokens or issuer)
        """If False, any Authorization header is meant for another service, and the gateway must ignore it."""
        self._clock = clock
        self._verified: LRUCache[str, _Verified] = LRUCache(MAX_CACHED_CHARACTERS, lambda entry: entry.size)

    async def identify(self, token: str) -> Identity:
        """Verifies the token and returns its identity, or raises InvalidTokenError.

        It raises UnavailableError if the token's key is not cached and the keys cannot be fetched.
        """
        current_time = self._clock()
        cached = self._verified.get(token)
        if (
            cached
            and cached.keys.value is cached.keys_when_verified
            and current_time < cached.identity.expires_at
        ):
            return cached.identity
        signed = SignedToken(token)
        verifier = self._verifier_for(signed)
        keys_when_verified = verifier.keys.value
        identity = await verifier.identify(signed, current_time)
        self._verified[token] = _Verified(identity, verifier.keys, keys_when_verified, len(token))
        return identity

    def _verifier_for(self, token: SignedToken) -> OwnTokens | Issuer:
        issuer_claim = token.claims.get("iss")
        if self.own_tokens and issuer_claim == ISSUER:
            return self.own_tokens
        if self.issuer and issuer_claim == self.issuer.url:
            return self.issuer
        raise InvalidTokenError("The token is not from an issuer that this server trusts.")
