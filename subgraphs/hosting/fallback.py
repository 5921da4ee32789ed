"""Runs an operation through Strawberry's own `schema.execute` or `schema.subscribe`, using only public APIs.

This is the fallback for whatever the fast executor cannot run (see `fast_path.py`). Resolvers get the same
context, so access rules apply as usual, errors are masked in the same way, and a schema extension enforces
the request's budget of work, in units of about one microsecond of CPU. The fast executor charges less for
list items whose selected fields are all scalars or enums without a resolver. Here every field is charged in
full, so a long list reaches the limit sooner.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import ExitStack, aclosing
from copy import copy
from inspect import isawaitable
from typing import Any, cast

from graphql import (
    DirectiveNode,
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    VariableDefinitionNode,
    Visitor,
    visit,
)
from strawberry import Schema
from strawberry.extensions import SchemaExtension

from core.http.graphql import Json
from core.work import Budget, WorkLimitError
from core.work.scheduler import BusyError
from subgraphs.hosting.costs import (
    AWAITED_FIELD_WORK,
    ERROR_WORK,
    FIELD_WORK,
    LIST_ITEM_WORK,
    OUTPUT_CHARACTERS_PER_WORK,
    with_reported_work,
    work_of_arguments,
)
from subgraphs.hosting.errors import (
    budget_error_response,
    execution_response,
    masked_errors,
    request_error_response,
)
from subgraphs.hosting.hints import selected_fields


class _Meter(SchemaExtension):
    """Charges each field to `budget`. Once that is spent, every remaining field resolves to null."""

    def __init__(self) -> None:
        self.budget: Budget | None = None
        self.start_event: Callable[[], Budget] = Budget
        """Returns a new subscription event's budget. It is called for the first field of each event."""
        self.on_subscribed: Callable[[], None] = lambda: None
        self.is_invalid = False
        self.graphql_schema: GraphQLSchema | None = None

    def on_validate(self) -> Iterator[None]:
        yield
        self.is_invalid = bool(self.execution_context.pre_execution_errors)

    def on_execute(self) -> Iterator[None]:
        yield
        self.on_subscribed()

    def resolve(self, _next: Callable[..., Any], root: Any, info: Any, *args: Any, **kwargs: Any) -> Any:
        budget = self.budget = self.budget or self.start_event()
        self.graphql_schema = info.schema
        key_work = len(info.path.key) // OUTPUT_CHARACTERS_PER_WORK
        if not budget.try_spend(FIELD_WORK + key_work + work_of_arguments(kwargs.values())):
            return None

        def call_resolver() -> Any:
            try:
                value = _next(root, info, *args, **kwargs)
            except Exception:
                budget.try_spend(ERROR_WORK)
                raise
            return _await_value(value, budget) if isawaitable(value) else _charge_value(value, budget)

        async def call_resolver_after_pause() -> Any:
            await budget.checkpoint()
            value = call_resolver()
            return await value if isawaitable(value) else value

        # An expensive request must sometimes pause, so that other requests can use the event loop.
        return call_resolver_after_pause() if budget.must_wait() else call_resolver()


async def _await_value(awaitable: Awaitable[Any], budget: Budget) -> Any:
    budget.try_spend(AWAITED_FIELD_WORK)
    try:
        return _charge_value(await awaitable, budget)
    except Exception:
        budget.try_spend(ERROR_WORK)
        raise


def _charge_value(value: Any, budget: Budget) -> Any:
    """Returns None if the budget is spent, so that graphql-core does not walk through a long list."""
    if isinstance(value, Iterator):
        value = list(value)
    units = 0
    if isinstance(value, str):
        units = len(value) // OUTPUT_CHARACTERS_PER_WORK
    elif isinstance(value, list | tuple):
        units = LIST_ITEM_WORK * len(value)
    return value if budget.try_spend(units) else None


def incremental_delivery_errors(document: DocumentNode) -> list[GraphQLError]:
    """Returns an error for each @defer and @stream, because a subgraph sends its response in one piece."""
    errors = []

    class Collector(Visitor):
        def enter_directive(self, node: DirectiveNode, *_: object) -> None:
            if node.name.value in ("defer", "stream"):
                errors.append(GraphQLError(f"A subgraph does not support @{node.name.value}."))

    visit(document, Collector())
    return errors


class FallbackExecutor:
    """Executes one operation. Strawberry parses and validates the query text each time."""

    def __init__(self, schema: Schema, query: str, variables: Json, context: object) -> None:
        self._arguments = (query, variables, context)
        self._meter = meter = _Meter()
        self._has_custom_code = bool(schema.extensions or schema.directives)
        # A shallow copy shares the types and resolvers, and leaves the caller's schema unchanged.
        self._schema = cast(Any, copy(schema))
        self._schema.extensions = (*schema.extensions, lambda **_: meter)
        if type(schema).process_errors is Schema.process_errors:
            # The default logs every error, even a client's mistake. `masked_errors` logs those that matter.
            self._schema.process_errors = lambda *_: None

    async def run(self, budget: Budget) -> Json:
        self._meter.budget = budget
        result = await self._schema.execute(*self._arguments)
        # This raises if the budget ran out during execution.
        budget.spend(0)
        return self._response(result)

    def cacheable_fields(self, document: DocumentNode) -> frozenset[str] | None:
        """Returns the query's fields, each as `Type.field`, from which the response's cache hint is built.

        Returns None if the gateway must not cache the response. Call this after `run`.
        """
        # Cached responses are shared between callers, and a custom extension or directive could give each
        # caller a different response.
        if self._has_custom_code or self._meter.graphql_schema is None:
            return None
        return selected_fields(self._meter.graphql_schema, document)

    async def subscribe(
        self, on_subscribed: Callable[[], None], start_event: Callable[[], Budget]
    ) -> AsyncGenerator[Json, None]:
        """Yields the response to each event. `start_event` returns the budget for a new event."""
        meter = self._meter
        # An event's budget is active only while its fields are resolved. The event source runs outside it,
        # because the source may start background tasks that outlive the event.
        with ExitStack() as active_budget:
            meter.on_subscribed = on_subscribed
            meter.start_event = lambda: active_budget.enter_context(start_event())
            async with aclosing(await self._schema.subscribe(*self._arguments)) as results:
                async for result in results:
                    # There is no budget if the result is an error from the event source.
                    budget, meter.budget = meter.budget or Budget(), None
                    try:
                        # This raises if the budget ran out during the event, or the server was too busy to
                        # finish it.
                        budget.spend(0)
                        response = self._response(result)
                    except (WorkLimitError, BusyError) as error:
                        response = budget_error_response(error)
                    active_budget.close()
                    yield with_reported_work(response, budget)

    def _response(self, result: Any) -> Json:
        errors = result.errors
        if self._meter.is_invalid:
            return request_error_response(errors, "GRAPHQL_VALIDATION_FAILED")
        if errors and all(_is_about_a_variable(error) for error in errors):
            return request_error_response(errors, "BAD_USER_INPUT")
        if errors and result.data is None and not any(error.path for error in errors):
            return {"errors": masked_errors(errors)}
        return execution_response(result.data, errors)


def _is_about_a_variable(error: GraphQLError) -> bool:
    return not error.path and isinstance(next(iter(error.nodes or ()), None), VariableDefinitionNode)
