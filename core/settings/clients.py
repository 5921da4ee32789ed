"""The time and memory that a client's connection may take."""

from pydantic import BaseModel, Field, PositiveFloat

# This is longer than the 60 seconds for which load balancers keep an idle connection, so they close it first.
IDLE_SECONDS = 75


class ClientSettings(BaseModel):
    """Timeouts, in seconds, and the memory limit for clients' connections."""

    header_timeout: PositiveFloat = 10
    body_timeout: PositiveFloat = 60
    idle_timeout: PositiveFloat = IDLE_SECONDS
    client_buffer_bytes: int = Field(default=64 * 2**20, ge=2**20)
