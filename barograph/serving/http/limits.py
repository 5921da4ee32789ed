"""The HTTP server's limits on clients, and the reasons for which it closes a connection."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from core.runtime.descriptors import MAX_HTTP_CONNECTIONS
from core.settings import Settings

MAX_URL_BYTES = 64 * 2**10
MAX_HEAD_BYTES = 128 * 2**10
"""The limit on the request line and headers together."""
MAX_HEADERS = 100
MAX_PIPELINED = 16
"""The most requests on one connection that may be waiting for their responses."""
READINGS_BUFFER_BYTES = 48 * 2**20
"""The memory budget for weather stations' uploads of readings.

Exceeding it disconnects stalled stations. It is lower than `MAX_TOTAL_BODY_BYTES` in `ingest/intake.py`, the
total at which new uploads are rejected, so that stalled stations cannot lock out the others.
"""
MAX_EXTRA_FRAMES = 2_000
"""The most pings, pongs and message fragments that one WebSocket may send in a second."""


@dataclass(frozen=True, slots=True)
class ClientLimits:
    """The configurable limits: timeouts, the shared buffer budget, WebSocket message size and connections."""

    header_seconds: float
    body_seconds: float
    """The time to send a body or a WebSocket message, or to read more of a response."""
    idle_seconds: float
    buffer_bytes: int
    """The memory that all requests and unread responses share, apart from stations' uploads of readings."""
    message_bytes: int
    connections: int

    @classmethod
    def from_settings(cls, settings: Settings, connections: int = MAX_HTTP_CONNECTIONS) -> Self:
        return cls(
            settings.header_timeout,
            settings.body_timeout,
            settings.idle_timeout,
            settings.client_buffer_bytes,
            settings.max_body_bytes,
            connections,
        )


class CloseReason(StrEnum):
    """Why the server closed or rejected a connection. These are the values of the metric label `reason`."""

    IDLE = "idle"
    HEADER_TIMEOUT = "header_timeout"
    BODY_TIMEOUT = "body_timeout"
    MESSAGE_TIMEOUT = "message_timeout"
    UNREAD_RESPONSE = "unread_answer"
    BUFFER_LIMIT = "buffer_limit"
    CONNECTION_LIMIT = "connection_limit"
    TOO_LARGE = "too_large"
    INVALID = "invalid"
