"""What an outside issuer's claims mean here."""

import re
from base64 import b32encode
from hashlib import sha256

import msgspec

from core.identity import OPERATOR_SCOPE, USER_PREFIX, Profile
from gateway.auth.signed import Claims, InvalidTokenError

# No name that `barograph token` takes begins with it, and it needs no escaping in a URL.
OUTSIDE_MARK = "~"


def user_id(claims: Claims, subject_claim: str) -> str:
    subject = claims.get(subject_claim)
    if not (isinstance(subject, str) and subject):
        raise InvalidTokenError(f"The token names nobody: it has no `{subject_claim}`.")
    digest = sha256(msgspec.json.encode([claims["iss"], subject])).digest()
    return USER_PREFIX + OUTSIDE_MARK + b32encode(digest[:20]).decode().lower()


def scopes(claims: Claims) -> frozenset[str]:
    """All but the operator's: many issuers grant any scope that is asked for, or mean another `admin`."""
    return granted_scopes(claims) - {OPERATOR_SCOPE}


def granted_scopes(claims: Claims) -> frozenset[str]:
    given = claims.get("scope") or claims.get("scp")
    return strings(given.split() if isinstance(given, str) else given)


def strings(claim: object) -> frozenset[str]:
    return frozenset(each for each in (claim if isinstance(claim, list) else [claim]) if type(each) is str)


def profile(claims: Claims) -> Profile:
    """A value that is too long is left out, so that a session fits in a cookie."""
    return Profile(
        name=_text(claims, "name", 300) or _text(claims, "preferred_username", 300),
        email=_text(claims, "email", 254),
        avatar_url=_text(claims, "picture", 1000),
    )


def _text(claims: Claims, name: str, max_bytes: int) -> str | None:
    given = claims.get(name)
    if isinstance(given, str) and re.fullmatch(r"[^\x00-\x1f\x7f]+", given):
        return given if len(msgspec.json.encode(given)) - len('""') <= max_bytes else None
    return None
