"""Takes secrets out of a log's text. Our own lines quote none, but a library's error may quote anything."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    from core.settings import Settings

HIDDEN = "[hidden]"
# Shorter secrets are not redacted. They are likely to occur inside ordinary words, and redacting those words
# would reveal the secret.
MIN_SECRET_LENGTH = 8

_LIBRARY_SECRET_VARIABLES = ("PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_URL_PASSWORD = r"(://[^\s:/@]{0,200}:)(\S{1,500})(?=@)"
# Each pattern's first group is kept, and the rest of the match is redacted. The patterns run on untrusted
# text, so none may backtrack excessively.
_SECRET_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        _URL_PASSWORD,
        r"(\b(?:bearer|basic) )[\w.~+/=-]{16,}",
        r"()(?<![\w-])eyJ[\w-]{8,}\.[\w.-]+",
        r"(/v1/ecowitt/)[^\s'\"*]+",
        r"((?:password|passkey|secret|token|api_?key|[?&](?:key|code))=)[^\s&]+",
        r"((?:password|secret|token|authorization|cookie)['\"][:,] ?b?['\"])[^'\"]+",
        # The values of a SQL statement, as SQLAlchemy and Postgres quote them in errors.
        r"(\[parameters: ).*",
        r"(Failing row contains )(?s:.*?)(?=\n\[SQL: |\n\nThe above exception|\Z)",
    )
]


def secrets_of(settings: "Settings") -> list[str]:
    """Returns the secrets in the settings and the environment, each also URL-encoded and URL-decoded.

    The longest come first, because one secret may contain another.
    """
    configured = [
        *_secrets_in(settings.model_dump()),
        *(os.environ.get(name, "") for name in _LIBRARY_SECRET_VARIABLES),
    ]
    for name, value in os.environ.items():
        if name.startswith("OTEL_EXPORTER_OTLP_"):
            configured += re.findall(r"=([^,]+)", value) if name.endswith("_HEADERS") else _secrets_in(value)
    variants = {
        variant for secret in configured for variant in (secret, unquote(secret), quote(secret, safe=""))
    }
    return sorted((secret for secret in variants if len(secret) >= MIN_SECRET_LENGTH), key=len, reverse=True)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hides the given secrets, and anything else that looks like a credential.

    Our own log messages contain no secrets, but a library's error may quote anything.
    """
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(item)
    elif reveal := getattr(value, "get_secret_value", None):
        yield reveal()
    else:
        yield from (password for _, password in re.findall(_URL_PASSWORD, str(value)))
        yield from re.findall(r"[?&](?:ssl)?password=([^&]+)", str(value))
