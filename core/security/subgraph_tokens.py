"""Signs and verifies the short-lived JWTs that the gateway sends to subgraphs.

A token proves that a call comes from the gateway, and carries the identity of the client.
"""

from collections.abc import Callable

import msgspec
from cachetools import LRUCache
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import OctKey

from core.clock import SECOND, Millis, now
from core.errors import BadInputError
from core.http.graphql import Caller
from core.security.identity import Identity

MIN_SECRET_BYTES = 32
LIFETIME = 60 * SECOND
# Tokens are renewed after half their lifetime. The other half allows for a subgraph's clock being ahead of
# the gateway's.
_RENEW_AFTER = LIFETIME // 2
_ALGORITHM = "HS256"
_AUDIENCE = "barograph:subgraphs"
_CACHED_TOKENS = 4096


class _Claims(msgspec.Struct, frozen=True, omit_defaults=True):
    aud: str
    exp: int
    identity: Identity | None = None


class TokenSigner:
    def __init__(self, secret: str | bytes, clock: Callable[[], Millis] = now) -> None:
        self._key = _key(secret)
        self._clock = clock
        self._signed: LRUCache[Identity | None, tuple[str, Millis]] = LRUCache(_CACHED_TOKENS)

    def token(self, identity: Identity | None = None) -> str:
        current_time = self._clock()
        token, renew_at = self._signed.get(identity, ("", current_time))
        if current_time >= renew_at:
            claims = _Claims(_AUDIENCE, (current_time + LIFETIME) // SECOND, identity)
            token = jwt.encode({"alg": _ALGORITHM}, msgspec.to_builtins(claims), self._key)
            self._signed[identity] = (token, current_time + _RENEW_AFTER)
        return token


class TokenVerifier:
    def __init__(self, secret: str | bytes, clock: Callable[[], Millis] = now) -> None:
        self._key = _key(secret)
        self._clock = clock
        self._verified: LRUCache[str, _Claims] = LRUCache(_CACHED_TOKENS)

    def verify(self, token: str) -> Caller | None:
        """Returns the token's caller, or None if the token is invalid or expired.

        For an anonymous client, the caller has no identity.
        """
        claims = self._verified.get(token)
        if claims is None:
            try:
                claims = msgspec.convert(jwt.decode(token, self._key, [_ALGORITHM]).claims, _Claims)
            # joserfc raises TypeError for a header of the wrong shape.
            except (JoseError, TypeError, ValueError, msgspec.ValidationError):
                return None
            if claims.aud != _AUDIENCE:
                return None
            self._verified[token] = claims
        return Caller(identity=claims.identity) if self._clock() < claims.exp * SECOND else None


def _key(secret: str | bytes) -> OctKey:
    raw = secret.encode() if isinstance(secret, str) else secret
    if len(raw) < MIN_SECRET_BYTES:
        raise BadInputError(
            f"The secret that signs calls to subgraphs has {len(raw)} bytes and needs at least "
            f"{MIN_SECRET_BYTES}. `openssl rand -hex 32` makes one."
        )
    return OctKey.import_key(raw)
