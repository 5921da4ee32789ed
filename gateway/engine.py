"""Plans and executes GraphQL operations against one supergraph.

Parsing, validation, query planning, cost estimation and the shapers (functions that build the response from
subgraph results) are cached, so a repeated operation pays for them once.

"Work" is the unit of a request's budget: about one microsecond of CPU time. Planning is measured differently:
`plan.field_visits` and its limit, `planning_work`, count how often the planner visits a field. "Cost" is the
static estimate from `@cost` and `@listSize`, which is charged to the caller's rate limit through a
`CostAccount`. An operation's `conditions` are the variables that its `@skip` and `@include` directives read.
"""

import asyncio
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache
from graphql import OperationType

from core.security.identity import Identity
from core.work import Budget
from core.work.scheduler import BusyError
from gateway.errors import ErrorCode, RequestError
from gateway.execution.executor import Execution
from gateway.execution.response import LIMIT_EXCEPTIONS, build_response, limit_error
from gateway.execution.shaping import Shaper, ShaperCompiler
from gateway.limits import DEFAULT_LIMITS, Limits
from gateway.limits.accounts import MAX_UNCHARGED_COST, UNLIMITED_ACCOUNT, CostAccount
from gateway.limits.cost import Cost, check_cost, compile_cost
from gateway.limits.cost_directives import CostDirectives
from gateway.limits.validation import check_introspection
from gateway.operation import Operation, coerce_variables, read_operation
from gateway.planner import plan_operation
from gateway.planner.plan import QueryPlan
from gateway.subgraphs.protocol import Caller, Json, Subgraph
from gateway.subscriptions.events import EventPlan, EventResolver
from gateway.subscriptions.plan import PlannedSubscription, RootFetch
from gateway.supergraph import Supergraph
from gateway.supergraph.authorization import Requirements, meets_requirement

CACHE_BYTES = 32 * 2**20
"""The capacity of each of the three caches: operations, query plans and rejections.

An entry's size is estimated from the length of its document and its plan's field visits.
"""
_BYTES_PER_ENTRY = 4_000
_BYTES_PER_CHARACTER = 200
_BYTES_PER_FIELD_VISIT = 600
# Planning is charged to the request's budget even when the plan is cached, so that whether a request exceeds
# the limit does not depend on which request came first.
_FIELD_VISIT_WORK = 20
_FREE_FIELD_VISITS = 1_000


@dataclass(frozen=True, slots=True)
class _CompiledPlan:
    """A query plan, with everything else that can be computed before a request arrives."""

    plan: QueryPlan
    shape: Shaper
    stage_shapers: tuple[Shaper, ...]
    """A shaper for each mutation field except the last.

    If one returns None, a null has propagated to the root and the remaining mutations are skipped.
    """
    root_fetch: RootFetch | None
    """Set only for a subscription."""
    cost: Cost
    size: int
    """The estimated size in the cache, in bytes."""


@dataclass(frozen=True, slots=True)
class _Rejection:
    errors: list[Json]
    size: int
    """The estimated size in the cache, in bytes."""


