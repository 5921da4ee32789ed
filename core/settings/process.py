"""Settings for a server process: logging, limits on clients' connections, and graceful shutdown."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveFloat

# This is longer than the 60 seconds for which load balancers keep an idle connection, so they close it first.
IDLE_TIMEOUT_SECONDS = 75


class LogSettings(BaseModel):
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"


class ClientSettings(BaseModel):
    """Limits on clients' connections. The timeouts are in seconds."""

    header_timeout: PositiveFloat = 10
    body_timeout: PositiveFloat = 60
    idle_timeout: PositiveFloat = IDLE_TIMEOUT_SECONDS
    client_buffer_bytes: int = Field(default=64 * 2**20, ge=2**20)
    """The memory that one process may use to buffer the requests and unread responses of all its clients."""


class ShutdownSettings(BaseModel):
    drain_delay: float = Field(default=0, ge=0, le=600)
    """Seconds for which a stopping process still accepts requests while `/readyz` fails.

    This gives a load balancer time to notice and to stop sending requests.
    """
