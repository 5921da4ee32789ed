"""A planned subscription, and the rules for whether it can be resumed or shared between callers."""

from collections.abc import Awaitable, Callable, Mapping, Set
from dataclasses import dataclass, field, replace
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

from gateway.execution.executor import fetch_variables
from gateway.operation import Operation
from gateway.planner.plan import FetchNode, QueryPlan
from gateway.subgraphs.protocol import Caller, Json, Subgraph
from gateway.supergraph import Supergraph

_AFTER_VARIABLE = "_resumeAfter"
_CURSOR_ALIAS = "_resumeCursor"
_RESUME_TEMPLATE = (
    f"subscription (${_AFTER_VARIABLE}: String!) "
    f"{{ _(after: ${_AFTER_VARIABLE}) {{ {_CURSOR_ALIAS}: cursor }} }}"
)
"""A template that holds the variable, argument and field that are added to a resumable subscription."""


@dataclass(frozen=True, slots=True)
class RootFetch:
    """The fetch node that subscribes to the subgraph, rewritten so that it can be resumed.

    A subscription is resumable if its root field takes an `after` string and returns a type with a `cursor`
    string. The gateway then also selects the cursor, under an alias of its own.
    """

    fetch: FetchNode
    field: FieldNode
    query: str
    resuming_query: str | None
    """The query with an `after` argument, or None if the subscription is not resumable."""

    @classmethod
    def from_fetch(cls, fetch: FetchNode, supergraph: Supergraph) -> Self:
        operation = _parse_operation(fetch.query)
        [field] = operation.selection_set.selections
        if not _is_resumable(supergraph, field.name.value):
            return cls(fetch, field, fetch.query, None)
        template = _parse_operation(_RESUME_TEMPLATE)
        [template_field] = template.selection_set.selections
        inner = (*field.selection_set.selections, *template_field.selection_set.selections)
        with_cursor = replace(field, selection_set=replace(field.selection_set, selections=inner))
        other_arguments = [argument for argument in field.arguments or () if argument.name.value != "after"]
        resuming = replace(with_cursor, arguments=(*other_arguments, *template_field.arguments))
        declared = [*(operation.variable_definitions or ()), *template.variable_definitions]
        return cls(
            fetch, field, _print_subscription(with_cursor, declared), _print_subscription(resuming, declared)
        )

    @property
    def name(self) -> str:
        return self.field.name.value

    def arguments(self, values: Json) -> Json:
        """Returns the root field's arguments, given the client's variable `values`."""
        return {
            argument.name.value: value_from_ast_untyped(argument.value, values)
            for argument in self.field.arguments or ()
        }

    def request(self, values: Json, after: str | None) -> tuple[str, Json]:
        """Returns the query and variables for the subgraph. With the cursor `after`, the query
        resumes there.
        """
        variables = fetch_variables(self.fetch, values)
        if after is None or self.resuming_query is None:
            return self.query, variables
        return self.resuming_query, variables | {_AFTER_VARIABLE: after}

    def pop_cursor(self, event: Json) -> str | None:
        """Removes the cursor that the gateway selected from an event, and returns it."""
        data = event.get("data")
        value = data.get((self.field.alias or self.field.name).value) if isinstance(data, dict) else None
        cursor = value.pop(_CURSOR_ALIAS, None) if isinstance(value, dict) else None
        return cursor if isinstance(cursor, str) else None


@dataclass(frozen=True, slots=True)
class PlannedSubscription:
    operation: Operation
    values: Json
    """The coerced variable values."""
    plan: QueryPlan
    root: RootFetch | None
    """None if the caller is not authorized for the root field."""
    subgraphs: Mapping[str, Subgraph]
    resolve_event: Callable[[Json | None, Caller], Awaitable[Json]]
    """Fetches an event's entity fields from other subgraphs, and shapes the client's response."""


@dataclass(frozen=True, slots=True)
class FieldTraits:
    """Properties of a subscription root field that a supergraph cannot express."""

    latest_only: bool = False
    """Whether the stream starts with the current state, and each event supersedes the previous one."""
    is_public: Callable[[Json], bool] = lambda _: False
    """Given the field's arguments, returns whether every caller receives the same events."""
    current_cursor_query: str | None = None
    """A query to the field's subgraph, whose only value is the cursor of the current position."""


@dataclass(frozen=True, slots=True)
class SubscriptionCatalog:
    """What the application tells the gateway about its subscription fields and subgraphs."""

    fields: Mapping[str, FieldTraits] = field(default_factory=dict)
    public_subgraphs: Set[str] = frozenset()
    """The subgraphs whose unprotected fields have the same value for every caller."""

    def field_traits(self, subscription: PlannedSubscription) -> FieldTraits:
        return self.fields.get(subscription.root.name if subscription.root else "", FieldTraits())

    def upstream_caller(self, subscription: PlannedSubscription, caller: Caller) -> Caller:
        """Returns the caller that the subgraph sees.

        A public subscription runs without an identity, so that different callers can share it.
        """
        # `requirements` are the authorization rules of the selected fields. A subscription's plan has one
        # stage, which holds all of its fetches.
        is_public = (
            subscription.root is not None
            and not subscription.plan.requirements
            and all(fetch.subgraph in self.public_subgraphs for fetch in subscription.plan.stages[0])
            and self.field_traits(subscription).is_public(subscription.root.arguments(subscription.values))
        )
        return Caller(caller.headers, None, caller.address) if is_public else caller


def _parse_operation(query: str) -> Any:
    return parse(query, no_location=True).definitions[0]


def _is_resumable(supergraph: Supergraph, name: str) -> bool:
    """Whether the root field takes `after`, and returns a `cursor` that needs no authorization."""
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
    """Prints the subscription with only the variables that it uses, as subgraphs reject unused ones."""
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
