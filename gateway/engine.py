"""Answers operations over a supergraph. All that does not depend on a request is done once and cached."""

import asyncio
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache
from graphql import OperationType

from core.identity import Identity
from core.work import Budget
from core.work.scheduler import BusyError
from gateway.errors import Code, RequestError
from gateway.execution.answers import answer_of
from gateway.execution.project import Projection, Projector
from gateway.execution.run import Run
from gateway.execution.stops import OVER_LIMIT, error_of
from gateway.limits import DEFAULT_LIMITS, Limits
from gateway.limits.accounts import FREE_COST, UNLIMITED, Account
from gateway.limits.cost import Cost, check_cost, compile_cost
from gateway.limits.introspection import check_introspection
from gateway.limits.prices import Prices
from gateway.operation import Operation, coerce_variables, read_operation
from gateway.planner import plan_operation
from gateway.planner.plan import Plan
from gateway.subgraph import Caller, Json, Subgraph
from gateway.subscriptions.events import Events, Subscription
from gateway.subscriptions.root_fetch import RootFetch
from gateway.subscriptions.source import Source
from gateway.supergraph import Supergraph
from gateway.supergraph.access import Requirements, meets

__all__ = ["Engine", "Operation"]

CACHE_BYTES = 32 * 2**20
"""For each of operations, plans and refusals. Sizes are estimated from a document's length and its work."""
_BYTES_PER_ENTRY = 4_000
_BYTES_PER_CHARACTER = 200
_BYTES_PER_WORK = 600
# Planning is charged even when the plan is cached, so that the limit does not depend on who asked first.
_PLANNING_STEP_WORK = 20
_FREE_PLANNING_STEPS = 1_000


@dataclass(frozen=True, slots=True)
class _Compiled:
    plan: Plan
    project: Projection
    stage_projections: tuple[Projection, ...]
    """Of each mutation field but the last, to learn whether its null ends the operation."""
    root_fetch: RootFetch | None
    """Of a subscription."""
    cost: Cost
    size: int


@dataclass(frozen=True, slots=True)
class _Refusal:
    errors: list[Json]
    size: int


class _Barred(NamedTuple):
    """All that a plan knows of a caller who may not have some of its fields."""

    unmet: Requirements
    signed_in: bool


