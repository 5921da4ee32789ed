"""Executes operations on a Strawberry subgraph in this process.

An operation normally runs on the fast path, our own `MeteredExecutor`, and its query text is parsed and
validated only once. Whatever the fast path cannot run goes through the fallback, Strawberry's own
`schema.execute`. Either way, execution is charged to a work budget, which limits the CPU that one request may
use. A unit of work is about one microsecond.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import LRUCache
from graphql import (
    DocumentNode,
    ExecutionResult,
    GraphQLError,
    OperationType,
    create_source_event_stream,
    get_operation_ast,
    parse,
)
from strawberry.federation import Schema

from core import work
from core.http.graphql import Caller, Json
from core.work import Budget, WorkLimitError
from core.work.scheduler import BusyError
from subgraphs.hosting.costs import with_reported_work
from subgraphs.hosting.errors import (
    budget_error_response,
    execution_response,
    masked_errors,
    request_error_response,
)
from subgraphs.hosting.fallback import FallbackExecutor, incremental_delivery_errors
from subgraphs.hosting.hints import selected_fields, with_cache_hint

if TYPE_CHECKING:
    from subgraphs.hosting.executor import MeteredExecutor
    from subgraphs.hosting.fast_path import FastPath

# The cache of parsed queries is limited by total text length, because a syntax tree's memory grows with its
# text. It is kept small because every full garbage collection walks these trees and blocks the event loop.
_CACHED_CHARACTERS = 64 * 1024
_FETCH_WORK = 200
"""The fixed work of any fetch."""
_WORD_WORK = 60
"""The work to parse and validate one word of a query text that is not cached."""
_CHARACTERS_PER_WORK = 2
"""A new query text is also charged by its length, because an alias can be one very long word."""

logger = logging.getLogger(__name__)


class _ParsedQuery(NamedTuple):
    document: DocumentNode
    text_length: int
    is_mutation: bool
    fields: frozenset[str] | None
    """The selected fields, each as `Type.field`. None if the query has to run on the fallback."""


class LocalSubgraph:
    """One subgraph, which the gateway calls directly or, from another process, over HTTP.

    `make_context` is called for each fetch and each subscription event, so a data loader's cache never
    outlives one response. (The gateway sends each root field of a mutation as a separate fetch.) The
    `caller` and their `identity` are set on every context, and `selected_fields` on that of a fetch.

    A fetch from this process is charged to the budget of the current request. A fetch from another process,
    a mutation and a subscription event each get a budget of their own, of `max_work` units.
    """

    def __init__(
        self, schema: Schema, make_context: Callable[[], Any], max_work: int = work.DEFAULT_LIMIT
    ) -> None:
        self._schema = schema
        self._fast_path = _load_fast_path(schema)
        self._make_context = make_context
        self._max_work = max_work
        self._mutations: set[asyncio.Task[Json]] = set()
        self._documents: LRUCache[str, _ParsedQuery] = LRUCache(
            _CACHED_CHARACTERS, getsizeof=lambda parsed: parsed.text_length
        )

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        """Executes a query or a mutation. `mutation` is ignored, because the document itself says which it
        is.
        """
        preparation_work = _FETCH_WORK
        if query not in self._documents:
            preparation_work += _WORD_WORK * len(query.split()) + len(query) // _CHARACTERS_PER_WORK
        if request_budget := work.current():
            # This charges the work, and pauses the request if others need the event loop.
            await request_budget.checkpoint(preparation_work)
        context = self._context(caller)
        prepared = self._prepare(query, _copy_representations(variables), context)
        if isinstance(prepared, dict):
            return prepared
        parsed, executor = prepared
        context.selected_fields = parsed.fields
        if parsed.is_mutation:
            # Once started, a mutation runs to completion even if the caller times out or disconnects.
            task = asyncio.create_task(_run_on_own_budget(executor, self._own_budget(caller)))
            self._mutations.add(task)
            task.add_done_callback(self._mutations.discard)
            return await asyncio.shield(task)
        if request_budget:
            response = await executor.run(request_budget)
        else:
            response = await _run_on_own_budget(executor, self._own_budget(caller), preparation_work)
        # If a query is too long for the cache of parsed queries, its response is not worth caching either.
        if parsed.text_length > _CACHED_CHARACTERS:
            return response
        fields = parsed.fields
        if isinstance(executor, FallbackExecutor):
            fields = executor.cacheable_fields(parsed.document)
        # The cache hint tells the gateway whether it may cache the response, and what would make it outdated.
        return response if fields is None else with_cache_hint(response, context, fields)

    async def subscribe(
        self, query: str, variables: Json, caller: Caller, on_subscribed: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        """Yields the response to each event. `on_subscribed` is called once the event source has been
        created.
        """
        context = _ContextProxy(self._context(caller))
        prepared = self._prepare(query, variables, context)
        if isinstance(prepared, dict):
            yield prepared
            return
        _, executor = prepared

        def start_event() -> Budget:
            context.target = self._context(caller)
            return Budget(self._max_work)

        if isinstance(executor, FallbackExecutor):
            responses = executor.subscribe(on_subscribed, start_event)
        else:
            responses = self._subscribe_on_fast_path(executor, caller, on_subscribed)
        async with aclosing(responses):
            async for response in responses:
                yield response
                context.target = self._context(caller)

    async def _subscribe_on_fast_path(
        self, executor: "MeteredExecutor", caller: Caller, on_subscribed: Callable[[], None]
    ) -> AsyncGenerator[Json, None]:
        events: Any = create_source_event_stream(executor)
        if isawaitable(events):
            events = await events
        if isinstance(events, ExecutionResult):
            yield execution_response(events.data, events.errors)
            return
        on_subscribed()
        try:
            async for event in events:
                event_executor = executor.build_per_event_executor(event)
                event_executor.context_value = self._context(caller)
                yield await _run_on_own_budget(event_executor, Budget(self._max_work))
        except Exception as error:
            yield {"errors": masked_errors([GraphQLError(str(error), original_error=error)])}
        finally:
            if hasattr(events, "aclose"):
                await events.aclose()

    def _own_budget(self, caller: Caller) -> Budget:
        # The second argument identifies the caller to the scheduler.
        budget = Budget(self._max_work, caller.id)
        budget.started_at -= caller.elapsed
        return budget

    def _context(self, caller: Caller) -> Any:
        context = self._make_context()
        context.caller, context.identity = caller, caller.identity
        return context

    def _prepare(
        self, query: str, variables: Json, context: object
    ) -> "tuple[_ParsedQuery, MeteredExecutor | FallbackExecutor] | Json":
        """Returns the parsed query with an executor for it, or an error response that rejects it."""
        parsed = self._documents.get(query) or self._parse(query)
        if isinstance(parsed, dict):
            return parsed
        if self._fast_path is None or parsed.fields is None:
            return parsed, FallbackExecutor(self._schema, query, variables, context)
        executor = self._fast_path.build(parsed.document, variables, context)
        # A list holds the errors that prevented building the executor, such as invalid variables.
        if isinstance(executor, list):
            return request_error_response(executor, "BAD_USER_INPUT")
        return parsed, executor

    def _parse(self, query: str) -> _ParsedQuery | Json:
        """Parses the query, or returns an error response. If the fast path can run it, it is also validated
        and cached.
        """
        try:
            document = parse(query, no_location=True)
        except GraphQLError as error:
            return request_error_response([error], "GRAPHQL_PARSE_FAILED")
        fast_path = self._fast_path if self._fast_path and self._fast_path.supports(document) else None
        if errors := fast_path.validate(document) if fast_path else incremental_delivery_errors(document):
            return request_error_response(errors, "GRAPHQL_VALIDATION_FAILED")
        if (operation := get_operation_ast(document)) is None:
            message = "A document sent to a subgraph must contain exactly one operation."
            return request_error_response([GraphQLError(message)], "BAD_USER_INPUT")
        fields = selected_fields(fast_path.graphql_schema, document) if fast_path else None
        parsed = _ParsedQuery(document, len(query), operation.operation is OperationType.MUTATION, fields)
        if fast_path and len(query) <= _CACHED_CHARACTERS:
            self._documents[query] = parsed
        return parsed


class _ContextProxy:
    """Forwards to a context that is replaced after each event of a subscription.

    A subscription's generator holds one `info` for its whole life, and would otherwise keep stale loaders.
    """

    def __init__(self, context: object) -> None:
        self.target = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)


def _load_fast_path(schema: Schema) -> "FastPath | None":
    try:
        # The import is here because it fails if a private name of Strawberry or graphql-core has moved.
        from subgraphs.hosting.fast_path import FastPath

        return FastPath(schema)
    except Exception as error:
        logger.warning("A subgraph falls back to Strawberry's slower `schema.execute`: %r", error)
        return None


def _copy_representations(variables: Json) -> Json:
    """Copies the objects in list variables, because Strawberry's `_entities` resolver modifies them.

    That resolver removes `__typename` from each representation, and adds `info`.
    """
    return {
        name: [dict(item) if type(item) is dict else item for item in value] if type(value) is list else value
        for name, value in variables.items()
    }


async def _run_on_own_budget(
    executor: "MeteredExecutor | FallbackExecutor", budget: Budget, already_spent: int = 0
) -> Json:
    with budget:
        try:
            budget.spend(already_spent)
            response = await executor.run(budget)
        except (WorkLimitError, BusyError) as error:
            response = budget_error_response(error)
    return with_reported_work(response, budget)
