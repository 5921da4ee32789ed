"""Settings for the SMTP server through which e-mail channels are sent."""

import re
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field, FilePath, field_validator, model_validator

from core.security.tls import client_context
from core.settings.fields import PREFIX, check_dependencies

_ADDRESS = r"[A-Za-z0-9._+=-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*"
_SENDER = re.compile(rf"([^<>]*)<({_ADDRESS})>|({_ADDRESS})")
_STARTTLS_OPTIONS = {"": None, "starttls=always": True, "starttls=never": False}


class SmtpServer(NamedTuple):
    host: str
    port: int
    user: str | None
    password: str | None
    use_tls: bool
    """Whether the connection starts with TLS."""
    start_tls: bool | None
    """Whether to switch to TLS with STARTTLS. None means to do so if the server offers it."""


def parse_smtp_url(url: str) -> SmtpServer:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        # The original error is hidden, because its message would contain part of the password.
        raise ValueError(
            "cannot read its host and port; percent-encode any / ? # [ or ] in the password"
        ) from None
    if parts.scheme not in ("smtp", "smtps") or not host or parts.path.strip("/") or parts.fragment:
        raise ValueError("write it like smtp://USER:PASSWORD@HOST:587 or smtps://USER:PASSWORD@HOST")
    use_tls = parts.scheme == "smtps"
    if parts.query not in _STARTTLS_OPTIONS or (use_tls and parts.query):
        raise ValueError("its only option is ?starttls=always or ?starttls=never, for smtp://")
    user, password = unquote(parts.username or "") or None, unquote(parts.password or "") or None
    if bool(user) != bool(password):
        raise ValueError("give both a user and a password, or neither")
    start_tls = False if use_tls else _STARTTLS_OPTIONS[parts.query]
    if start_tls is None and password and not _is_loopback(host):
        start_tls = True
    default_port = 465 if use_tls else 587 if user else 25
    return SmtpServer(host, port or default_port, user, password, use_tls, start_tls)


def parse_sender(text: str) -> tuple[str, str] | None:
    """Returns the name and the address in `NAME <ADDRESS>` or `ADDRESS`, or None for any other text."""
    match = _SENDER.fullmatch(text.strip()) if text.isprintable() else None
    return ((match[1] or "").strip(' "'), match[2] or match[3]) if match else None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class MailSettings(BaseModel):
    smtp_url: str | None = None
    smtp_from: str | None = None
    """The default is the SMTP user if that is an address, or else `barograph@` the public URL's host."""
    smtp_ca_file: FilePath | None = None
    smtp_connections: int = Field(default=4, ge=1, le=100)
    """The most connections that one process opens to the SMTP server."""

    @field_validator("smtp_url")
    @classmethod
    def _check_smtp_url(cls, url: str | None) -> str | None:
        if url:
            parse_smtp_url(url)
        return url

    @field_validator("smtp_from")
    @classmethod
    def _check_smtp_from(cls, sender: str | None) -> str | None:
        if sender and not parse_sender(sender):
            raise ValueError("write it like alerts@example.org or Weather <alerts@example.org>")
        return sender

    @model_validator(mode="after")
    def _check_mail_settings(self) -> Self:
        check_dependencies(self, [("smtp_from", "smtp_url"), ("smtp_ca_file", "smtp_url")])
        if self.smtp_ca_file:
            try:
                client_context(self.smtp_ca_file)
            except OSError as error:
                raise ValueError(f"cannot read PEM certificates from {PREFIX}SMTP_CA_FILE: {error}") from None
        return self
