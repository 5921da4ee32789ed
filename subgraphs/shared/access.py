"""Access rules for fields.

The gateway enforces the `@authenticated` and `@requiresScopes` directives. Resolvers check again with the
`require_*` functions, which also check ownership. A caller is anonymous, a user, an operator (a user with the
admin scope) or a partner (an API client with its own credentials).
"""

from typing import Any

import strawberry
from strawberry.federation.schema_directives import Authenticated, RequiresScopes

from core.security.identity import OPERATOR_SCOPE, Identity
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.errors import forbidden, unauthenticated

_Info = strawberry.Info[Any, Any]


def signed_in() -> Authenticated:
    return Authenticated()


def operators_only() -> RequiresScopes:
    return RequiresScopes(scopes=[[OPERATOR_SCOPE]])


def caller_identity(info: _Info) -> Identity | None:
    """Returns the caller's identity, or None if they are anonymous, and disables caching of the response."""
    # All callers share the response cache, so a response that depends on the caller must stay out of it.
    if isinstance(info.context, CacheableContext):
        info.context.disable_caching()
    identity: Identity | None = info.context.identity
    return identity


def caller_user(info: _Info) -> str | None:
    """Returns the signed-in user's key, or None for an anonymous caller or a partner."""
    identity = caller_identity(info)
    return identity.key if identity and not identity.is_partner else None


def require_user(info: _Info) -> Identity:
    """Returns the identity of the signed-in user. Anonymous callers and partners are rejected."""
    identity = _require_identity(info)
    if identity.is_partner:
        raise forbidden("This field needs a user's access token, not a partner's.")
    return identity


def require_owner(info: _Info, user_id: str) -> None:
    """Rejects everyone except that user and operators. `user_id` has the form `user:KEY`."""
    identity = require_user(info)
    if identity.id != user_id and not identity.is_operator:
        raise forbidden("This belongs to another user.")


def require_self(info: _Info, user_id: str) -> Identity:
    """Rejects everyone except that user, even operators."""
    identity = require_user(info)
    if identity.id != user_id:
        raise forbidden("This belongs to another user.")
    return identity


def require_operator(info: _Info) -> None:
    if not _require_identity(info).is_operator:
        raise forbidden(f"This is for operators, whose token has the scope `{OPERATOR_SCOPE}`.")


def _require_identity(info: _Info) -> Identity:
    identity = caller_identity(info)
    if identity is None:
        raise unauthenticated("Sign in, or send an access token.")
    return identity
