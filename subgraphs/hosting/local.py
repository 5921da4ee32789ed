"""Calls a Strawberry subgraph in this process, parsing and validating each query text once."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from inspect import isawaitable
from typing import Any, cast

from cachetools import LRUCache
from graphql import (
    DocumentNode,
    ExecutionResult,
    GraphQLError,
    OperationType,
    create_source_event_stream,
    parse,
    specified_rules,
)
from strawberry.execution import optimized_is_awaitable
from strawberry.federation import Schema
from strawberry.schema.schema import validate_document

from core import work
from core.graphql_calls import Caller, Json
from core.work import Budget, WorkLimitError
from core.work.scheduler import BusyError
from subgraphs.hosting.errors import field_errors, refusal
from subgraphs.hosting.executor import MeteredExecutor
from subgraphs.hosting.hints import selected_fields, with_hint
from subgraphs.hosting.rows import attributes_of

# The bound is on text, not on entries, because a syntax tree's memory grows with its text.
# Every full garbage collection walks these trees, and holds the event loop meanwhile.
_CACHED_CHARACTERS = 64 * 1024
_FETCH_WORK = 200
_WORD_WORK = 60
"""To parse and validate a word of a new query text."""
_CHARACTERS_PER_WORK = 2
"""Added to that, since an alias may be one very long word."""


class LocalSubgraph:
    """`make_context` is called for each fetch and each event, so no loader's cache outlives one answer.

    The gateway fetches each field of a mutation by itself. Each context is given the caller's `identity`.
    `max_work` limits a fetch from another process. One from this process spends its request's budget.
    """

    def __init__(
        self, schema: Schema, make_context: Callable[[], Any], max_work: int = work.DEFAULT_LIMIT
    ) -> None:
        if schema.extensions or schema.directives:
            raise ValueError("A hosted subgraph runs no schema extensions or operation directives.")
        self._schema = schema._schema
        self._attributes = attributes_of(self._schema)
        self._make_context = make_context
        self._max_work = max_work
        self._mutations: set[asyncio.Task[Json]] = set()
        self._documents: LRUCache[str, tuple[DocumentNode, int, frozenset[str]]] = LRUCache(
            _CACHED_CHARACTERS, getsizeof=lambda entry: entry[1]
        )

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        preparation = _FETCH_WORK
        if query not in self._documents:
            preparation += _WORD_WORK * len(query.split()) + len(query) // _CHARACTERS_PER_WORK
        if shared := work.current():
            await shared.checkpoint(preparation)
        context = self._context(caller)
        executor = self._prepare(query, _with_own_representations(variables), context)
        if not isinstance(executor, MeteredExecutor):
            return executor
        if executor.operation.operation is OperationType.MUTATION:
            # A mutation that has begun runs to its end, even if a timeout or a disconnect ends the wait.
            task = asyncio.create_task(_execute_on_own_budget(executor, self._own_budget(caller)))
            self._mutations.add(task)
            task.add_done_callback(self._mutations.discard)
            return await asyncio.shield(task)
        # A text too long to keep is not worth caching the answer of.
        kept = self._documents.get(query)
        if shared:
            answer = await _execute(executor, shared)
        else:
            answer = await _execute_on_own_budget(executor, self._own_budget(caller), preparation)
        return with_hint(answer, context, kept[2]) if kept else answer

    async def subscribe(
        self, query: str, variables: Json, caller: Caller, listening: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        context = _LatestContext(self._context(caller))
        executor = self._prepare(query, variables, context)
        if not isinstance(executor, MeteredExecutor):
            yield executor
            return
        events: Any = create_source_event_stream(executor)
        if isawaitable(events):
            events = await events
        if isinstance(events, ExecutionResult):
            yield _answer(events)
            return
        listening()
        try:
            async for event in events:
                for_event = executor.build_per_event_executor(event)
                for_event.context_value = self._context(caller)
                yield await _execute_on_own_budget(for_event, Budget(self._max_work))
                context.stands_for = self._context(caller)
        except Exception as error:
            yield {"errors": field_errors([GraphQLError(str(error), original_error=error)])}
        finally:
            if hasattr(events, "aclose"):
                await events.aclose()

    def _own_budget(self, caller: Caller) -> Budget:
        # A gateway in another process does not say which address an anonymous caller has.
        return Budget(self._max_work, caller.identity.id if caller.identity else "")

    def _context(self, caller: Caller) -> object:
        context = self._make_context()
        context.identity = caller.identity
        return context

    def _prepare(self, query: str, variables: Json, context: object) -> MeteredExecutor | Json:
        """Returns the operation ready to run, or the answer that refuses it."""
        if cached := self._documents.get(query):
            document = cached[0]
        else:
            try:
                document = parse(query, no_location=True)
            except GraphQLError as error:
                return refusal([error], "GRAPHQL_PARSE_FAILED")
            if errors := validate_document(self._schema, document, tuple(specified_rules)):
                return refusal(errors, "GRAPHQL_VALIDATION_FAILED")
            if len(query) <= _CACHED_CHARACTERS:
                self._documents[query] = (document, len(query), selected_fields(self._schema, document))
        executor = MeteredExecutor.build(
            self._schema,
            document,
            None,
            context,
            variables,
            is_awaitable=cast(Any, optimized_is_awaitable),
            attributes=self._attributes,
        )
        if isinstance(executor, list):
            return refusal(executor, "BAD_USER_INPUT")
        return cast(MeteredExecutor, executor)


class _LatestContext:
    """The context of a subscription's own generator, which holds one `info` for as long as it runs."""

    def __init__(self, context: object) -> None:
        self.stands_for = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stands_for, name)


def _with_own_representations(variables: Json) -> Json:
    """Strawberry's `_entities` takes `__typename` out of each representation, and adds `info`."""
    return {
        name: [dict(item) if type(item) is dict else item for item in value] if type(value) is list else value
        for name, value in variables.items()
    }


async def _execute(executor: MeteredExecutor, budget: Budget) -> Json:
    executor.budget = budget
    result: Any = executor.execute_operation()
    result = await result if isawaitable(result) else result
    # Raises if the executor stopped early.
    budget.spend(0)
    return _answer(result)


async def _execute_on_own_budget(executor: MeteredExecutor, budget: Budget, spent: int = 0) -> Json:
    """With a budget of its own. The answer reports the work, which the gateway adds to its request's."""
    with budget:
        try:
            budget.spend(spent)
            answer = await _execute(executor, budget)
        except WorkLimitError as error:
            answer = refusal([GraphQLError(str(error))], "LIMIT_EXCEEDED")
        except BusyError as error:
            answer = refusal([GraphQLError(str(error))], "SUBGRAPH_UNAVAILABLE")
    if budget.spent > work.SMALL:
        answer["extensions"] = {"work": budget.spent}
    return answer


def _answer(result: ExecutionResult) -> Json:
    if result.errors:
        return {"data": result.data, "errors": field_errors(result.errors)}
    return {"data": result.data}
