"""Open subscriptions."""

from pydantic import BaseModel, PositiveInt

from core.settings.spelling import Names


class SubscriptionSettings(BaseModel):
    """Each process's limits on open GraphQL subscriptions, and on the connections that carry them."""

    max_subscriptions: PositiveInt = 100_000
    max_subscriptions_per_caller: PositiveInt = 1_000
    # This is below the HTTP server's own connection limit, so that queries and readings can still connect.
    max_connections: PositiveInt = 40_000
    max_connections_per_caller: PositiveInt = 200
    subscription_backlog_bytes: PositiveInt = 2**20
    latest_only_fields: Names = []
    """Subscription fields whose first event is the current state, and whose later events each replace it."""
