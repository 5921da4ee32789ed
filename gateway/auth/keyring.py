"""Signs this installation's own tokens: for `barograph token`, for sessions and for partners."""

from collections.abc import Collection, Mapping
from hashlib import sha256

import msgspec
from joserfc import jwt
from joserfc.jwk import OctKey

from core.clock import SECOND, Millis
from core.identity import PARTNER_PREFIX, Profile
from gateway.auth.signed import Claims

ISSUER = "barograph"
API_AUDIENCE = "barograph:api"
# The tokens are signed and verified by the same servers, so an asymmetric algorithm would gain nothing.
ALGORITHM = "HS256"


class Access(msgspec.Struct, frozen=True, omit_defaults=True):
    """The claims of an access token that describe its bearer."""

    sub: str
    scope: str = ""
    profile: Profile = Profile()
    operator_by: tuple[str, ...] = ()
    """The operator rules that the user matched at sign-in.

    A rule has effect only while it is still configured.
    """
    grant: str | None = None
    """A fingerprint of the client secret with which a partner obtained the token."""


class Keyring(msgspec.Struct, frozen=True):
    """A snapshot of the signing keys and the active partners, with methods that sign tokens."""

    secrets: Mapping[str, str]
    """The signing secrets, by key id."""
    signing_id: str
    partners: Mapping[str, str]
    """The SHA-256 hash of each active partner's client secret, by partner name."""

    def key(self, key_id: str) -> OctKey:
        return OctKey.import_key(self.secrets[key_id])

    def sign(self, audience: str, claims: Claims, now: Millis, seconds: int) -> str:
        # The time is rounded up, so that the token lasts at least as long as requested.
        expiry = -(-now // SECOND) + seconds
        all_claims = {**claims, "iss": ISSUER, "aud": audience, "iat": now // SECOND, "exp": expiry}
        return jwt.encode({"alg": ALGORITHM, "kid": self.signing_id}, all_claims, self.key(self.signing_id))

    def access_token(self, access: Access, now: Millis, seconds: int) -> str:
        return self.sign(API_AUDIENCE, msgspec.to_builtins(access), now, seconds)

    def user_token(self, user_id: str, scopes: Collection[str], now: Millis, seconds: int) -> str:
        return self.access_token(Access(user_id, " ".join(scopes)), now, seconds)

    def partner_token(self, name: str, now: Millis, seconds: int) -> str:
        return self.access_token(Access(PARTNER_PREFIX + name, grant=self.grant_of(name)), now, seconds)

    def grant_of(self, partner: str) -> str | None:
        """Returns a fingerprint of the partner's current secret.

        If a revoked partner's name is added again, it has a new secret, so its old tokens stay invalid.
        """
        secret_hash = self.partners.get(partner)
        return sha256(secret_hash.encode()).hexdigest()[:16] if secret_hash else None
