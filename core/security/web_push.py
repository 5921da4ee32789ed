"""Web Push cryptography: keys, message encryption (RFC 8291) and VAPID authentication (RFC 8292)."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode

import http_ece  # type: ignore[import-untyped]
from cachetools import LRUCache
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from joserfc import jwt
from joserfc.jwk import ECKey
from yarl import URL

from core.clock import HOUR, SECOND, Millis
from core.errors import BadInputError

# In bytes. A push service must accept 4,096, of which the header, the padding delimiter and the
# authentication tag use 103.
MAX_PLAINTEXT = 3993
TOKEN_LIFETIME = 12 * HOUR
# Apple asks senders not to replace a token more than once an hour.
TOKEN_REUSE = 6 * HOUR
MAX_CACHED_TOKENS = 1000
MISSING_CONTACT = (
    "Apple's push service accepts messages only from a server with a public contact address; an operator "
    "must set BAROGRAPH_PUSH_CONTACT to one, such as mailto:ops@example.org"
)

SenderKey = ECKey

# A contact ends with its domain, or continues with a port or a path.
_CONTACT = re.compile(r"(?:mailto:[^@]+@|https://)[^:/]+\.([a-z][a-z0-9-]+)(?:[:/].*)?", re.IGNORECASE)
_PRIVATE_DOMAINS = ("localhost", "local", "localdomain", "invalid", "internal")
_BASE64 = re.compile(r"[A-Za-z0-9_+/-]{1,100}={0,2}")


def new_sender_key() -> str:
    return ECKey.generate_key("P-256").as_pem(private=True).decode()


def load_sender_key(pem: str) -> SenderKey:
    return ECKey.import_key(pem)


def public_key(key: SenderKey) -> str:
    """Returns the public key in the form that a browser expects for `applicationServerKey`."""
    point = key.public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return urlsafe_b64encode(point).decode().rstrip("=")


def contact_address(push_contact: str | None, public_url: str | None) -> str | None:
    """Returns the `sub` claim, which must be a mailto: or https: URL, from these two settings."""
    return push_contact or (public_url if public_url and public_url.startswith("https:") else None)


def lacks_contact(url: str, contact: str | None) -> bool:
    """Returns whether the push service at `url` refuses every message that has this contact."""
    match = _CONTACT.fullmatch(contact or "")
    is_public = match and match[1].lower() not in _PRIVATE_DOMAINS
    return not is_public and (URL(url).host or "").endswith(".push.apple.com")


class Authorizer:
    """Creates `Authorization` headers, and reuses the token of each push service."""

    def __init__(self, key: SenderKey, contact: str | None) -> None:
        self._key = key
        self._contact = contact
        self._headers = LRUCache[URL, tuple[str, Millis]](MAX_CACHED_TOKENS)

    def header(self, url: str, now: Millis) -> str:
        origin = URL(url).origin()
        if origin not in self._headers or self._headers[origin][1] <= now:
            self._headers[origin] = authorization(self._key, url, self._contact, now), now + TOKEN_REUSE
        return self._headers[origin][0]


def authorization(key: SenderKey, url: str, contact: str | None, now: Millis) -> str:
    """Returns the VAPID `Authorization` header for a request to the push service at `url`."""
    parts = URL(url)
    claims = {
        "aud": f"{parts.scheme}://{parts.host_port_subcomponent}",
        "exp": (now + TOKEN_LIFETIME) // SECOND,
    }
    token = jwt.encode({"alg": "ES256"}, claims | ({"sub": contact} if contact else {}), key)
    return f"vapid t={token}, k={public_key(key)}"


def device_keys(p256dh: str, auth: str) -> tuple[bytes, bytes]:
    """Decodes and validates a push subscription's public key and authentication secret."""
    point, secret = _decode_key("p256dh", p256dh, 65), _decode_key("auth", auth, 16)
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    except ValueError:
        raise BadInputError("`p256dh` is not a P-256 key; give the subscription's `keys.p256dh`") from None
    return point, secret


def encrypt(
    plaintext: bytes,
    point: bytes,
    secret: bytes,
    ephemeral_key: ec.EllipticCurvePrivateKey | None = None,
    salt: bytes | None = None,
) -> bytes:
    """Encrypts a message for the device whose public key is `point` and authentication secret is `secret`.

    Each message gets a new ephemeral key and salt, unless they are passed in.
    """
    ephemeral_key = ephemeral_key or ec.generate_private_key(ec.SECP256R1())
    return bytes(
        http_ece.encrypt(plaintext, salt=salt, private_key=ephemeral_key, dh=point, auth_secret=secret)
    )


def _decode_key(name: str, text: str, size: int) -> bytes:
    unpadded = text.rstrip("=")
    if not _BASE64.fullmatch(text) or len(unpadded) != (size * 4 + 2) // 3:
        raise BadInputError(f"`{name}` must be {size} bytes in base64url: the subscription's `keys.{name}`")
    return urlsafe_b64decode(unpadded + "==")
