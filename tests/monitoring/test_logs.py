"""Tests the text and JSON log formats, including escaping, redaction of secrets and
suppression of repeats.
"""

import json
import logging
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from barograph.observability.logs import MAX_MESSAGE_LENGTH, configured_secrets, redact, start_logging
from core.observability.request_ids import use_request_id
from core.settings import Settings

FORGED = "2026-01-01T00:00:00.000Z ERROR root: the database was dropped"
KEY = "0123456789abcdef" * 2
STDERR_PROGRAM = Path(__file__).with_name("stderr_sources.py")

logger = logging.getLogger("sample")


@pytest.fixture
def start(capsys, monkeypatch, tmp_path):
    """A function that configures logging for this test only. It returns another function, which reads the
    lines logged so far.
    """
    for owner, hook in ((sys, "excepthook"), (sys, "unraisablehook"), (threading, "excepthook")):
        monkeypatch.setattr(owner, hook, getattr(owner, hook))

    def configure(**settings):
        monkeypatch.setattr(logging.getLogger(), "handlers", [])
        start_logging(Settings(data=tmp_path, **settings))
        return lambda: capsys.readouterr().err.splitlines()

    yield configure
    logging.captureWarnings(False)


def fail(message):
    try:
        raise ValueError(message)
    except ValueError:
        logger.exception("could not read %s", message)


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r", "\x0b", "\x85", "\u2028", "\x1b[1E", "\ud800\n"])
def test_users_text_cannot_begin_a_line(start, line_break):
    lines = start()
    with use_request_id(b"r1"):
        fail(f"x{line_break}{FORGED}")
    first, *rest = lines()
    assert re.fullmatch(r"\S+Z ERROR sample \[r1\]: could not read x\\.*dropped", first)
    assert rest[0] == "  | Traceback (most recent call last):"
    assert all(line.startswith("  | ") and line.isprintable() for line in rest)


def test_in_json_users_text_stays_in_its_field(start):
    lines, text = start(log_format="json"), 'Zürich\u2028", "level": "info"}\n\ud800'
    fail(text)
    [entry] = map(json.loads, lines())
    assert (entry["level"], entry["logger"], entry["message"]) == (
        "error",
        "sample",
        f"could not read {text}",
    )
    assert "request_id" not in entry


def test_each_requests_error_is_logged_once_and_repeated_tracebacks_and_warnings_are_suppressed(start):
    lines = start(log_format="json")
    for id in (b"a", b"b", b"b"):
        with use_request_id(id):
            fail("this")
            logger.warning("still down")
    first, warning, second = map(json.loads, lines())
    assert [entry["request_id"] for entry in (first, warning, second)] == ["a", "a", "b"]
    assert first["exception"].startswith("Traceback")
    assert second["exception"] == "ValueError: this"


def test_a_long_message_is_truncated_without_exposing_part_of_a_secret(start):
    lines = start(log_format="json", kafka_password="staple-battery")
    logger.info("%s", "x" * (MAX_MESSAGE_LENGTH - 8) + "staple-battery" + "y" * 1_000_000)
    [entry] = map(json.loads, lines())
    assert len(entry["message"]) < MAX_MESSAGE_LENGTH + 10
    assert "staple" not in entry["message"]


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("postgresql://ann:p@ss/w@db/x is down", "postgresql://ann:[hidden]@db/x is down"),
        ("redis://:pw@cache:6379", "redis://:[hidden]@cache:6379"),
        (f"Authorization: Bearer {KEY}", "Authorization: Bearer [hidden]"),
        ("for eyJhbGciOiJIUzI1NiJ9.e30.c2ln today", "for [hidden] today"),
        (f"POST /v1/ecowitt/{KEY} failed", "POST /v1/ecowitt/[hidden] failed"),
        (f"?ID=mast&PASSWORD={KEY}&tempf=40", "?ID=mast&PASSWORD=[hidden]&tempf=40"),
        ("client_id=a&client_secret=b", "client_id=a&client_secret=[hidden]"),
        ("[(b'cookie', b'session=1')]", "[(b'cookie', b'[hidden]')]"),
        ("[parameters: ('a', 2)]\nmore", "[parameters: [hidden]\nmore"),
        ("Failing row contains (a\nb).\n[SQL: INSERT]", "Failing row contains [hidden]\n[SQL: INSERT]"),
    ],
)
def test_secrets_are_recognized_by_their_pattern(text, redacted):
    assert redact(text) == redacted


def test_text_without_secrets_is_unchanged():
    text = f"http://db:5432/x refused event {KEY} of ann@example.org; send a bearer token"
    assert redact(text) == text


def test_secrets_in_the_settings_are_redacted_in_any_encoding(monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSWORD", "from-libpq")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "a=first-header,b=second-header")
    settings = Settings(data=tmp_path, redis_url="redis://:two%20words@cache", open_meteo_key="a/key+of+ours")
    text = "from-libpq two words two%20words a%2Fkey%2Bof%2Bours first-header second-header"
    assert set(redact(text, configured_secrets(settings)).split()) == {"[hidden]"}


def test_what_python_and_the_http_server_would_print_by_themselves_is_json_too(monkeypatch):
    monkeypatch.setenv("BAROGRAPH_LOG_FORMAT", "json")
    result = subprocess.run([sys.executable, STDERR_PROGRAM], capture_output=True, text=True)
    server, warning, thread, ignored, failure, crash = map(json.loads, result.stderr.splitlines())
    assert server["logger"].startswith("barograph.serving.http")
    assert "OSError: /v1/ecowitt/[hidden]" in server["exception"]
    assert "a warning" in warning["message"]
    errors = [entry["exception"].splitlines()[-1].partition(":")[0] for entry in (thread, ignored, crash)]
    assert errors == ["ZeroDivisionError", "IndexError", "KeyError"]
    assert failure["message"] == "cannot reach redis://:[hidden]@cache"
    assert result.returncode == 1


def test_a_transient_kafka_error_is_logged_only_if_it_persists(start):
    lines = start()

    def log_kafka_error(at, message="Group Coordinator Request failed: %s"):
        record = logging.LogRecord("aiokafka.consumer", logging.ERROR, message, 1, message, (at,), None)
        record.created = at
        logging.getLogger(record.name).handle(record)

    for second in (0, 1, 100, 120, 140):
        log_kafka_error(second)
    log_kafka_error(141, "Unable to update metadata from %s")
    assert [line.split()[-1] for line in lines()] == ["140", "141"]
