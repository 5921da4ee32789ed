"""Takes secrets out of a log's text. Our own lines quote none, but a library's error may quote anything."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    from core.settings import Settings

HIDDEN = "[hidden]"
# A shorter one is too likely a part of other words, and hiding those would give it away.
SHORTEST_SECRET = 8

_READ_BY_LIBRARIES = ("PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_URLS_PASSWORD = r"(://[^\s:/@]{0,200}:)(\S{1,500})(?=@)"
# Each one's first group is kept. Users' text passes here, so none may take long to fail.
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        _URLS_PASSWORD,
        r"(\b(?:bearer|basic) )[\w.~+/=-]{16,}",
        r"()(?<![\w-])eyJ[\w-]{8,}\.[\w.-]+",
        r"(/v1/ecowitt/)[^\s'\"*]+",
        r"((?:password|passkey|secret|token|api_?key|[?&](?:key|code))=)[^\s&]+",
        r"((?:password|secret|token|authorization|cookie)['\"][:,] ?b?['\"])[^'\"]+",
        # The values of a statement, as SQLAlchemy and Postgres quote them.
        r"(\[parameters: ).*",
        r"(Failing row contains )(?s:.*?)(?=\n\[SQL: |\n\nThe above exception|\Z)",
    )
]


def secrets_of(settings: "Settings") -> list[str]:
    """In each spelling, and the longest first, since one may be a part of another."""
    given = [*_secrets_in(settings.model_dump()), *(os.environ.get(name, "") for name in _READ_BY_LIBRARIES)]
    for name, value in os.environ.items():
        if name.startswith("OTEL_EXPORTER_OTLP_"):
            given += re.findall(r"=([^,]+)", value) if name.endswith("_HEADERS") else _secrets_in(value)
    spellings = {spelled for one in given for spelled in (one, unquote(one), quote(one, safe=""))}
    return sorted((one for one in spellings if len(one) >= SHORTEST_SECRET), key=len, reverse=True)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    for shape in _SHAPES:
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(item)
    elif reveal := getattr(value, "get_secret_value", None):
        yield reveal()
    else:
        yield from (password for _, password in re.findall(_URLS_PASSWORD, str(value)))
        yield from re.findall(r"[?&](?:ssl)?password=([^&]+)", str(value))
