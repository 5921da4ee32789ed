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
    selection: Selection
    project: Projection
    root: Fetch | None
    values: Json
    account: Account
    """Of the caller who began it. It is charged for each event, but never holds one back."""


class Events:
    def __init__(self, supergraph: Supergraph, subgraphs: Mapping[str, Subgraph], limits: Limits) -> None:
        self._supergraph = supergraph
        self._joins = {name: SharedJoins(each) for name, each in subgraphs.items()}
        self._limits = limits
        self._retrying = asyncio.Lock()

    async def answer(self, subscription: Subscription, event: Json | None, audience: Caller) -> Json:
        """Over a limit, the event is sent with an error in place of its joined fields."""
        try:
            return await self._when_there_is_room(subscription, event, audience, self._joins)
        except OVER_LIMIT as stop:
            error = error_of(stop, self._limits)
        try:
            refusing = dict.fromkeys(self._joins, _Refusing(error))
            return await self._when_there_is_room(subscription, event, audience, refusing)
        except OVER_LIMIT:
            return {"data": None, "errors": [error]}

    async def _when_there_is_room(
        self, subscription: Subscription, event: Json | None, audience: Caller, joins: Mapping[str, Fetcher]
    ) -> Json:
        """A large event that finds the queue full waits here, where it holds no joined results."""
        if answer := await self._attempt(subscription, event, audience, joins):
            return answer
        async with self._retrying:
            while True:
                if answer := await self._attempt(subscription, event, audience, joins):
                    return answer
                await asyncio.sleep(RETRY_SECONDS)

    async def _attempt(
        self, subscription: Subscription, event: Json | None, audience: Caller, joins: Mapping[str, Fetcher]
    ) -> Json | None:
        selection, project, root, values, account = subscription
        with Budget(self._limits.work, account.who) as budget:
            run = Run(self._supergraph, joins, values, audience, budget)
            try:
                if root and event is not None:
                    await run.resume(root, copied(event))
                return await answer_of(run, selection, project, self._limits.answer_bytes)
            except BusyError:
                return None
            finally:
                account.charge_work(budget)


class _Refusing:
    def __init__(self, error: Json) -> None:
        self._error = error

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        return {"errors": [copied(self._error)]}
