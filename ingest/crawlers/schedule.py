"""Decides which locations to ask a provider for, and when. It does no I/O."""

from bisect import insort
from collections.abc import Iterable, Sequence
from math import ceil
from operator import attrgetter

from msgspec.structs import replace

from core.clock import MINUTE, SECOND, Millis
from ingest.crawlers.answers import Answer
from ingest.crawlers.plan import Plan
from stores.providers import Pace, Visit

# Requests are normally spaced evenly over the refresh period. New locations and retries wait at most this
# long after the previous request.
PRIORITY_GAP = SECOND
# A request that is late by no more than this does not delay the next one.
LATENESS_TOLERANCE = 2 * SECOND
# The initial backoff for one failing location, and for the whole provider. Each doubles with further
# failures.
FIRST_RETRY = 30 * SECOND
FIRST_PAUSE = MINUTE
# This many consecutive failures count as an outage, and pause the provider.
OUTAGE_THRESHOLD = 3

_due_at = attrgetter("due_at")


class Schedule:
    """The queue of one provider's locations, ordered by when each is due.

    `pace` is the provider's stored rate-limit state: its last request, its quota usage and any pause.
    """

    def __init__(self, plan: Plan, pace: Pace, states: Iterable[Visit]) -> None:
        self.plan = plan
        self.pace = pace
        self._waiting = sorted(states, key=_due_at)
        self.failing = {state.location for state in self._waiting if state.batch_limit}

    def next_at(self) -> Millis | None:
        """Returns the earliest time when `take_batch` may be called, or None if no location is waiting."""
        if not self._waiting:
            return None
        calls = self.plan.provider.calls(self._waiting[0].batch_limit or self.plan.batch_size)
        quota_available_at = (
            ceil(
                self.pace.refilled_at.get(bucket.quota.per, 0)
                - (bucket.burst - calls) * bucket.millis_per_call
            )
            for bucket in self.plan.budgets
        )
        return max(self._next_slot(), self.pace.paused_until, *quota_available_at)

    def take(self, now: Millis) -> list[Visit]:
        """Removes the next batch from the queue, and charges it against the quotas.

        The returned states are due one period later, which is correct if no response is ever recorded.
        """
        slot, batch = self._next_slot(), self._pop_batch(now)
        calls = self.plan.provider.calls(len(batch))
        refilled_at = {
            bucket.quota.per: max(self.pace.refilled_at.get(bucket.quota.per, 0), now)
            + calls * bucket.millis_per_call
            for bucket in self.plan.budgets
        }
        last_at = slot if now - slot <= LATENESS_TOLERANCE else now
        self.pace = replace(self.pace, last_at=last_at, last_size=len(batch), refilled_at=refilled_at)
        return [replace(state, due_at=now + self.plan.period) for state in batch]

    def succeed(self, batch: Sequence[Visit], response: Answer, now: Millis) -> list[Visit]:
        self.pace = replace(self.pace, failures=0)
        expires = now + response.fresh_for
        states = [Visit(state.location, max(state.due_at, expires), expires) for state in batch]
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

    def fail(self, batch: Sequence[Visit], response: Answer, now: Millis) -> list[Visit]:
        """Reschedules a failed batch.

        The batch size is halved after each failure until the location that causes it is alone in its batch.
        That location is then retried with exponential backoff.
        """
        first = batch[0]
        # Another failure of a location that already failed on its own is no evidence of an outage.
        if response.turned_away or (response.may_be_an_outage and not first.failures):
            self._back_off(response, now)
        limit = len(batch) if response.turned_away else ceil(len(batch) / 2)
        failures, wait = first.failures, response.fresh_for
        if len(batch) == 1:
            wait = max(wait, _exponential_backoff(FIRST_RETRY, failures, self.plan.period))
            failures += 1
        self.failing.update(state.location for state in batch)
        retry_at = now + wait
        return self._requeue(
            [
                replace(state, due_at=retry_at, not_before=retry_at, batch_limit=limit, failures=failures)
                for state in batch
            ]
        )

    def _back_off(self, response: Answer, now: Millis) -> None:
        pace, pause = self.pace, response.retry_after
        # Requests that were already in flight when a pause began do not lengthen it.
        failures = pace.failures + (now >= pace.paused_until)
        excess_failures = failures - (1 if response.turned_away else OUTAGE_THRESHOLD)
        if excess_failures >= 0:
            pause = max(pause, _exponential_backoff(FIRST_PAUSE, excess_failures, self.plan.provider.every))
        paused_until = max(pace.paused_until, now + pause)
        self.pace = replace(pace, failures=failures, paused_until=paused_until)

    def _next_slot(self) -> Millis:
        """Returns when the next request is due, ignoring quotas and pauses."""
        first = self._waiting[0]
        gap = self.plan.period * self.pace.last_size // self.plan.count
        if not first.due_at or first.batch_limit or self.pace.failures:
            gap = min(gap, PRIORITY_GAP)
        return max(first.due_at, self.pace.last_at + gap)

    def _pop_batch(self, now: Millis) -> list[Visit]:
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

    def _requeue(self, states: list[Visit]) -> list[Visit]:
        for state in states:
            insort(self._waiting, state, key=_due_at)
        return states


def _exponential_backoff(initial: Millis, doublings: int, maximum: Millis) -> Millis:
    return min(initial << min(doublings, 20), maximum)
