"""Translates the libpq options in a Postgres URL for asyncpg.

asyncpg supports only some of them, and would send the others to the server as if they were server settings.
"""

import os
import socket
import ssl
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

# The default for `connect_timeout`.
CONNECT_SECONDS = 5

_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
# The largest values that Linux accepts for the three keepalive options.
_MAX_VALUES = {"keepalives_idle": 32_767, "keepalives_interval": 32_767, "keepalives_count": 127}

# Options that asyncpg does not support, each with the values that match what asyncpg does anyway. Any other
# value is ignored with a warning, because the connection is just as secure without the option.
_IGNORABLE_OPTIONS = {
    "client_encoding": ("utf8", "utf-8", "unicode", "auto"),
    "gssdelegation": ("0",),
    "load_balance_hosts": ("disable",),
    "max_protocol_version": ("3.0", "3.2", "latest"),
    "sslcompression": ("0",),
    "sslkeylogfile": (),
    "sslsni": ("1",),
}
# More unsupported options, in the same form. For these, any other value is an error, because the option
# decides who is trusted or what the connection is used for.
_CRITICAL_OPTIONS = {
    "gssencmode": ("disable", "prefer"),
    "min_protocol_version": ("3.0",),
    "oauth_client_id": (),
    "oauth_client_secret": (),
    "oauth_issuer": (),
    "oauth_scope": (),
    "replication": ("0", "false", "no", "off"),
    "require_auth": (),
    "requirepeer": (),
    "scram_client_key": (),
    "scram_server_key": (),
    "sslcertmode": ("allow",),
    "sslcrldir": (),
}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


class PostgresUrl(NamedTuple):
    dsn: str
    """The URL without the options that asyncpg does not support.

    Options that libpq does not define are kept, and asyncpg sends them as server settings.
    """
    connect_seconds: int | None
    """The timeout for connecting, or None for no timeout."""
    socket_options: list[tuple[int, int, int]]
    """The arguments for each call of `setsockopt`: level, option and value."""
    warnings: list[str]


def parse_url(url: str) -> PostgresUrl:
    """Raises ValueError for an option that can be neither applied nor safely ignored."""
    base, _, query = url.partition("?")
    try:
        options = dict(parse_qsl(query, strict_parsing=True))
    except ValueError:
        # The original error is hidden, because its message might contain part of the password.
        raise ValueError("write its options as ?name=value&name=value") from None
    warnings: list[str] = []
    for name, supported_values in (_IGNORABLE_OPTIONS | _CRITICAL_OPTIONS).items():
        if name in options and options.pop(name).lower() not in supported_values:
            if name in _CRITICAL_OPTIONS:
                choices = f", or set it to {' or '.join(supported_values)}" if supported_values else ""
                raise ValueError(f"Barograph's Postgres driver cannot honour its {name}; remove it{choices}")
            warnings.append(f"{name} is ignored, since Barograph's Postgres driver lacks it")
    if address := options.pop("hostaddr", None):
        if urlsplit(base).netloc.rpartition("@")[2] or "host" in options:
            raise ValueError("Barograph's Postgres driver cannot use hostaddr beside a host; give only one")
        options["host"] = ",".join(f"[{host}]" if ":" in host else host for host in address.split(","))
    if name := options.pop("fallback_application_name", ""):
        options.setdefault("application_name", name)
    _translate_tls(options, warnings)
    seconds = _pop_number(options, "connect_timeout", CONNECT_SECONDS)
    socket_options = _pop_socket_options(options, warnings)
    return PostgresUrl(f"{base}?{urlencode(options)}", seconds or None, socket_options, warnings)


def _translate_tls(options: dict[str, str], warnings: list[str]) -> None:
    legacy_flags = _pop_choice(options, "ssl", ("true",)), _pop_choice(options, "requiressl", ("0", "1"))
    mode = _pop_choice(options, "sslmode", _SSL_MODES) or (
        "require" if {"true", "1"} & {*legacy_flags} else None
    )
    if options.get("sslrootcert") == "system":
        if mode not in (None, "verify-full"):
            raise ValueError("sslrootcert=system needs sslmode=verify-full")
        mode = "verify-full"
    if _pop_choice(options, "channel_binding", ("disable", "prefer", "require")) == "require":
        if mode == "disable":
            raise ValueError("channel_binding=require needs TLS; remove it or sslmode=disable")
        # asyncpg has no channel binding, so the certificate is verified instead. Both prevent a
        # man-in-the-middle attack: channel binding by means of the password, and verify-full by means of the
        # certificate.
        root = options.setdefault("sslrootcert", os.environ.get("PGSSLROOTCERT") or "system")
        if mode != "verify-full":
            warnings.append(
                "Barograph's Postgres driver lacks channel_binding=require, so it verifies the server's "
                f"certificate and name instead, as with sslmode=verify-full&sslrootcert={root}"
            )
        else:
            warnings.append("channel_binding is ignored, since sslmode=verify-full authenticates the server")
        mode = "verify-full"
    if options.get("sslrootcert") == "system":
        if not (ca_file := ssl.get_default_verify_paths().cafile):
            raise ValueError("this system has no file of trusted certificates; name one with sslrootcert")
        options["sslrootcert"] = ca_file
    if mode:
        options["sslmode"] = mode


def _pop_socket_options(options: dict[str, str], warnings: list[str]) -> list[tuple[int, int, int]]:
    socket_options = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, min(1, _pop_number(options, "keepalives", 1)))]
    for name, constant in _TCP_OPTIONS.items():
        # Zero means the system's default.
        if value := _pop_number(options, name, 0):
            if hasattr(socket, constant):
                socket_options.append((socket.IPPROTO_TCP, getattr(socket, constant), value))
            else:
                warnings.append(f"{name} is ignored, since this operating system lacks it")
    return socket_options


def _pop_number(options: dict[str, str], name: str, default: int) -> int:
    text, largest = options.pop(name, str(default)).strip(), _MAX_VALUES.get(name, 2**31 - 1)
    if not (text.isdecimal() and int(text) <= largest):
        raise ValueError(f"its {name} must be a whole number from 0 to {largest}")
    return int(text)


def _pop_choice(options: dict[str, str], name: str, choices: tuple[str, ...]) -> str | None:
    if (value := options.pop(name, None)) not in (None, *choices):
        raise ValueError(f"its {name} must be one of {', '.join(choices)}")
    return value
