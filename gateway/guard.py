"""Keeps a subgraph that is slow or down from holding up the answers that need it.

A failed fetch may be the fault of its own query, and one caller must not open the circuit breaker for all.
So a failure counts only if the subgraph cannot answer a trivial query either, or fails several callers.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextvars import Context

from core import work
from core.breaker import Breaker
from gateway.subgraph import Caller, Json, Subgraph, SubgraphUnavailableError

PROBE = "{ __typename }"
CALLERS_TO_COUNT = 3
"""Once this many have failed with no success between, the subgraph is at fault, or a server behind it."""


class GuardedSubgraph:
    """A query that fails quickly is tried once more within its time. A mutation never is.

    A subgraph that `is_own` limits each request's work itself, so no number of callers counts against it.
    """

    def __init__(self, subgraph: Subgraph, timeout: float, breaker: Breaker, *, is_own: bool = False) -> None:
        self._subgraph = subgraph
        self._timeout = timeout
        self._breaker = breaker
        self._is_own = is_own
        self._failed_callers: set[str] = set()
        self._unverified = 0
        """Failures that wait for the probe."""
        self._probe: asyncio.Task[None] | None = None

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        if not self._breaker.allows():
            raise SubgraphUnavailableError("its circuit breaker is open")
        budget = work.current()
        try:
            async with asyncio.timeout(None) as deadline:
                timer = asyncio.get_running_loop().call_later(self._timeout, self._expire, deadline, budget)
                try:
                    answer = await self._fetch_twice(query, variables, caller, mutation)
                finally:
                    timer.cancel()
        except TimeoutError:
            self._note_failure(budget.caller if budget else "")
            raise SubgraphUnavailableError(f"it did not answer within {self._timeout:g} s") from None
        except SubgraphUnavailableError:
            self._note_failure(budget.caller if budget else "")
            raise
        self._breaker.succeeded()
        self._failed_callers.clear()
        return answer

    def subscribe(
        self, query: str, variables: Json, caller: Caller, listening: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        return self._subgraph.subscribe(query, variables, caller, listening)

    async def _fetch_twice(self, query: str, variables: Json, caller: Caller, mutation: bool) -> Json:
        try:
            return await self._subgraph.fetch(query, variables, caller, mutation=mutation)
        except SubgraphUnavailableError:
            if mutation:
                raise
            return await self._subgraph.fetch(query, variables, caller, mutation=False)

    def _expire(self, deadline: asyncio.Timeout, budget: work.Budget | None) -> None:
        # A large request is slow because it gives way to others. Its own deadline ends it.
        if not (self._is_own and budget and budget.is_large):
            deadline.reschedule(0)

    def _note_failure(self, caller: str) -> None:
        if len(self._failed_callers) < CALLERS_TO_COUNT and not self._is_own:
            self._failed_callers.add(caller)
        if len(self._failed_callers) == CALLERS_TO_COUNT:
            self._breaker.failed()
            return
        self._unverified += 1
        if self._probe is None:
            self._probe = asyncio.create_task(self._verify(), context=Context())

    async def _verify(self) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await self._subgraph.fetch(PROBE, {}, Caller(), mutation=False)
        except (TimeoutError, SubgraphUnavailableError):
            for _ in range(self._unverified):
                self._breaker.failed()
        finally:
            self._unverified, self._probe = 0, None
