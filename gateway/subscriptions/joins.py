"""One event often reaches many upstreams at once, and each then asks for the same entities."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field

import msgspec

from core import work
from gateway.subgraph import Caller, Json, Subgraph, SubgraphUnavailableError


@dataclass(slots=True)
class _Join:
    budget: work.Budget | None
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    answer: bytes | None = None
    outage: str | None = None


class SharedJoins:
    """A fetch is shared only until it starts, so nobody gets an answer older than their event.

    The first to ask runs it on their own budget. If they leave or are stopped, the others each fetch.
    """

    def __init__(self, subgraph: Subgraph) -> None:
        self._subgraph = subgraph
        self._about_to_start: dict[Hashable, _Join] = {}

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        key = (query, msgspec.json.encode([variables, caller.headers]), caller.identity)
        join = self._about_to_start.get(key)
        if join is None:
            return await self._lead(key, query, variables, caller)
        await work.wait_for_other(join.budget, join.ended)
        if join.outage is not None:
            raise SubgraphUnavailableError(join.outage)
        if join.answer is None:
            return await self._subgraph.fetch(query, variables, caller, mutation=False)
        work.spend(work.of_json(join.answer))
        # Each gets a copy, since an answer is changed in place.
        return msgspec.json.decode(join.answer, type=Json)

    async def _lead(self, key: Hashable, query: str, variables: Json, caller: Caller) -> Json:
        join = self._about_to_start[key] = _Join(work.current())
        try:
            try:
                await asyncio.sleep(0)
            finally:
                del self._about_to_start[key]
            answer = await self._subgraph.fetch(query, variables, caller, mutation=False)
            join.answer = msgspec.json.encode(answer)
            return answer
        except SubgraphUnavailableError as error:
            join.outage = str(error)
            raise
        finally:
            join.ended.set()
