"""Configures logging: entries go to standard error as text or JSON, with the current request's id.

Secrets are redacted from every entry, and filters suppress repeated warnings and transient Kafka errors.
"""

import json
import logging
import os
import re
import sys
import threading
import traceback
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from cachetools import TTLCache

from core.observability import request_ids

if TYPE_CHECKING:
    from core.settings import Settings

MAX_MESSAGE_LENGTH = 8_000
MAX_TRACEBACK_LENGTH = 32_000
_VERBOSE_LIBRARIES = ("aiokafka", "alembic", "authlib", "elastic_transport", "grpc", "urllib3")

REDACTED_TEXT = "[hidden]"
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
        # A JSON Web Token.
        r"()(?<![\w-])eyJ[\w-]{8,}\.[\w.-]+",
        # An Ecowitt weather station sends its API key in the URL's path.
        r"(/v1/ecowitt/)[^\s'\"*]+",
        r"((?:password|passkey|secret|token|api_?key|[?&](?:key|code))=)[^\s&]+",
        r"((?:password|secret|token|authorization|cookie)['\"][:,] ?b?['\"])[^'\"]+",
        # The values of a SQL statement, as SQLAlchemy and Postgres quote them in errors.
        r"(\[parameters: ).*",
        r"(Failing row contains )(?s:.*?)(?=\n\[SQL: |\n\nThe above exception|\Z)",
    )
]

REPEAT_WINDOW_SECONDS = 30
TRANSIENT_ERROR_SECONDS = 30
# aiokafka logs these messages as errors and then retries. A new broker, a new topic or a rebalance causes
# them.
_TRANSIENT_KAFKA_ERRORS = (
    "Topic %s not found in cluster metadata",
    "Group Coordinator Request failed",
    "Failed fetch offsets from",
    "OffsetCommit failed for group %s due to group error",
)

logger = logging.getLogger(__name__)


def start_logging(settings: "Settings") -> None:
    handler = logging.StreamHandler()
    handler.addFilter(TransientKafkaErrorFilter())
    handler.addFilter(RepeatFilter())
    handler.setFormatter(_EntryFormatter(configured_secrets(settings), as_json=settings.log_format == "json"))
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler], force=True)
    for name in _VERBOSE_LIBRARIES:
        # At debug level these libraries log what they send, including credentials.
        logging.getLogger(name).setLevel(logging.INFO if settings.log_level == "debug" else logging.ERROR)
    _capture_uncaught_errors()


def _capture_uncaught_errors() -> None:
    """Sends warnings and uncaught exceptions through the log, so that they are formatted and redacted."""
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: logger.critical("the process failed", exc_info=error)
    threading.excepthook = lambda failure: logger.error("a thread failed", exc_info=failure.exc_value)
    sys.unraisablehook = lambda unraisable: logger.error(
        "an error was ignored", exc_info=unraisable.exc_value
    )


def report_fatal_error(message: str) -> None:
    """Reports the error that ends the process: as a log entry if the log is JSON, or else as a plain line."""
    formatters = (handler.formatter for handler in logging.getLogger().handlers)
    entry_formatter = next(
        (formatter for formatter in formatters if isinstance(formatter, _EntryFormatter)), None
    )
    if entry_formatter and entry_formatter.as_json:
        logger.critical("%s", message)
    else:
        print(
            f"barograph: {redact(message, entry_formatter.secrets if entry_formatter else ())}",
            file=sys.stderr,
        )


def configured_secrets(settings: "Settings") -> list[str]:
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
        text = text.replace(secret, REDACTED_TEXT)
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(rf"\1{REDACTED_TEXT}", text)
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


class RepeatFilter(logging.Filter):
    """Logs each kind of warning at most once in 30 seconds, so that an outage does not log thousands.

    An error is logged once for each request, so that it can be found by the request's id. Its traceback is
    included only once in 30 seconds.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._seen_kinds: TTLCache[Hashable, bool] = TTLCache(1000, REPEAT_WINDOW_SECONDS)
        self._seen_requests: TTLCache[Hashable, bool] = TTLCache(1000, REPEAT_WINDOW_SECONDS)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        error = record.exc_info[1] if record.exc_info else None
        first_argument = str(record.args[0]) if isinstance(record.args, tuple) and record.args else ""
        kind = (record.pathname, record.lineno, first_argument[:40], type(error).__name__)
        is_new = self._is_new(self._seen_kinds, kind)
        if record.levelno < logging.ERROR or not (request_id := request_ids.current()):
            return is_new
        # The formatter omits the traceback of a repeat.
        record.is_repeat = not is_new
        return self._is_new(self._seen_requests, (kind, request_id))

    def _is_new(self, seen: TTLCache[Hashable, bool], key: Hashable) -> bool:
        with self._lock:
            if key in seen:
                return False
            seen[key] = True
            return True


class TransientKafkaErrorFilter(logging.Filter):
    """Suppresses the Kafka client's transient errors, unless one keeps recurring for 30 seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._streaks: dict[str, tuple[float, float]] = {}
        """For each error message: when its current streak began, and when it was last seen."""

    def filter(self, record: logging.LogRecord) -> bool:
        if not (
            record.name.startswith("aiokafka")
            and (template := str(record.msg)).startswith(_TRANSIENT_KAFKA_ERRORS)
        ):
            return True
        now = record.created
        first_seen, last_seen = self._streaks.get(template, (now, now))
        first_seen = first_seen if now - last_seen < TRANSIENT_ERROR_SECONDS else now
        self._streaks[template] = first_seen, now
        return now - first_seen >= TRANSIENT_ERROR_SECONDS


class _EntryFormatter(logging.Formatter):
    """Formats a record as text or JSON, adds the request id, and redacts secrets."""

    def __init__(self, secrets: Sequence[str], as_json: bool) -> None:
        super().__init__()
        self.secrets = secrets
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact_and_truncate(_message(record), MAX_MESSAGE_LENGTH),
        }
        if request_id := request_ids.current():
            entry["request_id"] = request_id
        if record.exc_info and (error := record.exc_info[1]):
            is_repeat = getattr(record, "is_repeat", False)
            lines = traceback.format_exception_only(error) if is_repeat else traceback.format_exception(error)
            entry["exception"] = self._redact_and_truncate("".join(lines).rstrip(), MAX_TRACEBACK_LENGTH)
        return json.dumps(entry) if self.as_json else _as_text(entry)

    def _redact_and_truncate(self, text: str, limit: int) -> str:
        # The text is shortened first, because searching a huge text would take seconds. Twice the limit is
        # searched, so that a secret that straddles the final cut is still found.
        text = redact(text[: 2 * limit], self.secrets)
        return text if len(text) <= limit else f"{text[:limit]} [cut]"


def _message(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except (TypeError, ValueError):  # On a bad format, `logging` would print the arguments unredacted.
        return f"{record.msg} {record.args}"


def _as_text(entry: dict[str, str]) -> str:
    """Indents every line after the first, so that logged text cannot be mistaken for a new log entry."""
    request_suffix = f" [{entry['request_id']}]" if "request_id" in entry else ""
    first_line = (
        f"{entry['time']} {entry['level'].upper()} {entry['logger']}{request_suffix}: {entry['message']}"
    )
    traceback_lines = entry["exception"].split("\n") if "exception" in entry else []
    return "\n  | ".join(map(_printable, [first_line, *traceback_lines]))


def _printable(text: str) -> str:
    """Escapes control characters, including line breaks."""
    return (
        text
        if text.isprintable()
        else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    )
