"""The time and memory that a client's connection may take."""

from pydantic import BaseModel, Field, PositiveFloat

# Longer than the 60 seconds for which load balancers reuse a connection, so they close it first.
IDLE_SECONDS = 75


class ClientSettings(BaseModel):
    header_timeout: PositiveFloat = 10
    body_timeout: PositiveFloat = 60
    idle_timeout: PositiveFloat = IDLE_SECONDS
    client_buffer_bytes: int = Field(default=64 * 2**20, ge=2**20)
