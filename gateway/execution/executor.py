"""Executes the fetch nodes of a query plan for one request.

Each fetch starts as soon as the fetches that it depends on have finished. Its result is merged into one
result tree, from which the client's response is built (shaped) afterwards. Every step is charged to the
request's budget in units of work, each about one microsecond of CPU time. A call to `budget.checkpoint` may
pause the request to let others run.

`keys` always means the response names of the fields that a fetch adds to an object, not entity keys. A
`SubgraphError` is a (path, error) pair.
"""

import asyncio
import logging
from collections.abc import Mapping, Sequence, Set
from typing import Any

import msgspec
from graphql import OperationType, execute_sync, parse

from core import work
from gateway.errors import ErrorCode, coded_error
from gateway.execution.field_errors import FieldErrors
from gateway.execution.representations import PendingEntity, collect_representations
from gateway.execution.result_tree import deep_copy, merge, objects_at
from gateway.execution.subgraph_errors import SubgraphError, sanitize_error
from gateway.planner.plan import TYPENAME, FetchNode
from gateway.subgraphs.protocol import Caller, Fetcher, Json, SubgraphUnavailableError
from gateway.supergraph import Supergraph
from gateway.supergraph.joins import INTROSPECTION_SUBGRAPH

logger = logging.getLogger(__name__)

_MAX_REPEATED_ERRORS = 3
"""When a whole result is missing, at most this many of its errors are repeated on each of its fields."""
_ERROR_WORK = 25
_ATTACH_ERROR_WORK = 6
_INTROSPECTION_WORK = 12
"""The work charged for each value in an introspection result."""

_encode = msgspec.json.Encoder().encode


