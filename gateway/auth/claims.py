"""Derives a user's id, scopes and profile from the JWT claims of an external OpenID Connect issuer."""

import re
from base64 import b32encode
from hashlib import sha256

import msgspec

from core.security.identity import OPERATOR_SCOPE, USER_PREFIX, Profile
from gateway.auth.signed_token import Claims, InvalidTokenError

# Follows USER_PREFIX in the id of every user from an external issuer. A local user's name (given to the
# command `barograph token`) cannot start with this character, so local and external ids never collide. The
# character needs no escaping in a URL.
EXTERNAL_USER_MARK = "~"


def user_id(claims: Claims, subject_claim: str) -> str:
    """Returns a stable, opaque user id: a hash of the issuer and the subject."""
    subject = claims.get(subject_claim)
    if not (isinstance(subject, str) and subject):
        raise InvalidTokenError(f"The token identifies nobody, because it has no `{subject_claim}` claim.")
    digest = sha256(msgspec.json.encode([claims["iss"], subject])).digest()
    return USER_PREFIX + EXTERNAL_USER_MARK + b32encode(digest[:20]).decode().lower()


def scopes(claims: Claims) -> frozenset[str]:
    """Returns the token's scopes without `OPERATOR_SCOPE` (`admin`), which makes a user an administrator.

    Many issuers grant any scope that a client requests, or use `admin` to mean something else.
    """
    return granted_scopes(claims) - {OPERATOR_SCOPE}


def granted_scopes(claims: Claims) -> frozenset[str]:
    value = claims.get("scope") or claims.get("scp")
    return strings(value.split() if isinstance(value, str) else value)


def strings(claim: object) -> frozenset[str]:
    """Returns the strings in a claim, which may be a single value or a list."""
    return frozenset(item for item in (claim if isinstance(claim, list) else [claim]) if type(item) is str)


def profile(claims: Claims) -> Profile:
    """Builds the user's profile. Values that are too long are omitted, so that a session fits in a cookie."""
    return Profile(
        name=_text_claim(claims, "name", max_bytes=300)
        or _text_claim(claims, "preferred_username", max_bytes=300),
        email=_text_claim(claims, "email", max_bytes=254),
        avatar_url=_text_claim(claims, "picture", max_bytes=1000),
    )


def _text_claim(claims: Claims, name: str, max_bytes: int) -> str | None:
    """Returns the claim if it is text without control characters and fits in `max_bytes` as JSON."""
    value = claims.get(name)
    if isinstance(value, str) and re.fullmatch(r"[^\x00-\x1f\x7f]+", value):
        return value if len(msgspec.json.encode(value)) - len('""') <= max_bytes else None
    return None
