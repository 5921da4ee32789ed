"""Turns each subscription event into a response, by fetching its entity fields from other subgraphs.

Each event has its own budget of work (CPU time), and no event is dropped. One that exceeds a limit is sent
with an error. One that needs a lot of work waits in the scheduler's queue, which limits how many such large
requests run at once. If that queue is full, the event is retried and sent late.
"""

import asyncio
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from core import work
from core.work import Budget
from core.work.scheduler import BusyError
from gateway.execution.executor import Execution
from gateway.execution.response import LIMIT_EXCEPTIONS, build_response, limit_error
from gateway.execution.result_tree import deep_copy
from gateway.execution.shaping import Shaper
from gateway.limits import Limits
from gateway.limits.accounts import CostAccount
from gateway.planner.plan import FetchNode, SelectionSet
from gateway.subgraphs.protocol import Caller, Fetcher, Json, Subgraph, SubgraphUnavailableError
from gateway.supergraph import Supergraph

RETRY_SECONDS = 0.25


class EventPlan(NamedTuple):
    """What is needed to turn each event of one subscription into a response."""

    selection: SelectionSet
    shape: Shaper
    """Builds the client's response from the fetched results."""
    root: FetchNode | None
    """The fetch that subscribes to the subgraph, or None if the caller is not authorized for its field."""
    variables: Json
    account: CostAccount
    """The subscriber's rate-limit account. Each event is charged to it, but is sent even over the limit."""


class EventResolver:
    def __init__(self, supergraph: Supergraph, subgraphs: Mapping[str, Subgraph], limits: Limits) -> None:
        self._supergraph = supergraph
        self._fetchers = {name: CoalescingFetcher(subgraph) for name, subgraph in subgraphs.items()}
        self._limits = limits
        self._retry_lock = asyncio.Lock()

    async def resolve_event(self, subscription: EventPlan, event: Json | None, caller: Caller) -> Json:
        """Fetches the event's fields from other subgraphs, and shapes the response.

        If that exceeds a limit, the event is still sent, with an error in place of those fields.
        """
        try:
            return await self._resolve_with_retry(subscription, event, caller, self._fetchers)
        except LIMIT_EXCEPTIONS as limit_exception:
            error = limit_error(limit_exception, self._limits)
        try:
            failing_fetchers = dict.fromkeys(self._fetchers, _FailingFetcher(error))
            return await self._resolve_with_retry(subscription, event, caller, failing_fetchers)
        except LIMIT_EXCEPTIONS:
            return {"data": None, "errors": [error]}

    async def _resolve_with_retry(
        self, subscription: EventPlan, event: Json | None, caller: Caller, fetchers: Mapping[str, Fetcher]
    ) -> Json:
        """Retries while the scheduler's queue of large requests is full.

        The event waits here, between attempts, so that it holds no fetched results in memory. Only one event
        retries at a time.
        """
        if response := await self._attempt(subscription, event, caller, fetchers):
            return response
        async with self._retry_lock:
            while True:
                if response := await self._attempt(subscription, event, caller, fetchers):
                    return response
                await asyncio.sleep(RETRY_SECONDS)

    async def _attempt(
        self, subscription: EventPlan, event: Json | None, caller: Caller, fetchers: Mapping[str, Fetcher]
    ) -> Json | None:
        """Returns the response, or None if the scheduler's queue is full."""
        selection, shape, root, variables, account = subscription
        with Budget(self._limits.work, account.caller_id) as budget:
            execution = Execution(self._supergraph, fetchers, variables, caller, budget)
            try:
                if root and event is not None:
                    # The event is the root fetch's result, so execution continues with the fetches below it.
                    await execution.resume(root, deep_copy(event))
                return await build_response(execution, selection, shape, self._limits.answer_bytes)
            except BusyError:
                return None
            finally:
                account.charge_work(budget)


@dataclass(slots=True)
class _SharedFetch:
    budget: work.Budget | None
    """The work budget of the leader, which is the caller that runs the fetch."""
    done: asyncio.Event = field(default_factory=asyncio.Event)
    response: bytes | None = None
    failure_reason: str | None = None


class CoalescingFetcher:
    """Combines identical entity fetches that start in the same iteration of the event loop.

    One event often reaches many subscriptions at once, and each then fetches the same entities. A fetch can
    be joined only until it starts, so no subscriber gets a result that is older than its event.

    The first caller runs the fetch on its own work budget. If it is cancelled or hits a limit, the others
    each run their own fetch.
    """

    def __init__(self, subgraph: Subgraph) -> None:
        self._subgraph = subgraph
        self._about_to_start: dict[Hashable, _SharedFetch] = {}

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        key = (query, msgspec.json.encode([variables, caller.headers]), caller.identity)
        shared = self._about_to_start.get(key)
        if shared is None:
            return await self._fetch_as_leader(key, query, variables, caller)
        await work.wait_for_other_request(shared.budget, shared.done)
        if shared.failure_reason is not None:
            raise SubgraphUnavailableError(shared.failure_reason)
        if shared.response is None:
            return await self._subgraph.fetch(query, variables, caller, mutation=False)
        work.spend(work.json_units(shared.response))
        # Each caller gets its own copy, because the executor modifies responses in place.
        return msgspec.json.decode(shared.response, type=Json)

    async def _fetch_as_leader(self, key: Hashable, query: str, variables: Json, caller: Caller) -> Json:
        shared = self._about_to_start[key] = _SharedFetch(work.current())
        try:
            try:
                await asyncio.sleep(0)
            finally:
                del self._about_to_start[key]
            response = await self._subgraph.fetch(query, variables, caller, mutation=False)
            shared.response = msgspec.json.encode(response)
            return response
        except SubgraphUnavailableError as error:
            shared.failure_reason = str(error)
            raise
        finally:
            shared.done.set()


class _FailingFetcher:
    """A fetcher that fails every fetch with the same error."""

    def __init__(self, error: Json) -> None:
        self._error = error

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        return {"errors": [deep_copy(self._error)]}
