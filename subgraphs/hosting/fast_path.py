"""Decides which schemas and operations the fast executor (`executor.py`) can run, and prepares them for it.

The fast executor bypasses `schema.execute` and uses private parts of Strawberry and graphql-core. With
another version of either, importing this module or creating a `FastPath` may raise any exception. The caller
then uses `fallback.py`, as it does for an operation that `FastPath.supports` rejects.
"""

from collections.abc import Callable
from inspect import iscoroutine, signature
from typing import Any, cast

import strawberry
from graphql import (
    DirectiveNode,
    DocumentNode,
    FieldNode,
    GraphQLError,
    GraphQLObjectType,
    GraphQLSchema,
    Visitor,
    create_source_event_stream,
    parse,
    specified_rules,
    visit,
)
from strawberry.execution import optimized_is_awaitable
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext, validate_document
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.types.field import StrawberryField

from core.http.graphql import Json
from core.work import Budget
from subgraphs.hosting.executor import MeteredExecutor
from subgraphs.hosting.rows import Attributes, Columns, attributes_of

# The fast path calls none of these methods of a schema, so it would skip a subclass's version of them.
_BYPASSED_METHODS = ("execute", "subscribe", "stream", "get_extensions", "process_errors")
# The limit on a request's CPU depends on graphql-core calling each of these methods of the executor.
_METERING_METHODS = ("execute_fields", "execute_field", "handle_field_error", "complete_iterable_value")


class UnsupportedError(Exception):
    """The fast executor would not behave like `schema.execute`. The message gives the reason."""


class FastPath:
    def __init__(self, schema: strawberry.Schema) -> None:
        _check_features(schema)
        _check_libraries()
        self.graphql_schema = schema._schema
        if not isinstance(self.graphql_schema, GraphQLSchema):
            raise UnsupportedError("`Schema._schema` is not a GraphQLSchema")
        self._attributes = attributes_of(self.graphql_schema)
        self._customized_fields = _customized_fields(self.graphql_schema)

    def supports(self, document: DocumentNode) -> bool:
        """Returns False if the document uses a customized field, or a directive except @skip and @include."""
        fields, directives = set(), set()

        class Collector(Visitor):
            def enter_field(self, node: FieldNode, *_: object) -> None:
                fields.add(node.name.value)

            def enter_directive(self, node: DirectiveNode, *_: object) -> None:
                directives.add(node.name.value)

        visit(document, Collector())
        return directives <= {"skip", "include"} and self._customized_fields.isdisjoint(fields)

    def validate(self, document: DocumentNode) -> list[GraphQLError]:
        return validate_document(self.graphql_schema, document, tuple(specified_rules))

    def build(
        self, document: DocumentNode, variables: Json, context: object
    ) -> MeteredExecutor | list[GraphQLError]:
        """Returns an executor for a valid document, or the errors in its variables."""
        return _build(MeteredExecutor, self.graphql_schema, self._attributes, document, variables, context)


def _build(
    executor_class: type[MeteredExecutor],
    schema: GraphQLSchema,
    attributes: Attributes,
    document: DocumentNode,
    variables: Json,
    context: object,
) -> MeteredExecutor | list[GraphQLError]:
    is_awaitable: Any = optimized_is_awaitable
    executor = executor_class.build(
        schema, document, None, context, variables, is_awaitable=is_awaitable, attributes=attributes
    )
    return cast("MeteredExecutor | list[GraphQLError]", executor)


def _check_features(schema: strawberry.Schema) -> None:
    """Raises if the schema uses a feature that affects every operation and that the fast executor lacks."""
    config = schema.config
    features = {
        "schema extensions": bool(schema.extensions),
        "a custom executor": schema.execution_context_class is not StrawberryGraphQLCoreExecutionContext,
        "a custom default resolver": config.default_resolver is not getattr,
        "`disable_field_suggestions`": config.disable_field_suggestions,
        "incremental execution": config.enable_experimental_incremental_execution,
    }
    for name in _BYPASSED_METHODS:
        features[f"its own `{name}`"] = getattr(type(schema), name) is not getattr(strawberry.Schema, name)
    if used := [feature for feature, is_used in features.items() if is_used]:
        raise UnsupportedError(f"the schema uses {' and '.join(used)}")


