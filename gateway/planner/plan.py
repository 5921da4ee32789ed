"""The query plan that the planner produces and the executor runs, and its printed form.

A plan is a dependency graph of fetch nodes. The executor merges their results into one result tree, in which
each field is stored under its `key`, and then shapes the client's response from that tree.
"""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property

from graphql import GraphQLOutputType, OperationType

from gateway.limits import limit_exceeded
from gateway.supergraph.authorization import Requirement, Requirements

TYPENAME = "__typename"
JsonTypes = frozenset[type]
SCALAR_JSON_TYPES: Mapping[str, JsonTypes] = {
    "String": frozenset({str}),
    "ID": frozenset({str, int}),
    "Int": frozenset({int}),
    "Float": frozenset({float, int}),
    "Boolean": frozenset({bool}),
}
"""The Python types that a JSON value of each built-in scalar can have."""
PLACEHOLDER_ALIAS = "_"
"""The alias of a `__typename` that is selected only because a selection set cannot be empty."""


@dataclass(frozen=True, slots=True, eq=False)
class Field:
    """One field of a normalized selection set."""

    name: str
    alias: str
    """The field's response name in the client's response."""
    key: str
    """The field's response name in subgraph fetches and in the result tree."""
    type: GraphQLOutputType
    arguments: Mapping[str, str]
    """The GraphQL text of each argument's value, by argument name."""
    variables: frozenset[str]
    """The names of the variables that the arguments use."""
    selection: "SelectionSet | None"
    origins: frozenset[int]
    """The `id()` of each AST node that selects this field."""
    json_types: JsonTypes
    """The Python types that a non-null value can have. Empty for a custom scalar, which can have any."""
    unmet: Requirements = frozenset()
    """The authorization requirements that the caller fails. If there are any, the field is not fetched."""


@dataclass(frozen=True, slots=True, eq=False)
class SelectionSet:
    """A normalized selection set, with fragments inlined and `@skip` and `@include` applied.

    Parts of a query that come from the same AST nodes share one instance.
    """

    type: str
    fields: Mapping[str, tuple[Field, ...]]
    """The fields by object type. An interface that any subgraph declares with `@interfaceObject` has an entry
    too.
    """
    abstract: bool = False
    """Whether `type` is an interface or a union."""


@dataclass(frozen=True)
class Representation:
    """The template of an entity representation: the type name, key fields and `@requires` fields to send."""

    typename: str
    key: tuple[Field, ...]
    """The entity's `@key` fields. This is unrelated to `Field.key`, which is a response name."""
    requires: tuple[Field, ...]

    @cached_property
    def scalars(self) -> tuple[tuple[str, str, JsonTypes], ...]:
        """Each field's `name`, `key` (its response name) and `json_types`, for the executor's fast path.

        The usual case is that all the fields are distinct scalars other than `__typename`. Otherwise this is
        empty.
        """
        fields = self.key + self.requires
        names = {member.name for member in fields if not member.selection and member.key != TYPENAME}
        if len(names) != len(fields):
            return ()
        return tuple((scalar.name, scalar.key, scalar.json_types) for scalar in fields)


Path = tuple[tuple[str, Set[str]], ...]
"""A path of field keys from the root, without list indexes.

Each key comes with the types that its parent object must have. An empty set allows any type.
"""


@dataclass(frozen=True, slots=True)
class MergeTarget:
    """The objects in the result tree that a fetch's result is merged into."""

    path: Path
    representations: Mapping[str | None, Representation]
    """The representation to send for each object type, or under None for any type. Empty for a root fetch."""
    keys: Mapping[str | None, frozenset[str]]
    """The `Field.key` of each field that the result adds, by object type or under None for any type."""


@dataclass(frozen=True, slots=True)
class EntityBatch:
    """One `_entities` field of a fetch."""

    alias: str
    variable: str
    """The name of the variable that holds the representations."""
    targets: tuple[MergeTarget, ...]


@dataclass(slots=True, eq=False)
class FetchNode:
    """One request to a subgraph. A root fetch has `root`, and an entity fetch has `batches`."""

    subgraph: str
    type: OperationType
    query: str
    variables: tuple[str, ...]
    root: MergeTarget | None
    batches: tuple[EntityBatch, ...]
    depends_on: tuple["FetchNode", ...]
    dependents: list["FetchNode"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class QueryPlan:
    selection: SelectionSet
    stages: tuple[tuple[FetchNode, ...], ...]
    """Groups of fetch nodes. The groups run in sequence, and a mutation has one for each root field."""
    field_visits: int
    """How many visits to fields the planning took."""
    requirements: tuple[Requirement, ...]
    """The authorization requirements of the fields that the client selected."""

    def __str__(self) -> str:
        return "\nthen\n".join("\n".join(_format_stage(stage)) for stage in self.stages if stage)


class PlanningBudget:
    """Limits the effort spent on planning one operation, which is counted in visits to fields."""

    def __init__(self, limit: int) -> None:
        self.spent = 0
        self._limit = limit

    def spend(self) -> None:
        self.spent += 1
        if self.spent > self._limit:
            raise limit_exceeded(
                "planning_work", f"The operation takes more than {self._limit:,} steps to plan"
            )


def _format_stage(stage: tuple[FetchNode, ...]) -> Iterator[str]:
    for number, fetch in enumerate(stage, 1):
        depends_on = ", ".join(str(stage.index(dependency) + 1) for dependency in fetch.depends_on)
        yield f"{number}. {fetch.subgraph}" + (f", after {depends_on}" if depends_on else "")
        if fetch.root and fetch.root.path:
            yield f"   at {_path_text(fetch.root.path)}"
        for batch in fetch.batches:
            for target in batch.targets:
                for template in target.representations.values():
                    fields = _field_set_text(template.key + template.requires)
                    yield f"   ${batch.variable} from {_path_text(target.path)}: {template.typename} {fields}"
        yield f"   {fetch.query}"


def _path_text(path: Path) -> str:
    return ".".join(f"({'|'.join(sorted(types))}){key}" if types else key for key, types in path)


def _field_set_text(fields: tuple[Field, ...]) -> str:
    parts = []
    for member in fields:
        parts.append(member.name if member.key == member.name else f"{member.name}={member.key}")
        if member.selection:
            for type_name, inner in member.selection.fields.items():
                if inner:
                    parts.append(
                        (f"on {type_name} " if member.selection.abstract else "") + _field_set_text(inner)
                    )
    return f"{{ {' '.join(parts)} }}"