class _DeniedAccess(NamedTuple):
    """The authorization requirements that a caller does not meet. It is part of the plan's cache key."""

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
        self._events = EventResolver(supergraph, subgraphs, limits)
        self._operations: LRUCache[tuple[str, str | None], Operation] = LRUCache(CACHE_BYTES, _operation_size)
        self._plans: LRUCache[tuple[object, ...], _CompiledPlan] = LRUCache(
            CACHE_BYTES, lambda entry: entry.size
        )
        self._rejections: LRUCache[Hashable, _Rejection] = LRUCache(CACHE_BYTES, lambda entry: entry.size)
        self._cost_directives = CostDirectives(supergraph.schema)

    def has_prepared(self, query: str, operation_name: str | None) -> bool:
        return (query, operation_name) in self._operations or (query, operation_name) in self._rejections

    def prepare(self, query: str, operation_name: str | None = None) -> Operation:
        """Parses, validates and plans an operation, or returns it from the cache.

        If `@skip` or `@include` reads variables, planning is deferred until their values are known.
        """
        try:
            return self._operations[query, operation_name]
        except KeyError:
            pass
        # The size of the key is estimated at four bytes for each character, which is the maximum.
        with self._caching_rejection((query, operation_name), 4 * (len(query) + len(operation_name or ""))):
            operation = read_operation(self._schema, query, operation_name, self._limits)
            if not operation.conditions:
                # `sample_overrides` randomly decides which progressive `@override`s are active this time.
                supergraph = self.supergraph.sample_overrides()
                self._plans[_plan_key(supergraph, operation, {})] = self._compile(
                    supergraph, operation, {}, None
                )
        self._operations[query, operation_name] = operation
        return operation

    def plan(self, operation: Operation, variables: Json | None = None) -> QueryPlan:
        """Returns the query plan. Only the variables of `@skip` and `@include` affect it.

        A variable that is not given takes its default value, or false if it has none.
        """
        values = {
            definition.variable.name.value: getattr(definition.default_value, "value", None)
            for definition in operation.definition.variable_definitions or ()
        }
        return self._get_or_compile(
            self.supergraph.sample_overrides(), operation, values | (variables or {})
        ).plan

    async def execute(
        self,
        operation: Operation,
        variables: Json | None,
        caller: Caller,
        account: CostAccount = UNLIMITED_ACCOUNT,
    ) -> Json:
        """Executes a query or a mutation.

        The account is charged the estimated cost up front, and afterwards any actual cost above the estimate.
        """
        if operation.type is OperationType.SUBSCRIPTION:
            raise RequestError.with_code(
                ErrorCode.BAD_USER_INPUT, "A subscription needs server-sent events or a WebSocket."
            )
        account.check()
        values, supergraph = self._coerce_variables(operation, variables), self.supergraph.sample_overrides()
        if _plan_key(supergraph, operation, values) in self._plans:
            compiled, cost = self._check_and_plan(supergraph, caller.identity, operation, values)
        else:
            # `planning` waits for this caller's turn on the event loop, and then charges the block's CPU time
            # to the account.
            async with account.planning():
                compiled, cost = self._check_and_plan(supergraph, caller.identity, operation, values)
        account.charge(cost)
        with Budget(self._limits.work, account.caller_id) as budget:
            try:
                return await self._run(
                    compiled, Execution(self.supergraph, self._subgraphs, values, caller, budget), operation
                )
            finally:
                account.charge_work(budget, already_charged=cost)

    async def _run(self, compiled: _CompiledPlan, execution: Execution, operation: Operation) -> Json:
        plan, stages_started = compiled.plan, 0
        try:
            async with asyncio.timeout(self._limits.query_seconds):
                await execution.budget.start()
                execution.budget.spend(_FIELD_VISIT_WORK * max(0, plan.field_visits - _FREE_FIELD_VISITS))
                # The stages run in sequence. A mutation has one for each root field.
                for stages_started, stage in enumerate(plan.stages, 1):
                    await execution.run_fetches(stage)
                    if stages_started < len(plan.stages) and (
                        compiled.stage_shapers[stages_started - 1](execution.root, execution.field_errors)
                        is None
                    ):
                        return await build_response(
                            execution, plan.selection, None, self._limits.answer_bytes
                        )
                return await build_response(
                    execution, plan.selection, compiled.shape, self._limits.answer_bytes
                )
        except TimeoutError as timeout:
            # A request that timed out while still waiting for the scheduler is reported as a busy server.
            error = limit_error(BusyError() if execution.budget.is_queued else timeout, self._limits)
        except (BusyError, *LIMIT_EXCEPTIONS) as limit_exception:
            error = limit_error(limit_exception, self._limits)
        if operation.type is OperationType.MUTATION:
            error["message"] += (
                f" Of its {len(plan.stages)} mutations, "
                f"only the first {stages_started} may have taken effect."
            )
        return {"data": None, "errors": [error]}

    def subscribe(
        self,
        operation: Operation,
        variables: Json | None,
        caller: Caller,
        account: CostAccount = UNLIMITED_ACCOUNT,
    ) -> PlannedSubscription:
        values = self._coerce_variables(operation, variables)
        compiled, cost = self._check_and_plan(
            self.supergraph.sample_overrides(), caller.identity, operation, values
        )
        selection, root = compiled.plan.selection, compiled.root_fetch
        # `unmet` holds the authorization requirements of a field that the caller fails.
        denied = any(field.unmet for field in selection.fields[selection.type])
        if operation.type is not OperationType.SUBSCRIPTION or not (denied or compiled.plan.stages[0]):
            raise RequestError.with_code(
                ErrorCode.BAD_USER_INPUT, "The operation selects no subscription field."
            )
        # A cheap subscription is not charged, because the request rate limit already bounds it.
        if cost > MAX_UNCHARGED_COST:
            account.check()
            account.charge(cost)
        subscription = EventPlan(selection, compiled.shape, root.fetch if root else None, values, account)
        resolve_event = partial(self._events.resolve_event, subscription)
        return PlannedSubscription(operation, values, compiled.plan, root, self._subgraphs, resolve_event)

    def _coerce_variables(self, operation: Operation, variables: Json | None) -> Json:
        try:
            return coerce_variables(self._schema, operation, variables, self._limits)
        except RecursionError:
            raise RequestError.with_code(
                ErrorCode.LIMIT_EXCEEDED, "A variable is nested too deeply."
            ) from None

    def _check_and_plan(
        self, supergraph: Supergraph, identity: Identity | None, operation: Operation, values: Json
    ) -> tuple[_CompiledPlan, int]:
        """Enforces the cost limit, and returns the plan for this caller with the operation's estimated cost.

        Callers that fail the same authorization requirements share a plan. The cost is always that of the
        full operation, including the fields that the caller is denied.
        """
        unrestricted = self._get_or_compile(supergraph, operation, values)
        cost = check_cost(unrestricted.cost, values, self._limits)
        if not unrestricted.plan.requirements:
            return unrestricted, cost
        unmet = frozenset(
            requirement
            for requirement in unrestricted.plan.requirements
            if not meets_requirement(identity, requirement)
        )
        if not unmet:
            return unrestricted, cost
        return self._get_or_compile(
            supergraph, operation, values, _DeniedAccess(unmet, identity is not None)
        ), cost

    def _get_or_compile(
        self,
        supergraph: Supergraph,
        operation: Operation,
        values: Json,
        denied_access: _DeniedAccess | None = None,
    ) -> _CompiledPlan:
        key = _plan_key(supergraph, operation, values, denied_access)
        try:
            return self._plans[key]
        except KeyError:
            pass
        conditions = {name: bool(values.get(name)) for name in operation.conditions}
        with self._caching_rejection(key, _operation_size(operation)):
            compiled = self._plans[key] = self._compile(supergraph, operation, conditions, denied_access)
        return compiled

    def _compile(
        self,
        supergraph: Supergraph,
        operation: Operation,
        conditions: Mapping[str, bool],
        denied_access: _DeniedAccess | None,
    ) -> _CompiledPlan:
        unmet, signed_in = denied_access or (frozenset(), True)
        plan = plan_operation(
            supergraph,
            operation.definition,
            operation.fragments,
            conditions,
            self._limits.planning_work,
            unmet,
        )
        check_introspection(plan.selection)
        cost = 0 if denied_access else compile_cost(self._cost_directives, plan.selection, operation.type)
        if isinstance(cost, int):
            check_cost(cost, {}, self._limits)
        shaper_compiler = ShaperCompiler(
            self._schema, signed_in=signed_in, max_bytes=self._limits.answer_bytes
        )
        root = plan.selection.type
        fields = plan.selection.fields[root]
        serial_fields = fields[:-1] if operation.type is OperationType.MUTATION else ()
        subscribes = operation.type is OperationType.SUBSCRIPTION and any(plan.stages)
        return _CompiledPlan(
            plan,
            shaper_compiler.compile(root, fields),
            tuple(shaper_compiler.compile(root, (field,)) for field in serial_fields),
            RootFetch.from_fetch(plan.stages[0][0], supergraph) if subscribes else None,
            cost,
            min(CACHE_BYTES, _operation_size(operation) + plan.field_visits * _BYTES_PER_FIELD_VISIT),
        )

    @contextmanager
    def _caching_rejection(self, key: Hashable, key_bytes: int) -> Iterator[None]:
        """Caches a RequestError from the block, so that repeating an invalid request costs only a lookup."""
        if cached := self._rejections.get(key):
            raise RequestError(list(cached.errors))
        try:
            with _rejecting_deep_recursion():
                yield
        except RequestError as rejection:
            size = key_bytes + _BYTES_PER_ENTRY * len(rejection.errors)
            self._rejections[key] = _Rejection(list(rejection.errors), min(CACHE_BYTES, size))
            raise


def _operation_size(operation: Operation) -> int:
    return min(CACHE_BYTES, _BYTES_PER_ENTRY + operation.size * _BYTES_PER_CHARACTER)


def _plan_key(
    supergraph: Supergraph, operation: Operation, values: Json, denied_access: _DeniedAccess | None = None
) -> tuple[object, ...]:
    return (
        operation,
        # This differs for each set of active `@override`s.
        supergraph.joins,
        denied_access,
        *[bool(values.get(name)) for name in operation.conditions],
    )


@contextmanager
def _rejecting_deep_recursion() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise RequestError.with_code(
            ErrorCode.LIMIT_EXCEEDED, "The operation is nested too deeply."
        ) from None
