"""Parses and checks an incoming JSON Web Token.

The token's header and claims may be used to choose a key, but must not be trusted until `check_signature` has
passed.
"""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwk import Key

from core.clock import SECOND, Millis
from core.errors import BarographError

# The limit is in characters.
MAX_TOKEN_LENGTH = 16_384
LEEWAY_SECONDS = 5

Claims = dict[str, Any]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=2**40)]


class InvalidTokenError(BarographError):
    """The token was rejected. The message is safe to show to the caller."""


class _Header(msgspec.Struct, frozen=True):
    alg: str
    kid: str | None = None
    typ: str = "JWT"


class _Validity(msgspec.Struct, frozen=True):
    aud: str | list[str]
    exp: _Seconds
    nbf: _Seconds = 0


class _Registry(jws.JWSRegistry):
    # Some issuers put a certificate in the header, which exceeds the default limit.
    max_header_length = MAX_TOKEN_LENGTH


class SignedToken:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_TOKEN_LENGTH:
            raise InvalidTokenError(f"The token is longer than the limit of {MAX_TOKEN_LENGTH:,} characters.")
        try:
            self._parts = jws.extract_compact(text.encode("ascii"), registry=_Registry())
            self.header = msgspec.convert(self._parts.headers(), _Header)
            self.claims = msgspec.json.decode(self._parts.payload, type=Claims)
        # joserfc raises TypeError for a header of the wrong shape.
        except (JoseError, msgspec.DecodeError, RecursionError, TypeError, ValueError):
            raise InvalidTokenError(
                "This is not an access token: it is not a signed JSON Web Token."
            ) from None

    def check_algorithm(self, allowed: tuple[str, ...]) -> None:
        if self.header.alg not in allowed:
            raise InvalidTokenError(f"The token's algorithm must be one of {', '.join(allowed)}.")

    def check_signature(self, keys: Iterable[Key], algorithms: tuple[str, ...]) -> None:
        # Unknown header fields are allowed, because issuers add their own.
        registry = _Registry(algorithms=algorithms, strict_check_header=False)
        for key in keys:
            try:
                if jws.validate_compact(self._parts, key, registry=registry):
                    return
            except (JoseError, TypeError, ValueError):
                continue
        raise InvalidTokenError("The token's signature is wrong.")

    def valid_until(self, audience: str, now: Millis) -> Millis:
        """Checks the audience and the validity period, and returns the expiry time.

        Only the start of the period has leeway, for a new token from an issuer whose clock is ahead.
        """
        try:
            validity = msgspec.convert(self.claims, _Validity)
        except msgspec.ValidationError:
            raise InvalidTokenError(
                "The token needs an audience and an expiry time, with all times in seconds."
            ) from None
        if audience not in ([validity.aud] if isinstance(validity.aud, str) else validity.aud):
            raise InvalidTokenError("The token is meant for another audience.")
        if (validity.nbf - LEEWAY_SECONDS) * SECOND > now:
            raise InvalidTokenError("The token is not valid yet.")
        expires_at = int(validity.exp * SECOND)
        if expires_at <= now:
            raise InvalidTokenError("The token has expired. Get a new one.")
        return expires_at
