"""Generates a test certificate authority, with certificates for a server on loopback and for a client."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

KEY_PASSWORD = "the-password-of-the-key"


def write_certificates(folder):
    """Writes NAME.crt, NAME.key and NAME.pem (key and certificate together) for `ca`, `server`, `client` and
    `stranger`, which is an unrelated authority that nothing trusts.
    """
    authority = _issue(folder, "ca")
    _issue(folder, "stranger")
    _issue(folder, "server", authority)
    key, _ = _issue(folder, "client", authority)
    encryption = serialization.BestAvailableEncryption(KEY_PASSWORD.encode())
    (folder / "client-encrypted.key").write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)
    )
    return folder


def _issue(folder, name, issuer=None):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, issuer_name = issuer or (key, subject)
    now = datetime.now(UTC)
    usage = x509.KeyUsage(True, False, False, False, False, issuer is None, issuer is None, False, False)
    certificate = (
        x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(signer, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())
    for suffix, content in (("crt", certificate), ("key", secret), ("pem", secret + certificate)):
        (folder / f"{name}.{suffix}").write_bytes(content)
    return key, subject
