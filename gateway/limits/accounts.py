"""Charges a caller's operations to their cost rate limit."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import thread_time

from core import work
from core.graphql_http import RefusedRequestError
from core.rates.limiter import CostLimiter, RateLimitedError

_WORK_PER_COST = 10
_WORK_PER_SECOND = 1_000_000
# The limit on requests already bounds these, and each charge is a write to Redis.
FREE_COST = 100


class Account:
    __slots__ = ("_limiter", "who")

    def __init__(self, who: str = "", limiter: CostLimiter | None = None) -> None:
        self.who = who
        self._limiter = limiter

    def check(self) -> None:
        """Raises RefusedRequestError once the limit is used up. The operation that passes it still runs."""
        if self._limiter:
            try:
                self._limiter.check(self.who)
            except RateLimitedError as error:
                raise too_many(error) from None

    def charge(self, cost: int) -> None:
        if self._limiter and cost > FREE_COST:
            self._limiter.add(self.who, cost)

    def charge_work(self, budget: work.Budget, already_charged: int = 0) -> None:
        self.charge(min(budget.spent, budget.limit) // _WORK_PER_COST - already_charged)

    @asynccontextmanager
    async def planning(self) -> AsyncIterator[None]:
        """Parsing and planning cannot pause, so they wait for a time slice and are charged by CPU time."""
        await work.take_turn(self.who)
        self.check()
        began = thread_time()
        try:
            yield
        finally:
            self.charge(int((thread_time() - began) * _WORK_PER_SECOND) // _WORK_PER_COST)


UNLIMITED = Account()


def too_many(error: RateLimitedError) -> RefusedRequestError:
    return RefusedRequestError(429, str(error), error.headers)
