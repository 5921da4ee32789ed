"""Joins a subscription's events with other subgraphs' fields. No limit makes a subscriber miss an event."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from core.work import Budget
from core.work.scheduler import BusyError
from gateway.execution.answers import answer_of
from gateway.execution.project import Projection
from gateway.execution.run import Run
from gateway.execution.stops import OVER_LIMIT, error_of
from gateway.execution.tree import copied
from gateway.limits import Limits
from gateway.limits.accounts import Account
from gateway.planner.plan import Fetch, Selection
from gateway.subgraph import Caller, Fetcher, Json, Subgraph
from gateway.subscriptions.joins import SharedJoins
from gateway.supergraph import Supergraph

RETRY_SECONDS = 0.25


class Subscription(NamedTuple):
    """What is needed to turn each event of one subscription into a response."""

    selection: Selection
    project: Projection
    root: Fetch | None
    values: Json
    account: Account
    """The cost account of the caller who subscribed. Each event is charged to it, but is never held back."""


class Events:
    def __init__(self, supergraph: Supergraph, subgraphs: Mapping[str, Subgraph], limits: Limits) -> None:
        self._supergraph = supergraph
        self._fetchers = {name: SharedJoins(each) for name, each in subgraphs.items()}
        self._limits = limits
        self._retry_lock = asyncio.Lock()

    async def answer(self, subscription: Subscription, event: Json | None, caller: Caller) -> Json:
        """Fetches the event's fields from other subgraphs, and shapes the response.

        If that exceeds a limit, the event is still sent, with an error in place of those fields.
        """
        try:
            return await self._resolve_with_retry(subscription, event, caller, self._fetchers)
        except OVER_LIMIT as limit_exception:
            error = error_of(limit_exception, self._limits)
        try:
            failing_fetchers = dict.fromkeys(self._fetchers, _FailingFetcher(error))
            return await self._resolve_with_retry(subscription, event, caller, failing_fetchers)
        except OVER_LIMIT:
            return {"data": None, "errors": [error]}

    async def _resolve_with_retry(
        self, subscription: Subscription, event: Json | None, caller: Caller, fetchers: Mapping[str, Fetcher]
    ) -> Json:
        """Retries while the scheduler's queue of large requests is full.

        The event waits here, between attempts, so that it holds no fetched results in memory.
        """
        if response := await self._attempt(subscription, event, caller, fetchers):
            return response
        async with self._retry_lock:
            while True:
                if response := await self._attempt(subscription, event, caller, fetchers):
                    return response
                await asyncio.sleep(RETRY_SECONDS)

    async def _attempt(
        self, subscription: Subscription, event: Json | None, caller: Caller, fetchers: Mapping[str, Fetcher]
    ) -> Json | None:
        """Returns the response, or None if the scheduler's queue is full."""
        selection, shape, root, variables, account = subscription
        with Budget(self._limits.work, account.who) as budget:
            execution = Run(self._supergraph, fetchers, variables, caller, budget)
            try:
                if root and event is not None:
                    await execution.resume(root, copied(event))
                return await answer_of(execution, selection, shape, self._limits.answer_bytes)
            except BusyError:
                return None
            finally:
                account.charge_work(budget)


class _FailingFetcher:
    """A fetcher that fails every fetch with the same error."""

    def __init__(self, error: Json) -> None:
        self._error = error

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        return {"errors": [copied(self._error)]}
