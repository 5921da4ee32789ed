"""Persisted queries."""

from pydantic import BaseModel, Field


class PersistedSettings(BaseModel):
    """The caching of persisted queries and of their responses."""

    persisted_cache_bytes: int = Field(default=32 * 2**20, ge=1)
    persisted_max_age: int = Field(default=1, ge=0, le=10)
    """In seconds. A response cannot be evicted from a CDN, so clients may see an alert this much later."""
