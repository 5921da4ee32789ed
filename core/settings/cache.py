"""The gateway's cache of answers."""

from typing import Literal

from pydantic import BaseModel, Field


class CacheSettings(BaseModel):
    response_cache: Literal["on", "off"] = "on"
    """The standalone `barograph gateway` command leaves the cache off unless this is set explicitly."""
    response_cache_bytes: int = Field(default=128 * 2**20, ge=2**16)
    """The size of the cache in each process."""