def _customized_fields(schema: GraphQLSchema) -> frozenset[str]:
    """Returns the names of the fields that have extensions (such as permissions) or their own `get_result`.

    Strawberry flags such a field as a plain attribute if it has no resolver. The fast executor reads plain
    attributes directly, so it would skip the field's extensions and `get_result`. The names are not qualified
    by their type, because a query can also select the field through an interface.
    """
    return frozenset(
        name
        for type_ in schema.type_map.values()
        if isinstance(type_, GraphQLObjectType)
        for name, field in type_.fields.items()
        if (definition := field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF))
        and (definition.extensions or type(definition).get_result is not StrawberryField.get_result)
    )


@strawberry.type(name="ProbeItem")
class _ProbeItem:
    """A type of the small test schema on which `_check_libraries` runs its query, the probe."""

    plain_value: float

    @strawberry.field
    def computed(self, factor: int) -> float:
        return self.plain_value * factor


@strawberry.type(name="Query")
class _ProbeQuery:
    @strawberry.field
    def probe(self) -> list[_ProbeItem | None]:
        return [_ProbeItem(plain_value=1), _ProbeItem(plain_value=2), cast(_ProbeItem, KeyError())]

    @strawberry.field
    def single(self) -> _ProbeItem:
        return _ProbeItem(plain_value=3)


class _ProbeExecutor(MeteredExecutor):
    def _plan_chunks(self, *args: Any) -> tuple[int, Columns]:
        """Executes lists in chunks of two items, so that the probe's failing item is in a second chunk."""
        return 2, super()._plan_chunks(*args)[1]


_PROBE = "query($factor: Int!) { probe { value: plainValue } single { computed(factor: $factor) } }"
_PROBE_DATA = {"probe": [{"value": 1.0}, {"value": 2.0}, None], "single": {"computed": 6.0}}


def _check_libraries() -> None:
    """Runs a small query that touches every private part that we use, and raises if one has changed."""
    schema, document = strawberry.Schema(_ProbeQuery)._schema, parse(_PROBE)
    attributes = attributes_of(schema)
    if list(attributes) != [("ProbeItem", "plainValue")]:
        raise UnsupportedError("Strawberry does not flag attribute resolvers with `_is_default`")
    if validate_document(schema, document, tuple(specified_rules)) != []:
        raise UnsupportedError("`validate_document` does not return a list of errors")
    if list(signature(create_source_event_stream).parameters) != ["executor"]:
        raise UnsupportedError("`create_source_event_stream` does not take an executor")
    executor: Any = _build(_ProbeExecutor, schema, attributes, document, {"factor": 2}, None)
    if not isinstance(executor._relevant_sub_fields, dict):
        raise UnsupportedError("the executor's `_relevant_sub_fields` is not a dict")
    executor = executor.build_per_event_executor(None)
    executor.budget = Budget()
    called: set[str] = set()
    for name in _METERING_METHODS:
        setattr(executor, name, _recording(getattr(executor, name), called))
    result = _run_without_event_loop(executor.execute_operation())
    if skipped := set(_METERING_METHODS) - called:
        raise UnsupportedError(f"graphql-core does not call {', '.join(sorted(skipped))}")
    if result.data != _PROBE_DATA or [error.path for error in result.errors] != [["probe", 2]]:
        raise UnsupportedError("the executor gave a wrong result for a test query")


def _recording(method: Callable[..., Any], called: set[str]) -> Callable[..., Any]:
    def record(*args: Any, **kwargs: Any) -> Any:
        called.add(method.__name__)
        return method(*args, **kwargs)

    return record


def _run_without_event_loop(result: Any) -> Any:
    """Returns the value of a coroutine that never suspends."""
    if not iscoroutine(result):
        return result
    try:
        result.send(None)
    except StopIteration as stop:
        return stop.value
    result.close()
    raise UnsupportedError("the executor suspended during a synchronous test query")