class Engine:
    def __init__(
        self, supergraph: Supergraph, subgraphs: Mapping[str, Subgraph], limits: Limits = DEFAULT_LIMITS
    ) -> None:
        self._limits = limits
        self.supergraph = supergraph
        self._schema = supergraph.api_schema
        self._subgraphs = subgraphs
        self._events = Events(supergraph, subgraphs, limits)
        self._operations: LRUCache[tuple[str, str | None], Operation] = LRUCache(CACHE_BYTES, _size)
        self._plans: LRUCache[tuple[object, ...], _Compiled] = LRUCache(CACHE_BYTES, lambda each: each.size)
        self._refusals: LRUCache[Hashable, _Refusal] = LRUCache(CACHE_BYTES, lambda each: each.size)
        self._prices = Prices(supergraph.schema)

    def has_prepared(self, query: str, operation_name: str | None) -> bool:
        return (query, operation_name) in self._operations or (query, operation_name) in self._refusals

    def prepare(self, query: str, operation_name: str | None = None) -> Operation:
        """An operation whose `@skip` or `@include` reads variables is planned when their values are known."""
        try:
            return self._operations[query, operation_name]
        except KeyError:
            pass
        # A character takes up to four bytes.
        with self._refusing_once((query, operation_name), 4 * (len(query) + len(operation_name or ""))):
            operation = read_operation(self._schema, query, operation_name, self._limits)
            if not operation.conditions:
                supergraph = self.supergraph.draw()
                self._plans[_plan_key(supergraph, operation, {})] = self._compile(
                    supergraph, operation, {}, None
                )
        self._operations[query, operation_name] = operation
        return operation

    def plan(self, operation: Operation, variables: Json | None = None) -> Plan:
        """Only conditions' variables matter here. One that is not given has its default, or is false."""
        values = {
            each.variable.name.value: getattr(each.default_value, "value", None)
            for each in operation.definition.variable_definitions or ()
        }
        return self._compiled(self.supergraph.draw(), operation, values | (variables or {})).plan

    async def execute(
        self, operation: Operation, variables: Json | None, caller: Caller, account: Account = UNLIMITED
    ) -> Json:
        """The account is charged the estimated cost at once, and afterwards what the real work adds to it."""
        if operation.type is OperationType.SUBSCRIPTION:
            raise RequestError.of(Code.BAD_USER_INPUT, "A subscription needs a transport that streams.")
        account.check()
        values, supergraph = self._coerce(operation, variables), self.supergraph.draw()
        if _plan_key(supergraph, operation, values) in self._plans:
            compiled, cost = self._admit(supergraph, caller.identity, operation, values)
        else:
            async with account.planning():
                compiled, cost = self._admit(supergraph, caller.identity, operation, values)
        account.charge(cost)
        with Budget(self._limits.work, account.who) as budget:
            try:
                return await self._run(
                    compiled, Run(self.supergraph, self._subgraphs, values, caller, budget), operation
                )
            finally:
                account.charge_work(budget, already_charged=cost)

    async def _run(self, compiled: _Compiled, run: Run, operation: Operation) -> Json:
        plan, started = compiled.plan, 0
        try:
            async with asyncio.timeout(self._limits.query_seconds):
                await run.budget.start()
                run.budget.spend(_PLANNING_STEP_WORK * max(0, plan.work - _FREE_PLANNING_STEPS))
                for started, stage in enumerate(plan.stages, 1):
                    await run.start(stage)
                    if started < len(plan.stages) and (
                        compiled.stage_projections[started - 1](run.root, run.failures) is None
                    ):
                        return await answer_of(run, plan.selection, None, self._limits.answer_bytes)
                return await answer_of(run, plan.selection, compiled.project, self._limits.answer_bytes)
        except TimeoutError as timeout:
            error = error_of(BusyError() if run.budget.is_queued else timeout, self._limits)
        except (BusyError, *OVER_LIMIT) as stop:
            error = error_of(stop, self._limits)
        if operation.type is OperationType.MUTATION:
            error["message"] += (
                f" Of its {len(plan.stages)} mutations, only the first {started} may have taken effect."
            )
        return {"data": None, "errors": [error]}

    def subscribe(
        self, operation: Operation, variables: Json | None, caller: Caller, account: Account = UNLIMITED
    ) -> Source:
        values = self._coerce(operation, variables)
        compiled, cost = self._admit(self.supergraph.draw(), caller.identity, operation, values)
        selection, root = compiled.plan.selection, compiled.root_fetch
        denied = any(field.unmet for field in selection.fields[selection.type])
        if operation.type is not OperationType.SUBSCRIPTION or not (denied or compiled.plan.stages[0]):
            raise RequestError.of(Code.BAD_USER_INPUT, "The operation subscribes to nothing.")
        if cost > FREE_COST:
            account.check()
            account.charge(cost)
        subscription = Subscription(
            selection, compiled.project, root.fetch if root else None, values, account
        )
        answer = partial(self._events.answer, subscription)
        return Source(operation, values, compiled.plan, root, self._subgraphs, answer)

    def _coerce(self, operation: Operation, variables: Json | None) -> Json:
        try:
            return coerce_variables(self._schema, operation, variables, self._limits)
        except RecursionError:
            raise RequestError.of(Code.LIMIT_EXCEEDED, "A variable is nested too deeply.") from None

    def _admit(
        self, supergraph: Supergraph, identity: Identity | None, operation: Operation, values: Json
    ) -> tuple[_Compiled, int]:
        """Callers who fail the same of an operation's requirements share a plan. Its cost is the whole's."""
        whole = self._compiled(supergraph, operation, values)
        cost = check_cost(whole.cost, values, self._limits)
        if not whole.plan.requirements:
            return whole, cost
        unmet = frozenset(each for each in whole.plan.requirements if not meets(identity, each))
        if not unmet:
            return whole, cost
        return self._compiled(supergraph, operation, values, _Barred(unmet, identity is not None)), cost

    def _compiled(
        self, supergraph: Supergraph, operation: Operation, values: Json, barred: _Barred | None = None
    ) -> _Compiled:
        key = _plan_key(supergraph, operation, values, barred)
        try:
            return self._plans[key]
        except KeyError:
            pass
        conditions = {name: bool(values.get(name)) for name in operation.conditions}
        with self._refusing_once(key, _size(operation)):
            compiled = self._plans[key] = self._compile(supergraph, operation, conditions, barred)
        return compiled

    def _compile(
        self,
        supergraph: Supergraph,
        operation: Operation,
        conditions: Mapping[str, bool],
        barred: _Barred | None,
    ) -> _Compiled:
        unmet, signed_in = barred or (frozenset(), True)
        plan = plan_operation(
            supergraph,
            operation.definition,
            operation.fragments,
            conditions,
            self._limits.planning_work,
            unmet,
        )
        check_introspection(plan.selection)
        cost = 0 if barred else compile_cost(self._prices, plan.selection, operation.type)
        if isinstance(cost, int):
            check_cost(cost, {}, self._limits)
        projector = Projector(self._schema, signed_in=signed_in, max_bytes=self._limits.answer_bytes)
        root = plan.selection.type
        fields = plan.selection.fields[root]
        serial = fields[:-1] if operation.type is OperationType.MUTATION else ()
        subscribes = operation.type is OperationType.SUBSCRIPTION and any(plan.stages)
        return _Compiled(
            plan,
            projector.compile(root, fields),
            tuple(projector.compile(root, (field,)) for field in serial),
            RootFetch.of(plan.stages[0][0], supergraph) if subscribes else None,
            cost,
            min(CACHE_BYTES, _size(operation) + plan.work * _BYTES_PER_WORK),
        )

    @contextmanager
    def _refusing_once(self, key: Hashable, key_bytes: int) -> Iterator[None]:
        """Remembers a refusal, so that sending the same again costs a lookup."""
        if known := self._refusals.get(key):
            raise RequestError(list(known.errors))
        try:
            with _bounded_nesting():
                yield
        except RequestError as refusal:
            size = key_bytes + _BYTES_PER_ENTRY * len(refusal.errors)
            self._refusals[key] = _Refusal(list(refusal.errors), min(CACHE_BYTES, size))
            raise


def _size(operation: Operation) -> int:
    return min(CACHE_BYTES, _BYTES_PER_ENTRY + operation.size * _BYTES_PER_CHARACTER)


def _plan_key(
    supergraph: Supergraph, operation: Operation, values: Json, barred: _Barred | None = None
) -> tuple[object, ...]:
    return (operation, supergraph.joins, barred, *[bool(values.get(name)) for name in operation.conditions])


@contextmanager
def _bounded_nesting() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise RequestError.of(Code.LIMIT_EXCEEDED, "The operation is nested too deeply.") from None
