"""The identity of an authenticated caller, which the gateway derives from a verified token.

A caller is a user (a person) or a partner (another service, with client credentials). An operator is a user
who administers the installation.
"""

import msgspec

from core.clock import Millis

USER_PREFIX = "user:"
PARTNER_PREFIX = "partner:"
OPERATOR_SCOPE = "admin"


class Profile(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the token's issuer reports about a user, which initializes the user's stored profile."""

    name: str | None = None
    email: str | None = None
    avatar_url: str | None = None


class Identity(msgspec.Struct, frozen=True):
    id: str
    """Either `user:KEY`, where KEY identifies the user, or `partner:NAME`."""
    expires_at: Millis
    scopes: frozenset[str] = frozenset()
    profile: Profile = Profile()

    @property
    def is_partner(self) -> bool:
        return self.id.startswith(PARTNER_PREFIX)

    @property
    def is_operator(self) -> bool:
        return OPERATOR_SCOPE in self.scopes and not self.is_partner

    @property
    def key(self) -> str:
        """The id without its `user:` or `partner:` prefix."""
        return self.id.partition(":")[2]
