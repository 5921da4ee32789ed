"""One event often reaches many upstreams at once, and each then asks for the same entities."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field

import msgspec

from core import work
from gateway.subgraph import Caller, Json, Subgraph, SubgraphUnavailableError


@dataclass(slots=True)
class _SharedFetch:
    budget: work.Budget | None
    done: asyncio.Event = field(default_factory=asyncio.Event)
    response: bytes | None = None
    failure_reason: str | None = None


class SharedJoins:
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
        await work.wait_for_other(shared.budget, shared.done)
        if shared.failure_reason is not None:
            raise SubgraphUnavailableError(shared.failure_reason)
        if shared.response is None:
            return await self._subgraph.fetch(query, variables, caller, mutation=False)
        work.spend(work.of_json(shared.response))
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
