"""Verifies this installation's own tokens, against a copy of its keys and partners."""

from collections.abc import Awaitable, Callable, Collection

import msgspec

from core.clock import Millis
from core.identity import OPERATOR_SCOPE, Identity
from gateway.auth.keyring import ALGORITHM, API_AUDIENCE, Access, Keyring
from gateway.auth.mirror import Mirror
from gateway.auth.signed import InvalidTokenError, SignedToken

# The sum of these two bounds how long a revoked key or partner keeps working.
REFRESH_SECONDS = 1.0
READ_TIMEOUT_SECONDS = 2.0


class OwnTokens:
    """Verifies tokens against a cached keyring, which is refreshed every second."""

    def __init__(self, read: Callable[[], Awaitable[Keyring]], operator_rules: Collection[str] = ()) -> None:
        self.keys = Mirror("the signing keys", read, READ_TIMEOUT_SECONDS)
        self._operator_rules = frozenset(operator_rules)

    async def follow(self) -> None:
        await self.keys.follow(REFRESH_SECONDS)

    async def verify(self, token: SignedToken, audience: str, now: Millis) -> tuple[Keyring, Millis]:
        """Verifies the token, and returns the keyring that was used and the token's expiry time."""
        token.check_algorithm((ALGORITHM,))
        key_id, keyring = token.header.kid or "", self.keys.value
        if keyring is None or key_id not in keyring.secrets:
            keyring = await self.keys.fresh()
        if key_id not in keyring.secrets:
            raise InvalidTokenError("The token's key is unknown or revoked. Get a new token.")
        token.check_signature([keyring.key(key_id)], (ALGORITHM,))
        return keyring, token.valid_until(audience, now)

    async def identify(self, token: SignedToken, now: Millis) -> Identity:
        keyring, expires_at = await self.verify(token, API_AUDIENCE, now)
        access = msgspec.convert(token.claims, Access)
        scopes = frozenset(access.scope.split())
        if self._operator_rules.intersection(access.operator_by):
            scopes |= {OPERATOR_SCOPE}
        identity = Identity(access.sub, expires_at, scopes, access.profile)
        if identity.is_partner and not _has_current_grant(keyring, identity.key, access):
            # The partner may have been added since the keyring was last refreshed.
            await self.keys.fresh()
            keyring, _ = await self.verify(token, API_AUDIENCE, now)
            if not _has_current_grant(keyring, identity.key, access):
                raise InvalidTokenError("This partner's credentials have been revoked.")
        return identity


def _has_current_grant(keyring: Keyring, partner: str, access: Access) -> bool:
    return access.grant is not None and access.grant == keyring.grant_of(partner)
