"""Settings for the GraphQL gateway: its subgraphs, query limits, caches and subscriptions."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, SecretStr, field_validator

from core.settings.fields import Names

# These headers describe one connection or message body, so they cannot be forwarded to a subgraph.
_CONNECTION_HEADERS = {
    "connection",
    "content-encoding",
    "content-length",
    "host",
    "transfer-encoding",
    "upgrade",
}


class GatewaySettings(BaseModel):
    """How the gateway reaches its subgraphs, and its limits on a query."""

    supergraph: Path | None = None
    subgraph_url: str | None = None
    """A URL template for all subgraphs, in which `{name}` is replaced by the subgraph's name."""
    subgraph_urls: dict[str, str] = {}
    subgraph_timeout: PositiveFloat = 2.0
    """In seconds. `subgraph_timeouts` overrides it for the subgraphs that it names."""
    subgraph_timeouts: dict[str, PositiveFloat] = {}
    subgraph_failing_share: float = Field(default=0.5, gt=0, le=1)
    """The fraction of a subgraph's recent fetches that must fail for its circuit breaker to open."""
    subgraph_retry_seconds: PositiveFloat = 5.0
    """How often an open circuit breaker lets one fetch through."""
    subgraph_max_answer_bytes: PositiveInt = 32 * 2**20
    forward_headers: Names = []
    internal_secret: Annotated[SecretStr, Field(min_length=32)] | None = None
    """Authenticates gateways to Barograph's subgraphs."""

    max_body_bytes: int = Field(default=2**20, ge=1)
    max_query_length: int = Field(default=100_000, ge=1)
    """In characters."""
    max_tokens: int = Field(default=5_000, ge=1)
    """The limit on a document's lexical tokens: names, values, punctuation and comments."""
    max_depth: int = Field(default=20, ge=1, le=100)
    max_aliases: int = Field(default=200, ge=0)
    max_fields: int = Field(default=3_000, ge=1)
    max_variable_values: int = Field(default=10_000, ge=1)
    max_cost: int = Field(default=100_000, ge=1)
    """The limit on a query's cost: an estimate, made before it runs, of the objects in its response."""
    max_planning_work: int = Field(default=15_000, ge=1)
    """The limit on steps to validate a query, and separately to plan it. A step visits about one field."""
    max_work: int = Field(default=450_000, ge=1)
    """The limit on the work that a query actually does, in units of about one microsecond of CPU time."""
    max_answer_bytes: int = Field(default=16 * 2**20, ge=1)
    """The size limit of the response to the client."""
    max_query_seconds: PositiveFloat = 30

    @property
    def query_seconds(self) -> float:
        """The query timeout. Unless set explicitly, it is at least 1.5 times the longest subgraph timeout."""
        if "max_query_seconds" in self.model_fields_set:
            return self.max_query_seconds
        return max(
            self.max_query_seconds, 1.5 * max([self.subgraph_timeout, *self.subgraph_timeouts.values()])
        )

    @field_validator("forward_headers")
    @classmethod
    def _check_forward_headers(cls, names: list[str]) -> list[str]:
        lowered = [name.lower() for name in names]
        for name in lowered:
            if not re.fullmatch(r"[a-z0-9_-]+", name) or name in _CONNECTION_HEADERS:
                raise ValueError(f"{name} is not a header that can be forwarded to subgraphs")
        return lowered


class CacheSettings(BaseModel):
    response_cache: Literal["on", "off"] = "on"
    """The standalone `barograph gateway` command leaves the cache off unless this is set explicitly."""
    response_cache_bytes: int = Field(default=128 * 2**20, ge=2**16)
    """The size of the cache in each process."""


class PersistedQuerySettings(BaseModel):
    """The caching of persisted queries and of their responses."""

    persisted_cache_bytes: int = Field(default=32 * 2**20, ge=1)
    persisted_max_age: int = Field(default=1, ge=0, le=10)
    """How many seconds a CDN may cache a response. A CDN's copy cannot be evicted, so clients may see an
    alert this much later.
    """


class SubscriptionSettings(BaseModel):
    """Each process's limits on open GraphQL subscriptions, and on the connections that carry them."""

    max_subscriptions: PositiveInt = 100_000
    max_subscriptions_per_caller: PositiveInt = 1_000
    # This is below the HTTP server's own connection limit, so that queries and readings can still connect.
    max_connections: PositiveInt = 40_000
    max_connections_per_caller: PositiveInt = 200
    subscription_backlog_bytes: PositiveInt = 2**20
    """A subscriber is disconnected when more than this many bytes of events are waiting for it."""
    latest_only_fields: Names = []
    """Subscription fields whose every event, including the first, is the complete current state.

    For these fields, a new subscriber receives the latest event at once, and a slow one skips to the latest.
    """
