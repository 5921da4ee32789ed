"""Charges each caller's operations against their cost rate limit.

Cost is the unit in which the gateway estimates an operation before running it. Work is the unit of what a
request really used, about one microsecond of CPU time. Ten units of work are charged as one unit of cost.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import thread_time

from core import work
from core.http.graphql import RejectedRequestError
from core.rates.limiter import CostLimiter, RateLimitedError

_WORK_PER_COST = 10
_WORK_PER_SECOND = 1_000_000
# Costs up to this are not charged. The request rate limit already bounds cheap operations, and each charge is
# a write to Redis.
MAX_UNCHARGED_COST = 100


class CostAccount:
    """One caller's cost rate limit. Without a limiter, nothing is charged."""

    __slots__ = ("_limiter", "caller_id")

    def __init__(self, caller_id: str = "", limiter: CostLimiter | None = None) -> None:
        self.caller_id = caller_id
        self._limiter = limiter

    def check(self) -> None:
        """Raises RejectedRequestError if the limit is used up. The operation that crosses it still runs."""
        if self._limiter:
            try:
                self._limiter.check(self.caller_id)
            except RateLimitedError as error:
                raise rate_limit_rejection(error) from None

    def charge(self, cost: int) -> None:
        if self._limiter and cost > MAX_UNCHARGED_COST:
            self._limiter.add(self.caller_id, cost)

    def charge_work(self, budget: work.Budget, already_charged: int = 0) -> None:
        """Charges the work that a request did, up to its limit, less the cost that was `already_charged`."""
        self.charge(min(budget.spent, budget.limit) // _WORK_PER_COST - already_charged)

    @asynccontextmanager
    async def planning(self) -> AsyncIterator[None]:
        """Wraps parsing and planning, which cannot yield to the event loop.

        Slow requests take turns on the event loop, so that they do not hold up others. The block waits for
        its turn, and is charged by the CPU time that it takes.
        """
        await work.wait_for_time_slice(self.caller_id)
        self.check()
        started_at = thread_time()
        try:
            yield
        finally:
            self.charge(int((thread_time() - started_at) * _WORK_PER_SECOND) // _WORK_PER_COST)


UNLIMITED_ACCOUNT = CostAccount()


def rate_limit_rejection(error: RateLimitedError) -> RejectedRequestError:
    return RejectedRequestError(429, str(error), error.headers)
