"""Signs and verifies the tokens that this installation issues itself.

These are session tokens, tokens from the `barograph token` command, and tokens for partners (other services
that call the API with client credentials).
"""

from collections.abc import Awaitable, Callable, Collection, Mapping
from hashlib import sha256

import msgspec
from joserfc import jwt
from joserfc.jwk import OctKey

from core.clock import SECOND, Millis
from core.security.identity import OPERATOR_SCOPE, PARTNER_PREFIX, Identity, Profile
from gateway.auth.refreshing_cache import RefreshingCache
from gateway.auth.signed_token import Claims, InvalidTokenError, SignedToken

ISSUER = "barograph"
API_AUDIENCE = "barograph:api"
# The tokens are signed and verified by the same servers, so an asymmetric algorithm would gain nothing.
ALGORITHM = "HS256"

# A revoked key or partner keeps working for at most the sum of these two times, provided that the keyring can
# be read.
REFRESH_SECONDS = 1.0
READ_TIMEOUT_SECONDS = 2.0


class AccessClaims(msgspec.Struct, frozen=True, omit_defaults=True):
    """The claims of an access token that describe its bearer."""

    sub: str
    scope: str = ""
    profile: Profile = Profile()
    operator_by: tuple[str, ...] = ()
    """The rules that made the user an operator (administrator) at sign-in.

    A rule has effect only while it is still configured.
    """
    grant: str | None = None
    """A fingerprint of the client secret with which a partner obtained the token."""


class Keyring(msgspec.Struct, frozen=True):
    """A snapshot of the signing keys and the active partners, with methods that sign tokens."""

    secrets: Mapping[str, str]
    """The signing secrets, by key id."""
    signing_id: str
    """The id of the key that signs new tokens."""
    partners: Mapping[str, str]
    """The SHA-256 hash of each active partner's client secret, by partner name."""

    def key(self, key_id: str) -> OctKey:
        return OctKey.import_key(self.secrets[key_id])

    def sign(self, audience: str, claims: Claims, now: Millis, seconds: int) -> str:
        # The time is rounded up, so that the token lasts at least as long as requested.
        expiry = -(-now // SECOND) + seconds
        all_claims = {**claims, "iss": ISSUER, "aud": audience, "iat": now // SECOND, "exp": expiry}
        return jwt.encode({"alg": ALGORITHM, "kid": self.signing_id}, all_claims, self.key(self.signing_id))

    def access_token(self, access: AccessClaims, now: Millis, seconds: int) -> str:
        return self.sign(API_AUDIENCE, msgspec.to_builtins(access), now, seconds)

    def user_token(self, user_id: str, scopes: Collection[str], now: Millis, seconds: int) -> str:
        return self.access_token(AccessClaims(user_id, " ".join(scopes)), now, seconds)

    def partner_token(self, name: str, now: Millis, seconds: int) -> str:
        return self.access_token(
            AccessClaims(PARTNER_PREFIX + name, grant=self.secret_fingerprint(name)), now, seconds
        )

    def secret_fingerprint(self, partner: str) -> str | None:
        """Returns a fingerprint of the partner's current secret.

        If a revoked partner's name is added again, it has a new secret, so its old tokens stay invalid.
        """
        secret_hash = self.partners.get(partner)
        return sha256(secret_hash.encode()).hexdigest()[:16] if secret_hash else None


class OwnTokens:
    """Verifies tokens against a cached keyring, which is refreshed every second."""

    def __init__(self, read: Callable[[], Awaitable[Keyring]], operator_rules: Collection[str] = ()) -> None:
        """`read` loads the keyring. `operator_rules` decide which users are operators (administrators)."""
        self.keys = RefreshingCache("the signing keys", read, READ_TIMEOUT_SECONDS)
        self._operator_rules = frozenset(operator_rules)

    async def keep_refreshing(self) -> None:
        await self.keys.keep_refreshing(REFRESH_SECONDS)

    async def verify(self, token: SignedToken, audience: str, now: Millis) -> tuple[Keyring, Millis]:
        """Verifies the token, and returns the keyring that was used and the token's expiry time."""
        token.check_algorithm((ALGORITHM,))
        key_id, keyring = token.header.kid or "", self.keys.value
        if keyring is None or key_id not in keyring.secrets:
            keyring = await self.keys.read_fresh()
        if key_id not in keyring.secrets:
            raise InvalidTokenError("The token's key is unknown or revoked. Get a new token.")
        token.check_signature([keyring.key(key_id)], (ALGORITHM,))
        return keyring, token.valid_until(audience, now)

    async def identify(self, token: SignedToken, now: Millis) -> Identity:
        keyring, expires_at = await self.verify(token, API_AUDIENCE, now)
        access = msgspec.convert(token.claims, AccessClaims)
        scopes = frozenset(access.scope.split())
        if self._operator_rules.intersection(access.operator_by):
            scopes |= {OPERATOR_SCOPE}
        identity = Identity(access.sub, expires_at, scopes, access.profile)
        # A partner's `identity.key` is its name.
        if identity.is_partner and not _has_current_grant(keyring, identity.key, access):
            # The partner may have been added since the keyring was last refreshed.
            await self.keys.read_fresh()
            keyring, _ = await self.verify(token, API_AUDIENCE, now)
            if not _has_current_grant(keyring, identity.key, access):
                raise InvalidTokenError("This partner's credentials have been revoked.")
        return identity


def _has_current_grant(keyring: Keyring, partner: str, access: AccessClaims) -> bool:
    return access.grant is not None and access.grant == keyring.secret_fingerprint(partner)
