"""One request's fetches: each starts as soon as those it needs have ended."""

import asyncio
import logging
from collections.abc import Mapping, Sequence, Set
from typing import Any

import msgspec
from graphql import OperationType, execute_sync, parse

from core import work
from gateway.errors import Code, coded_error
from gateway.execution.failures import Failures
from gateway.execution.representations import Receiver, gather
from gateway.execution.subgraph_errors import Located, read_error
from gateway.execution.tree import copied, merge, objects_at
from gateway.planner.plan import TYPENAME, Fetch
from gateway.subgraph import Caller, Fetcher, Json, SubgraphUnavailableError
from gateway.supergraph import Supergraph
from gateway.supergraph.joins import INTROSPECTION

logger = logging.getLogger(__name__)

_MAX_CAUSES = 3
"""Of the errors that explain a lost result, those that are repeated on each of its fields."""
_ERROR_WORK = 25
_PIN_WORK = 6
_INTROSPECTION_WORK = 12
"""For each value."""

_encode = msgspec.json.Encoder().encode


class Run:
    __slots__ = (
        "_caller",
        "_ended",
        "_misfits",
        "_subgraphs",
        "_supergraph",
        "_variables",
        "budget",
        "failures",
        "root",
        "tree_bytes",
        "tree_work",
    )

    def __init__(
        self,
        supergraph: Supergraph,
        subgraphs: Mapping[str, Fetcher],
        variables: Json,
        caller: Caller,
        budget: work.Budget,
    ) -> None:
        self.root: Json = {}
        self.tree_bytes = 0
        """The size of `root` as JSON, where a result that many objects share counts once for each."""
        self.tree_work = 0
        """The work of shaping it, which has been charged."""
        self.budget = budget
        self.failures = Failures()
        self._supergraph = supergraph
        self._subgraphs = subgraphs
        self._variables = variables
        self._caller = caller
        self._ended: set[Fetch] = set()
        self._misfits: dict[Fetch, Json] = {}

    async def start(self, fetches: Sequence[Fetch]) -> None:
        """Runs those of the fetches that wait for nothing, and all that follows from them."""
        while True:
            ready = [fetch for fetch in fetches if self._ended.issuperset(fetch.after)]
            if len(ready) != 1:
                break
            await self._fetch(ready[0])
            fetches = ready[0].dependents
        if ready:
            await asyncio.gather(*map(self._branch, ready))

    async def resume(self, fetch: Fetch, event: Json) -> None:
        """Goes on from a subscription's event as from the answer to its first fetch."""
        self._charge_reported(event)
        self._absorb_root(fetch, [self.root], event)
        self._ended.add(fetch)
        await self.start(fetch.dependents)

    async def _branch(self, fetch: Fetch) -> None:
        await self._fetch(fetch)
        await self.start(fetch.dependents)

    async def _fetch(self, fetch: Fetch) -> None:
        await self.budget.checkpoint()
        variables = variables_of(fetch, self._variables)
        if fetch.root:
            if parents := objects_at(self.root, fetch.root.path):
                self._absorb_root(fetch, parents, await self._send(fetch, variables))
        else:
            waiting = {}
            for batch in fetch.batches:
                variables[batch.variable], waiting[batch.alias] = gather(batch, self.root, self.failures)
            if any(waiting.values()):
                answer = await self._send(fetch, variables)
                data, errors = answer.get("data"), self._errors(fetch, answer)
                for alias, receivers in waiting.items():
                    results = data.get(alias) if isinstance(data, dict) else None
                    self._absorb_entities(fetch, alias, receivers, results, errors)
                    await self.budget.checkpoint()
        self._ended.add(fetch)

    async def _send(self, fetch: Fetch, variables: Json) -> Json:
        if fetch.subgraph == INTROSPECTION:
            schema = self._supergraph.api_schema
            answer = dict(execute_sync(schema, parse(fetch.query), variable_values=variables).formatted)
            self.budget.spend(_INTROSPECTION_WORK * _encode(answer).count(b":"))
            return answer
        mutation = fetch.type is OperationType.MUTATION
        try:
            answer = await self._subgraphs[fetch.subgraph].fetch(
                fetch.query, variables, self._caller, mutation=mutation
            )
        except SubgraphUnavailableError as error:
            return {"errors": [unavailable(fetch, error)]}
        self._charge_reported(answer)
        await self.budget.checkpoint()
        return answer

    def _charge_reported(self, answer: Json) -> None:
        """A fetch that ran on a budget of its own, as in another process, reports its work."""
        match answer.get("extensions"):
            case {"work": int(units)} if units > 0:
                self.budget.spend(units)

    def _grow(self, result: object, times: int = 1) -> None:
        encoded = _encode(result)
        units = times * work.of_json(encoded)
        self.tree_bytes += times * len(encoded)
        self.tree_work += units
        self.budget.spend(units)

    def _errors(self, fetch: Fetch, answer: Json) -> list[Located]:
        reported = answer.get("errors")
        if not reported:
            return []
        reported = reported if isinstance(reported, list) else [reported]
        self.budget.spend(_ERROR_WORK * len(reported))
        errors = [read_error(each, fetch, self._supergraph.internals) for each in reported]
        self.failures.errors += [error for _, error in errors]
        return errors

    def _absorb_root(self, fetch: Fetch, parents: list[Json], answer: Json) -> None:
        assert fetch.root is not None
        data, errors = answer.get("data"), self._errors(fetch, answer)
        if not isinstance(data, dict):
            data, errors = None, errors or self._nonsense(fetch)
        keys = fetch.root.keys[None]
        self._grow(data, len(parents))
        for parent in parents:
            if data is not None:
                self._merge(fetch, parent, keys, data, errors)
            if errors:
                self._blame(parent, keys, errors, lost=data is None)

    def _absorb_entities(
        self, fetch: Fetch, alias: str, waiting: list[list[Receiver]], results: Any, errors: list[Located]
    ) -> None:
        if not isinstance(results, list) or len(results) != len(waiting):
            causes: list[Located] = [([], error) for _, error in errors[:_MAX_CAUSES]] or (
                self._nonsense(fetch) if waiting else []
            )
            for receivers in waiting:
                for entity, keys, _ in receivers:
                    self._blame(entity, keys, causes, lost=True)
            return
        self._grow(results)
        by_index: dict[int, list[Located]] = {}
        for path, error in errors:
            if len(path) > 1 and path[0] == alias:
                by_index.setdefault(path[1], []).append((path[2:], error))
        for index, result in enumerate(results):
            own = by_index.get(index)
            lost = not isinstance(result, dict)
            if not lost:
                self._hand_out(fetch, waiting[index], result, own)
            elif result is not None:
                own = own or self._nonsense(fetch)
            if own:
                for entity, keys, _ in waiting[index]:
                    self._blame(entity, keys, own, lost=lost)

    def _hand_out(
        self, fetch: Fetch, receivers: list[Receiver], result: Json, errors: list[Located] | None
    ) -> None:
        if len(receivers) > 1:
            self._grow(result, len(receivers) - 1)
        holder = receivers[0][2]
        for entity, keys, target in receivers:
            # Objects at one path may share a result. At another, later fetches add other fields.
            if target is not holder:
                result, holder = copied(result), target
            if result.keys() == keys and keys.isdisjoint(entity):
                entity.update(result)
            else:
                self._merge(fetch, entity, keys, result, errors)

    def _merge(
        self, fetch: Fetch, parent: Json, keys: Set[str], result: Json, errors: list[Located] | None
    ) -> None:
        """A subgraph gives the fields that it was asked for: no others, and no fewer."""
        if result.keys() != keys:
            result = {key: value for key, value in result.items() if key in keys}
            # With the true type still to learn, the keys are those of every type that it could be.
            missing = keys - result.keys() if TYPENAME not in keys else {TYPENAME} - result.keys()
            if missing:
                self._blame(parent, missing, errors or self._nonsense(fetch), lost=True)
        merge(parent, result)

    def _blame(self, parent: Json, keys: Set[str], errors: list[Located], *, lost: bool) -> None:
        """Pins errors to their fields. If the whole result is `lost`, one with no field is on them all."""
        self.budget.spend(_PIN_WORK * (len(errors) + (len(keys) if lost else 0)))
        general = []
        for path, error in errors:
            if path and path[0] in keys:
                self.failures.pin_below(parent, path, error)
            else:
                general.append(error)
        if lost:
            for key in keys:
                self.failures.pin(parent, key, general[:_MAX_CAUSES])

    def _nonsense(self, fetch: Fetch) -> list[Located]:
        if fetch not in self._misfits:
            self._misfits[fetch] = unavailable(fetch, "its answer does not fit the request")
            self.failures.errors.append(self._misfits[fetch])
        return [([], self._misfits[fetch])]


def variables_of(fetch: Fetch, variables: Json) -> Json:
    return {name: variables[name] for name in fetch.variables if name in variables}


def unavailable(fetch: Fetch, cause: object) -> Json:
    logger.warning("subgraph %s is unavailable: %s", fetch.subgraph, cause)
    return coded_error(
        Code.SUBGRAPH_UNAVAILABLE, "The service behind this field is unavailable. Try again later."
    )
