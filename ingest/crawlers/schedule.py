"""Decides which locations to request from a weather provider, and when, without exceeding its quotas.

This module does no I/O. A location's `CrawlState` has a `batch_limit` (the largest batch that may include it)
only after a failed request, and its `due_at` is 0 until its first request. It may be requested early to fill
up a batch, but never before its `not_before`. Quotas count calls, and `provider.calls(n)` is the number of
calls that one request for n locations counts as.
"""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from operator import attrgetter

from msgspec.structs import replace

from core.clock import HOUR, MINUTE, SECOND, Millis
from ingest.crawlers.client import Response
from ingest.crawlers.provider import Provider
from ingest.crawlers.quota import Buckets, Priority
from stores.demand import Problem
from stores.providers import CrawlState, RateState

# When weather is also fetched on demand, the crawler plans to use at most this fraction of each quota.
SHARE_WITH_ON_DEMAND = 0.75

# Requests are normally spaced evenly over the refresh period. New locations and retries wait at most this
# long after the previous request.
MAX_PRIORITY_WAIT = SECOND
# A request that is late by no more than this does not delay the next one.
LATENESS_TOLERANCE = 2 * SECOND
# The initial backoff for one failing location, and for the whole provider. Each doubles with further
# failures.
INITIAL_LOCATION_BACKOFF = 30 * SECOND
INITIAL_PROVIDER_BACKOFF = MINUTE
MAX_BACKOFF = 10 * MINUTE
# This many consecutive failures count as an outage, and pause the provider.
OUTAGE_THRESHOLD = 3

_due_at = attrgetter("due_at")


@dataclass(frozen=True)
class CrawlPlan:
    """The batch size and refresh period that fit a number of locations into a provider's quotas."""

    provider: Provider
    count: int
    """The number of locations."""
    batch_size: int
    period: Millis
    """The time that it takes to request every location once."""
    buckets: Buckets
    quota_warning: str | None
    """A warning to log, if the quotas make the period longer than the configured interval."""


def make_plan(provider: Provider, count: int, *, shares_quota: bool = False) -> CrawlPlan:
    """`shares_quota` says whether weather is also fetched on demand, from the same quotas."""
    buckets = Buckets(provider.quotas, provider.calls(1))
    # A batch must fit in the part of the buckets that fetches on demand leave.
    size = provider.largest_batch(buckets.burst * (Priority.QUERY.value if shares_quota else 1))
    batches = max(1, ceil(count / size))
    size = max(1, ceil(count / batches))
    calls = max(batches, count * provider.calls_per_location) / (SHARE_WITH_ON_DEMAND if shares_quota else 1)
    period, quota_warning = provider.interval, None
    for bucket in buckets.all:
        if count and (needed := ceil(calls * bucket.millis_per_call)) > period:
            period = needed
            quota_warning = (
                f"a quota of {bucket.quota.calls:,} calls a {bucket.quota.per} cannot cover "
                f"{count:,} locations every {_format_duration(provider.interval)}, "
                f"so each is refreshed every {_format_duration(period)} instead; "
                f"{int(count * provider.interval / period):,} locations would fit"
            )
    return CrawlPlan(provider, count, size, period, buckets, quota_warning)


def _format_duration(duration: Millis) -> str:
    return f"{duration / HOUR:.1f} hours" if duration >= 2 * HOUR else f"{duration / MINUTE:.3g} minutes"


