"""Keeps the requests to a weather provider within its quotas, however many processes send them.

Each quota is a token bucket, whose state is stored in SQL. Requests for the configured locations may empty a
bucket. All other requests must leave part of it, so they can never delay those.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from math import ceil, inf

from msgspec.structs import replace
from sqlalchemy import Connection

from core.clock import Millis
from core.database.base import Database
from core.settings.providers import Quota
from stores import providers

# This fraction of a quota may be used in a burst, and the rest only at an even rate. No time window then
# exceeds the quota, wherever the provider starts the window.
BURST_SHARE = 0.1

Usage = Mapping[str, float]
"""Maps each quota's period, such as `minute`, to the time when its bucket will be full again."""


class Priority(Enum):
    """Who sends a request. The value is the fraction of each bucket that the request must leave."""

    CONFIGURED = 0
    """The crawler, for the locations in the settings, such as the saved ones."""
    QUERY = 1 / 3
    """A client is waiting for the response."""
    BACKGROUND = 2 / 3
    """A backfill, or a refresh that no client has asked for."""


@dataclass(frozen=True)
class TokenBucket:
    """The parameters of a token bucket that enforces one quota. `burst` is its capacity, in calls."""

    quota: Quota
    burst: float

    @property
    def millis_per_call(self) -> float:
        return self.quota.window / (self.quota.calls - self.burst)


class Buckets:
    """The token buckets for all of a provider's quotas. Each holds at least `smallest_request` calls."""

    def __init__(self, quotas: Iterable[Quota], smallest_request: float = 1) -> None:
        self.all = [TokenBucket(quota, max(quota.calls * BURST_SHARE, smallest_request)) for quota in quotas]
        self.burst = min((bucket.burst for bucket in self.all), default=inf)

    def available_at(self, usage: Usage, calls: float, priority: Priority = Priority.CONFIGURED) -> Millis:
        """Returns the earliest time when the calls may be spent.

        If a quota is so small that its bucket cannot hold both the calls and the part that must be left, the
        calls may be spent when it is full.
        """
        times = (
            usage.get(bucket.quota.per, 0)
            - max(0, bucket.burst * (1 - priority.value) - calls) * bucket.millis_per_call
            for bucket in self.all
        )
        return ceil(max(times, default=0))

    def after_spending(self, usage: Usage, calls: float, now: Millis) -> dict[str, float]:
        return {
            bucket.quota.per: max(usage.get(bucket.quota.per, 0), now) + calls * bucket.millis_per_call
            for bucket in self.all
        }


class SharedQuota:
    """A provider's quotas, for senders other than its crawler."""

    def __init__(
        self, database: Database, provider: str, quotas: Iterable[Quota], smallest_request: float = 1
    ) -> None:
        self._database = database
        self._provider = provider
        self._buckets = Buckets(quotas, smallest_request)

    def largest_request(self, priority: Priority) -> float:
        """Returns the most calls that one request may count as. It is infinite if there is no quota."""
        return self._buckets.burst * (1 - float(priority.value))

    async def try_spend(self, calls: float, priority: Priority, now: Millis) -> Millis | None:
        """Charges the calls and returns None or, if they are not available, returns when they will be."""

        def spend(connection: Connection) -> Millis | None:
            state = providers.lock_rate_state(connection, self._provider)
            if (available_at := self._buckets.available_at(state.fully_available_at, calls, priority)) > now:
                return available_at
            usage = self._buckets.after_spending(state.fully_available_at, calls, now)
            providers.save_rate_state(connection, self._provider, replace(state, fully_available_at=usage))
            return None

        return await self._database.write(spend)
