"""The fetch that subscribes, rewritten so that it can resume where its field follows the convention.

The convention: the field takes `after: String`, and its type has a `cursor: String`.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from graphql import (
    FieldNode,
    GraphQLObjectType,
    GraphQLString,
    VariableNode,
    Visitor,
    get_named_type,
    get_nullable_type,
    parse,
    print_ast,
    value_from_ast_untyped,
    visit,
)

from gateway.execution.run import variables_of
from gateway.planner.plan import Fetch
from gateway.subgraph import Json
from gateway.supergraph import Supergraph

_AFTER, _CURSOR = "_resumeAfter", "_resumeCursor"
_ADDITIONS = f"subscription (${_AFTER}: String!) {{ _(after: ${_AFTER}) {{ {_CURSOR}: cursor }} }}"


@dataclass(frozen=True, slots=True)
class RootFetch:
    """The fetch node that subscribes to the subgraph, rewritten so that it can be resumed.

    A subscription is resumable if its root field takes `after: String` and returns a type with `cursor:
    String`. The gateway then also selects the cursor, under an alias of its own.
    """

    fetch: Fetch
    field: FieldNode
    query: str
    resuming_query: str | None
    """The query with an `after` argument, or None if the subscription is not resumable."""

    @classmethod
    def of(cls, fetch: Fetch, supergraph: Supergraph) -> Self:
        operation = _parse_operation(fetch.query)
        [field] = operation.selection_set.selections
        if not _is_resumable(supergraph, field.name.value):
            return cls(fetch, field, fetch.query, None)
        additions = _parse_operation(_ADDITIONS)
        [added] = additions.selection_set.selections
        inner = (*field.selection_set.selections, *added.selection_set.selections)
        with_cursor = replace(field, selection_set=replace(field.selection_set, selections=inner))
        other_arguments = [argument for argument in field.arguments or () if argument.name.value != "after"]
        resuming = replace(with_cursor, arguments=(*other_arguments, *added.arguments))
        declared = [*(operation.variable_definitions or ()), *additions.variable_definitions]
        return cls(
            fetch, field, _print_subscription(with_cursor, declared), _print_subscription(resuming, declared)
        )

    @property
    def name(self) -> str:
        return self.field.name.value

    def arguments(self, values: Json) -> Json:
        return {
            argument.name.value: value_from_ast_untyped(argument.value, values)
            for argument in self.field.arguments or ()
        }

    def request(self, values: Json, after: str | None) -> tuple[str, Json]:
        variables = variables_of(self.fetch, values)
        if after is None or self.resuming_query is None:
            return self.query, variables
        return self.resuming_query, variables | {_AFTER: after}

    def take_cursor(self, event: Json) -> str | None:
        """Removes the cursor that the gateway selected from an event, and returns it."""
        data = event.get("data")
        value = data.get((self.field.alias or self.field.name).value) if isinstance(data, dict) else None
        cursor = value.pop(_CURSOR, None) if isinstance(value, dict) else None
        return cursor if isinstance(cursor, str) else None


def _parse_operation(query: str) -> Any:
    return parse(query, no_location=True).definitions[0]


def _is_resumable(supergraph: Supergraph, name: str) -> bool:
    root = supergraph.api_schema.subscription_type
    assert root is not None
    after, event = root.fields[name].args.get("after"), get_nullable_type(root.fields[name].type)
    return (
        after is not None
        and get_nullable_type(after.type) is GraphQLString
        and isinstance(event, GraphQLObjectType)
        and "cursor" in event.fields
        and get_named_type(event.fields["cursor"].type) is GraphQLString
        and not supergraph.requirements.get((event.name, "cursor"))
    )


def _print_subscription(field: FieldNode, declared: list[Any]) -> str:
    """Prints the subscription. It declares only the variables that are used, as subgraphs
    reject unused ones.
    """
    finder = _VariableFinder()
    visit(field, finder)
    used = ", ".join(
        print_ast(definition) for definition in declared if definition.variable.name.value in finder.names
    )
    return f"subscription {f'({used}) ' if used else ''}{{ {print_ast(field)} }}"


class _VariableFinder(Visitor):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def enter_variable(self, node: VariableNode, *_: Any) -> None:
        self.names.add(node.name.value)