class Schedule:
    """The queue of one provider's locations, ordered by when each is due.

    `rate_state` is stored between runs. It holds the time and batch size of the last request (`last_at`,
    `last_size`), the provider's consecutive `failures`, and any pause. Its `fully_available_at` maps each
    quota's period, such as `minute`, to the time when that token bucket will be full again.
    """

    def __init__(self, plan: CrawlPlan, rate_state: RateState, states: Iterable[CrawlState]) -> None:
        self.plan = plan
        self.rate_state = rate_state
        self._waiting = sorted(states, key=_due_at)
        self.failing = {state.location for state in self._waiting if state.batch_limit}

    def next_request_at(self) -> Millis | None:
        """Returns the earliest time when `take_batch` may be called, or None if no location is waiting."""
        if not self._waiting:
            return None
        calls = self.plan.provider.calls(self._waiting[0].batch_limit or self.plan.batch_size)
        quota_available_at = self.plan.buckets.available_at(self.rate_state.fully_available_at, calls)
        return max(self._next_slot(), self.rate_state.paused_until, quota_available_at)

    def merge(self, stored: RateState) -> None:
        """Adopts the stored use of the quotas and any longer pause, which other processes may change."""
        self.rate_state = merged(self.rate_state, stored)

    def take_batch(self, now: Millis) -> list[CrawlState]:
        """Removes the next batch from the queue, and charges it against the quotas.

        The returned states are due one period from now. That due time applies if neither `succeed` nor `fail`
        is ever called for the batch.
        """
        slot, batch = self._next_slot(), self._pop_batch(now)
        calls = self.plan.provider.calls(len(batch))
        full_again_at = self.plan.buckets.after_spending(self.rate_state.fully_available_at, calls, now)
        last_at = slot if now - slot <= LATENESS_TOLERANCE else now
        self.rate_state = replace(
            self.rate_state, last_at=last_at, last_size=len(batch), fully_available_at=full_again_at
        )
        return [replace(state, due_at=now + self.plan.period) for state in batch]

    def succeed(self, batch: Sequence[CrawlState], response: Response, now: Millis) -> list[CrawlState]:
        """Reschedules a successful batch, no earlier than when its response expires."""
        self.rate_state = replace(self.rate_state, failures=0)
        expires = now + response.expires_in
        states = [CrawlState(state.location, max(state.due_at, expires), expires) for state in batch]
        # `ETag` and `Last-Modified` apply to one URL, and the URL of a larger batch may never be requested
        # again.
        if len(batch) == 1:
            last_modified, etag = (
                response.last_modified or batch[0].last_modified,
                response.etag or batch[0].etag,
            )
            states = [replace(states[0], last_modified=last_modified, etag=etag)]
        self.failing.difference_update(state.location for state in batch)
        return self._requeue(states)

    def fail(self, batch: Sequence[CrawlState], response: Response, now: Millis) -> list[CrawlState]:
        """Reschedules a failed batch.

        The batch size is halved after each failure, until the failing location is alone in its batch. That
        location is then retried with exponential backoff. The size stays the same if the failure affects all
        locations, as when the provider is unreachable.
        """
        first = batch[0]
        # Another failure of a location that already failed on its own is no evidence of an outage.
        if response.affects_all_locations or (response.may_be_an_outage and not first.failures):
            self._back_off_provider(response, now)
        limit = len(batch) if response.affects_all_locations else ceil(len(batch) / 2)
        failures, wait = first.failures, response.expires_in
        if len(batch) == 1:
            # If the quotas stretch the refresh period, they must not be used up by retries either.
            longest = self.plan.period if self.plan.quota_warning else min(self.plan.period, MAX_BACKOFF)
            wait = max(wait, exponential_backoff(INITIAL_LOCATION_BACKOFF, failures, longest))
            failures += 1
        self.failing.update(state.location for state in batch)
        retry_at = now + wait
        return self._requeue(
            [
                replace(state, due_at=retry_at, not_before=retry_at, batch_limit=limit, failures=failures)
                for state in batch
            ]
        )

    def _back_off_provider(self, response: Response, now: Millis) -> None:
        rate_state, pause = self.rate_state, response.retry_after
        # Requests that were already in flight when a pause began do not lengthen it.
        failures = rate_state.failures + (now >= rate_state.paused_until)
        excess_failures = failures - (1 if response.affects_all_locations else OUTAGE_THRESHOLD)
        if excess_failures >= 0:
            pause = max(
                pause,
                exponential_backoff(
                    INITIAL_PROVIDER_BACKOFF,
                    excess_failures,
                    min(self.plan.provider.interval, MAX_BACKOFF),
                ),
            )
        paused_until = max(rate_state.paused_until, now + pause)
        self.rate_state = replace(
            rate_state,
            failures=failures,
            paused_until=paused_until,
            is_over_quota=response.problem is Problem.OVER_QUOTA,
        )

    def _next_slot(self) -> Millis:
        """Returns when the next request is due, ignoring quotas and pauses."""
        first = self._waiting[0]
        gap = self.plan.period * self.rate_state.last_size // self.plan.count
        if not first.due_at or first.batch_limit or self.rate_state.failures:
            gap = min(gap, MAX_PRIORITY_WAIT)
        return max(first.due_at, self.rate_state.last_at + gap)

    def _pop_batch(self, now: Millis) -> list[CrawlState]:
        limit = self._waiting[0].batch_limit
        size = min(limit or self.plan.batch_size, self.plan.batch_size)
        # Locations that are nearly due are included. Otherwise batches that were once split would never merge
        # again.
        horizon = now + self.plan.period // 2
        indexes: list[int] = []
        for index, state in enumerate(self._waiting):
            if len(indexes) == size or state.due_at > horizon:
                break
            if state.batch_limit == limit and state.not_before <= now:
                indexes.append(index)
        return [self._waiting.pop(index) for index in reversed(indexes)][::-1]

    def _requeue(self, states: list[CrawlState]) -> list[CrawlState]:
        for state in states:
            insort(self._waiting, state, key=_due_at)
        return states


def merged(own: RateState, stored: RateState) -> RateState:
    """Returns a crawler's own state with the stored use of the quotas, and with the longer pause."""
    longer = stored if stored.paused_until > own.paused_until else own
    return replace(
        own,
        fully_available_at=stored.fully_available_at,
        paused_until=longer.paused_until,
        is_over_quota=longer.is_over_quota,
    )


def exponential_backoff(initial: Millis, doublings: int, maximum: Millis) -> Millis:
    return min(initial << min(doublings, 20), maximum)
