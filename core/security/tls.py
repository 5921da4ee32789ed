"""TLS settings for servers that use a private certificate authority or require a client certificate."""

import ssl
from pathlib import Path

from pydantic import SecretStr


def client_context(
    ca_file: Path | None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
    key_password: SecretStr | None = None,
) -> ssl.SSLContext:
    """Returns a context that verifies the host name, and trusts `ca_file` or else the system's CAs."""
    context = ssl.create_default_context(cafile=ca_file)
    if cert_file:
        # The password is "" rather than None, because None makes OpenSSL prompt for one on the terminal.
        context.load_cert_chain(cert_file, key_file, key_password.get_secret_value() if key_password else "")
    return context
