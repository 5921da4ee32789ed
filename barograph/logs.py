"""Logs go to standard error, as text or JSON, with the request's id and without secrets."""

import json
import logging
import sys
import threading
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from barograph.log_filters import Patience, Thinning
from barograph.redaction import redact, secrets_of
from core import request_ids

if TYPE_CHECKING:
    from core.settings import Settings

MAX_MESSAGE = 8_000
MAX_TRACEBACK_LENGTH = 32_000
_VERBOSE_LIBRARIES = ("aiokafka", "alembic", "authlib", "elastic_transport", "grpc", "urllib3")

logger = logging.getLogger(__name__)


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
            "message": self._redact_and_truncate(_message(record), MAX_MESSAGE),
        }
        if request := request_ids.current():
            entry["request_id"] = request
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
    request = f" [{entry['request_id']}]" if "request_id" in entry else ""
    first = f"{entry['time']} {entry['level'].upper()} {entry['logger']}{request}: {entry['message']}"
    rest = entry["exception"].split("\n") if "exception" in entry else []
    return "\n  | ".join(map(_printable, [first, *rest]))


def _printable(text: str) -> str:
    return (
        text
        if text.isprintable()
        else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    )


def start_logging(settings: "Settings") -> None:
    handler = logging.StreamHandler()
    handler.addFilter(Patience())
    handler.addFilter(Thinning())
    handler.setFormatter(_EntryFormatter(secrets_of(settings), as_json=settings.log_format == "json"))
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


def say_failure(message: str) -> None:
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
