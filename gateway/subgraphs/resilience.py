"""Adds a timeout, one retry and a circuit breaker to a subgraph, so that it cannot stall responses.

A fetch may fail because of its own query, and one caller must not be able to open the breaker for everyone. A
failure therefore counts only if the subgraph also fails a trivial probe query, or fails for several callers.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextvars import Context

from core import work
from core.runtime.circuit_breaker import CircuitBreaker
from gateway.subgraphs.protocol import Caller, Json, Subgraph, SubgraphUnavailableError

PROBE_QUERY = "{ __typename }"
FAILED_CALLERS_THRESHOLD = 3
"""Failures count without a probe once this many different callers have failed with no success between.

The subgraph, or a server behind it, is then assumed to be the cause.
"""


class ResilientSubgraph:
    """Retries a failed query once, within the same timeout. A mutation is never retried.

    A built-in subgraph (one that ships with this program) limits each request's CPU time itself. Its failures
    count against the breaker only if the probe fails too, however many callers have failed.
    """

    def __init__(
        self,
        subgraph: Subgraph,
        timeout: float,
        breaker: CircuitBreaker,
        *,
        is_built_in: bool = False,
        mutation_timeout: float | None = None,
    ) -> None:
        self._subgraph = subgraph
        self._timeout = timeout
        self._mutation_timeout = mutation_timeout or timeout
        self._breaker = breaker
        self._is_built_in = is_built_in
        self._failed_callers: set[str] = set()
        self._unverified_failures = 0
        """The number of failures that will count against the breaker if the running probe fails."""
        self._probe: asyncio.Task[None] | None = None

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        if not self._breaker.allows():
            raise SubgraphUnavailableError("its circuit breaker is open")
        # The request's CPU budget, if there is one. Its `caller` is the id of whoever sent the request.
        budget = work.current()
        timeout = self._mutation_timeout if mutation else self._timeout
        try:
            async with asyncio.timeout(None) as deadline:
                timer = asyncio.get_running_loop().call_later(timeout, self._expire, deadline, budget)
                try:
                    response = await self._fetch_with_retry(query, variables, caller, mutation)
                finally:
                    timer.cancel()
        except TimeoutError:
            self._record_failure(budget.caller if budget else "")
            raise SubgraphUnavailableError(f"it did not respond within {timeout:g} s") from None
        except SubgraphUnavailableError:
            self._record_failure(budget.caller if budget else "")
            raise
        self._breaker.succeeded()
        self._failed_callers.clear()
        return response

    def subscribe(
        self, query: str, variables: Json, caller: Caller, on_subscribed: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        """Subscribes with no timeout or retry. `on_subscribed` is called once the subgraph has accepted."""
        return self._subgraph.subscribe(query, variables, caller, on_subscribed)

    async def _fetch_with_retry(self, query: str, variables: Json, caller: Caller, mutation: bool) -> Json:
        try:
            return await self._subgraph.fetch(query, variables, caller, mutation=mutation)
        except SubgraphUnavailableError:
            if mutation:
                raise
            return await self._subgraph.fetch(query, variables, caller, mutation=False)

    def _expire(self, deadline: asyncio.Timeout, budget: work.Budget | None) -> None:
        # A large request (one that has already used much CPU time) to a built-in subgraph is slow because the
        # scheduler runs smaller requests first. The operation's overall deadline applies to it instead of
        # this timeout.
        if not (self._is_built_in and budget and budget.is_large):
            deadline.reschedule(0)

    def _record_failure(self, caller_id: str) -> None:
        if len(self._failed_callers) < FAILED_CALLERS_THRESHOLD and not self._is_built_in:
            self._failed_callers.add(caller_id)
        if len(self._failed_callers) == FAILED_CALLERS_THRESHOLD:
            self._breaker.failed()
            return
        self._unverified_failures += 1
        if self._probe is None:
            # The empty context keeps the probe from being charged to the failed request's budget.
            self._probe = asyncio.create_task(self._run_probe(), context=Context())

    async def _run_probe(self) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await self._subgraph.fetch(PROBE_QUERY, {}, Caller(), mutation=False)
        except (TimeoutError, SubgraphUnavailableError):
            for _ in range(self._unverified_failures):
                self._breaker.failed()
        finally:
            self._unverified_failures, self._probe = 0, None
