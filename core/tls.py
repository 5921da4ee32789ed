"""TLS for connections to servers that have their own certificate authority or want a client certificate."""

import ssl
from pathlib import Path

from pydantic import SecretStr


def client_context(
    ca_file: Path | None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
    key_password: SecretStr | None = None,
) -> ssl.SSLContext:
    """Checks the server's name, and trusts `ca_file` or else the system's authorities."""
    context = ssl.create_default_context(cafile=ca_file)
    if cert_file:
        # Given no password at all, OpenSSL would prompt for one on the terminal.
        context.load_cert_chain(cert_file, key_file, key_password.get_secret_value() if key_password else "")
    return context
