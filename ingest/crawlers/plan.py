"""Fits a list of locations into a provider's quotas."""

from dataclasses import dataclass
from math import ceil

from core.clock import HOUR, MINUTE, Millis
from core.settings.providers import Quota
from ingest.crawlers.provider import Provider

# This fraction of a quota may be used in a burst, and the rest only at an even rate. No time window then
# exceeds the quota, wherever the provider starts the window.
BURST_SHARE = 0.1


@dataclass(frozen=True)
class Budget:
    """The parameters of a token bucket that enforces one quota. `burst` is its capacity, in calls."""

    quota: Quota
    burst: float

    @property
    def millis_per_call(self) -> float:
        return self.quota.window / (self.quota.calls - self.burst)


@dataclass(frozen=True)
class Plan:
    """The batch size and refresh period that fit a number of locations into a provider's quotas."""

    provider: Provider
    count: int
    batch_size: int
    period: Millis
    """The time that it takes to request every location once."""
    budgets: tuple[Budget, ...]
    shortfall: str | None
    """A warning for the operator, if the quotas make the period longer than the configured interval."""


def make_plan(provider: Provider, count: int) -> Plan:
    budgets = [Budget(quota, max(quota.calls * BURST_SHARE, provider.calls(1))) for quota in provider.quotas]
    size = provider.batch_size
    while any(provider.calls(size) > bucket.burst for bucket in budgets):
        size -= 1
    batches = max(1, ceil(count / size))
    size = max(1, ceil(count / batches))
    calls = max(batches, count * provider.calls_per_location)
    period, shortfall = provider.every, None
    for bucket in budgets:
        if count and (needed := ceil(calls * bucket.millis_per_call)) > period:
            period = needed
            shortfall = (
                f"a quota of {bucket.quota.calls:,} calls a {bucket.quota.per} cannot cover "
                f"{count:,} locations every {_format_duration(provider.every)}, "
                f"so each is refreshed every {_format_duration(period)} instead; "
                f"{int(count * provider.every / period):,} locations would fit"
            )
    return Plan(provider, count, size, period, tuple(budgets), shortfall)


def _format_duration(span: Millis) -> str:
    return f"{span / HOUR:.1f} hours" if span >= 2 * HOUR else f"{span / MINUTE:.3g} minutes"
