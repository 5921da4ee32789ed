"""What clients may take from one process, and the reasons for which they are cut off."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from core.descriptors import MAX_HTTP_CONNECTIONS
from core.settings import Settings

MAX_URL_BYTES = 64 * 2**10
MAX_HEAD_BYTES = 128 * 2**10
MAX_HEADERS = 100
MAX_PIPELINED = 16
READINGS_BUFFER_BYTES = 48 * 2**20
"""Under `ingest.intake.BODIES_BYTES`, so stalled stations are closed before other stations are refused."""
MAX_EXTRA_FRAMES = 2_000
"""Pings, pongs and fragments from one WebSocket in a second."""


@dataclass(frozen=True, slots=True)
class ClientLimits:
    header_seconds: float
    body_seconds: float
    idle_seconds: float
    buffer_bytes: int
    message_bytes: int
    connections: int

    @classmethod
    def of(cls, settings: Settings, connections: int = MAX_HTTP_CONNECTIONS) -> Self:
        return cls(
            settings.header_timeout,
            settings.body_timeout,
            settings.idle_timeout,
            settings.client_buffer_bytes,
            settings.max_body_bytes,
            connections,
        )


class Reason(StrEnum):
    """Why the server closed or refused a connection. These are the values of a metric's label."""

    IDLE = "idle"
    HEADER_TIMEOUT = "header_timeout"
    BODY_TIMEOUT = "body_timeout"
    MESSAGE_TIMEOUT = "message_timeout"
    UNREAD_ANSWER = "unread_answer"
    BUFFER_LIMIT = "buffer_limit"
    CONNECTION_LIMIT = "connection_limit"
    TOO_LARGE = "too_large"
    INVALID = "invalid"
