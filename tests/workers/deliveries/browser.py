"""The browser's side of Web Push, implemented from RFC 8291 without sharing code with the sender."""

import hmac
import json
from base64 import urlsafe_b64decode

from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256

# The receiver in the RFC's appendix A.
P256DH = "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"
PRIVATE = "q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"
AUTH = "BTBZMqHH6r4Tts7J_aSIgg"


def raw(text):
    return urlsafe_b64decode(text + "==")


def private_key(text):
    return ec.derive_private_key(int.from_bytes(raw(text)), ec.SECP256R1())


def _public_key(point):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


def _hkdf(salt, material, info, size):
    return hmac.digest(hmac.digest(salt, material, "sha256"), info + b"\1", "sha256")[:size]


def decrypt(body):
    salt, sender, record = body[:16], body[21:86], body[86:]
    assert (body[20], len(record) <= int.from_bytes(body[16:20])) == (65, True)
    shared = private_key(PRIVATE).exchange(ec.ECDH(), _public_key(sender))
    material = _hkdf(raw(AUTH), shared, b"WebPush: info\0" + raw(P256DH) + sender, 32)
    key = _hkdf(salt, material, b"Content-Encoding: aes128gcm\0", 16)
    nonce = _hkdf(salt, material, b"Content-Encoding: nonce\0", 12)
    padded = AESGCM(key).decrypt(nonce, record, None).rstrip(b"\0")
    assert padded[-1] == 2
    return padded[:-1]


def verified_claims(authorization, server_key):
    token, key = authorization.removeprefix("vapid t=").split(", k=")
    assert key == server_key
    head, claims, signature = token.split(".")
    assert json.loads(raw(head))["alg"] == "ES256"
    r, s = int.from_bytes(raw(signature)[:32]), int.from_bytes(raw(signature)[32:])
    signed = f"{head}.{claims}".encode()
    _public_key(raw(key)).verify(utils.encode_dss_signature(r, s), signed, ec.ECDSA(SHA256()))
    return json.loads(raw(claims))