class Execution:
    """The state of one execution of a query plan: the result tree, its errors and the finished fetches."""

    __slots__ = (
        "_caller",
        "_finished",
        "_invalid_response_errors",
        "_subgraphs",
        "_supergraph",
        "_variables",
        "budget",
        "field_errors",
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
        """The size of `root` as JSON. A result that several objects share counts once for each of them."""
        self.tree_work = 0
        """The estimated work of shaping `root`, which has already been charged to the budget."""
        self.budget = budget
        self.field_errors = FieldErrors()
        self._supergraph = supergraph
        self._subgraphs = subgraphs
        self._variables = variables
        self._caller = caller
        self._finished: set[FetchNode] = set()
        self._invalid_response_errors: dict[FetchNode, Json] = {}

    async def run_fetches(self, fetches: Sequence[FetchNode]) -> None:
        """Runs the fetches whose dependencies have finished, and then all the fetches that depend on them."""
        while True:
            ready = [fetch for fetch in fetches if self._finished.issuperset(fetch.depends_on)]
            if len(ready) != 1:
                break
            await self._fetch(ready[0])
            fetches = ready[0].dependents
        if ready:
            await asyncio.gather(*map(self._run_branch, ready))

    async def resume(self, fetch: FetchNode, event: Json) -> None:
        """Continues a subscription's plan, using an event as the response to its root fetch."""
        self._charge_reported_work(event)
        self._merge_root_response(fetch, [self.root], event)
        self._finished.add(fetch)
        await self.run_fetches(fetch.dependents)

    async def _run_branch(self, fetch: FetchNode) -> None:
        await self._fetch(fetch)
        await self.run_fetches(fetch.dependents)

    async def _fetch(self, fetch: FetchNode) -> None:
        await self.budget.checkpoint()
        variables = fetch_variables(fetch, self._variables)
        # A root fetch has `root`, which locates the objects that receive its result. An entity fetch has
        # `batches`, one for each of its `_entities` fields.
        if fetch.root:
            if parents := objects_at(self.root, fetch.root.path):
                self._merge_root_response(fetch, parents, await self._send(fetch, variables))
        else:
            pending_entities = {}
            for batch in fetch.batches:
                variables[batch.variable], pending_entities[batch.alias] = collect_representations(
                    batch, self.root, self.field_errors
                )
            if any(pending_entities.values()):
                response = await self._send(fetch, variables)
                data, errors = response.get("data"), self._record_errors(fetch, response)
                for alias, pending in pending_entities.items():
                    results = data.get(alias) if isinstance(data, dict) else None
                    self._merge_entity_results(fetch, alias, pending, results, errors)
                    await self.budget.checkpoint()
        self._finished.add(fetch)

    async def _send(self, fetch: FetchNode, variables: Json) -> Json:
        if fetch.subgraph == INTROSPECTION_SUBGRAPH:
            schema = self._supergraph.api_schema
            response = dict(execute_sync(schema, parse(fetch.query), variable_values=variables).formatted)
            # Each colon in the JSON is counted as one value.
            self.budget.spend(_INTROSPECTION_WORK * _encode(response).count(b":"))
            return response
        mutation = fetch.type is OperationType.MUTATION
        try:
            response = await self._subgraphs[fetch.subgraph].fetch(
                fetch.query, variables, self._caller, mutation=mutation
            )
        except SubgraphUnavailableError as error:
            return {"errors": [unavailable_error(fetch, error)]}
        self._charge_reported_work(response)
        await self.budget.checkpoint()
        return response

    def _charge_reported_work(self, response: Json) -> None:
        """Charges the work that a subgraph reports in `extensions.work`.

        A subgraph reports it if the fetch ran on a separate budget, as it does in another process.
        """
        match response.get("extensions"):
            case {"work": int(units)} if units > 0:
                self.budget.spend(units)

    def _account_for_result(self, result: object, times: int = 1) -> None:
        """Accounts for the size and work of a result that is added to the tree `times` times."""
        encoded = _encode(result)
        units = times * work.json_units(encoded)
        self.tree_bytes += times * len(encoded)
        self.tree_work += units
        self.budget.spend(units)

    def _record_errors(self, fetch: FetchNode, response: Json) -> list[SubgraphError]:
        reported = response.get("errors")
        if not reported:
            return []
        reported = reported if isinstance(reported, list) else [reported]
        self.budget.spend(_ERROR_WORK * len(reported))
        errors = [
            sanitize_error(subgraph_error, fetch, self._supergraph.internals_pattern)
            for subgraph_error in reported
        ]
        self.field_errors.errors += [error for _, error in errors]
        return errors

    def _merge_root_response(self, fetch: FetchNode, parents: list[Json], response: Json) -> None:
        assert fetch.root is not None
        data, errors = response.get("data"), self._record_errors(fetch, response)
        if not isinstance(data, dict):
            data, errors = None, errors or self._record_invalid_response(fetch)
        # `root.keys` is indexed by type name, and None stands for any type.
        keys = fetch.root.keys[None]
        self._account_for_result(data, len(parents))
        for parent in parents:
            if data is not None:
                self._merge_fields(fetch, parent, keys, data, errors)
            if errors:
                self._attach_errors(parent, keys, errors, result_missing=data is None)

    def _merge_entity_results(
        self,
        fetch: FetchNode,
        alias: str,
        pending_entities: list[list[PendingEntity]],
        results: Any,
        errors: list[SubgraphError],
    ) -> None:
        """Merges the results of one `_entities` field.

        For each representation that was sent, `pending_entities` lists the objects that wait for its result.
        Each entry is a tuple of the object, the keys that it expects, and a `target` that identifies the
        object's path in the result tree.
        """
        if not isinstance(results, list) or len(results) != len(pending_entities):
            causes: list[SubgraphError] = [([], error) for _, error in errors[:_MAX_REPEATED_ERRORS]] or (
                self._record_invalid_response(fetch) if pending_entities else []
            )
            for pending in pending_entities:
                for entity, keys, _ in pending:
                    self._attach_errors(entity, keys, causes, result_missing=True)
            return
        self._account_for_result(results)
        by_index: dict[int, list[SubgraphError]] = {}
        for path, error in errors:
            if len(path) > 1 and path[0] == alias:
                by_index.setdefault(path[1], []).append((path[2:], error))
        for index, result in enumerate(results):
            entity_errors = by_index.get(index)
            result_missing = not isinstance(result, dict)
            if not result_missing:
                self._distribute_result(fetch, pending_entities[index], result, entity_errors)
            elif result is not None:
                entity_errors = entity_errors or self._record_invalid_response(fetch)
            if entity_errors:
                for entity, keys, _ in pending_entities[index]:
                    self._attach_errors(entity, keys, entity_errors, result_missing=result_missing)

    def _distribute_result(
        self, fetch: FetchNode, pending: list[PendingEntity], result: Json, errors: list[SubgraphError] | None
    ) -> None:
        """Merges one entity's result into every object that has the same representation."""
        if len(pending) > 1:
            self._account_for_result(result, len(pending) - 1)
        _, _, current_target = pending[0]
        for entity, keys, target in pending:
            # Objects at the same path can share one result. Objects at another path need a copy, because
            # later fetches add different fields there.
            if target is not current_target:
                result, current_target = deep_copy(result), target
            if result.keys() == keys and keys.isdisjoint(entity):
                entity.update(result)
            else:
                self._merge_fields(fetch, entity, keys, result, errors)

    def _merge_fields(
        self, fetch: FetchNode, parent: Json, keys: Set[str], result: Json, errors: list[SubgraphError] | None
    ) -> None:
        """Merges the requested fields. Extra fields are dropped, and missing fields get an error."""
        if result.keys() != keys:
            result = {key: value for key, value in result.items() if key in keys}
            # If this fetch resolves the concrete type, `keys` has the fields of every possible type, so only
            # `__typename` is mandatory.
            missing = keys - result.keys() if TYPENAME not in keys else {TYPENAME} - result.keys()
            if missing:
                self._attach_errors(
                    parent, missing, errors or self._record_invalid_response(fetch), result_missing=True
                )
        merge(parent, result)

    def _attach_errors(
        self, parent: Json, keys: Set[str], errors: list[SubgraphError], *, result_missing: bool
    ) -> None:
        """Attaches errors to the fields on their paths.

        If the whole result is missing, the errors that name no field are attached to every expected field.
        """
        self.budget.spend(_ATTACH_ERROR_WORK * (len(errors) + (len(keys) if result_missing else 0)))
        errors_without_field = []
        for path, error in errors:
            if path and path[0] in keys:
                self.field_errors.attach_at_path(parent, path, error)
            else:
                errors_without_field.append(error)
        if result_missing:
            for key in keys:
                self.field_errors.attach(parent, key, errors_without_field[:_MAX_REPEATED_ERRORS])

    def _record_invalid_response(self, fetch: FetchNode) -> list[SubgraphError]:
        """Returns the error for a response that does not match its fetch. It is recorded once per fetch."""
        if fetch not in self._invalid_response_errors:
            self._invalid_response_errors[fetch] = unavailable_error(
                fetch, "its response does not match the request"
            )
            self.field_errors.errors.append(self._invalid_response_errors[fetch])
        return [([], self._invalid_response_errors[fetch])]


def fetch_variables(fetch: FetchNode, variables: Json) -> Json:
    return {name: variables[name] for name in fetch.variables if name in variables}


def unavailable_error(fetch: FetchNode, cause: object) -> Json:
    """Logs the cause, and returns a generic error that is safe to show to the client."""
    logger.warning("subgraph %s is unavailable: %s", fetch.subgraph, cause)
    return coded_error(
        ErrorCode.SUBGRAPH_UNAVAILABLE, "The service behind this field is unavailable. Try again later."
    )
