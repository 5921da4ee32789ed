"""Planner pass 4: groups steps into fetch nodes, and prints each one's GraphQL operation.

A step requests fields from one subgraph for the objects at one response path. An entity step is one that has
`representations`. Entity steps that go to the same subgraph at the same depth of the plan are sent in one
request.

A selection set's `fields` are (field, inner selection set) pairs, by parent type and then by key. A field's
key is its response name in the subgraph's result.
"""

from collections.abc import Hashable, Sequence

from graphql import GraphQLInterfaceType, OperationDefinitionNode, OperationType, print_ast

from gateway.planner.plan import PLACEHOLDER_ALIAS, TYPENAME, EntityBatch, FetchNode, Field, MergeTarget
from gateway.planner.steps import Step, SubgraphSelection
from gateway.supergraph import Supergraph

_MAX_REPEATED_TEXT_LENGTH = 200
"""A repeated selection set of more characters than this is printed as a fragment.

The query text therefore grows no faster than the plan.
"""


def build_fetch_nodes(
    steps: Sequence[Step], operation: OperationDefinitionNode, supergraph: Supergraph
) -> tuple[FetchNode, ...]:
    """Returns the fetch nodes in dependency order."""
    groups: dict[Hashable, list[Step]] = {}
    for step in sorted(steps, key=lambda step: step.depth):
        groups.setdefault((step.subgraph, step.depth) if step.representations else step, []).append(step)
    fetches: list[FetchNode] = []
    fetch_by_step: dict[Step, FetchNode] = {}
    for group in groups.values():
        needed = {fetch_by_step[dependency] for step in group for dependency in step.depends_on}
        implied = {dependency for fetch in needed for dependency in fetch.depends_on}
        depends_on = tuple(sorted(needed - implied, key=fetches.index))
        fetch = _build_fetch_node(
            group, depends_on, operation, SelectionPrinter(supergraph, group[0].subgraph)
        )
        for dependency in depends_on:
            dependency.dependents.append(fetch)
        fetches.append(fetch)
        fetch_by_step |= dict.fromkeys(group, fetch)
    return tuple(fetches)


class SelectionPrinter:
    """Prints the selection sets of one fetch as GraphQL text, and records the variables that they use."""

    def __init__(self, supergraph: Supergraph, subgraph: str) -> None:
        self.variables: set[str] = set()
        self._supergraph = supergraph
        self._subgraph = subgraph
        self._printed: dict[SubgraphSelection, str] = {}
        self._fragments: dict[tuple[str, str], str] = {}

    def fragments(self) -> str:
        return "".join(
            f" fragment {name} on {type_condition} {text}"
            for (type_condition, text), name in self._fragments.items()
        )

    def print(self, selection_set: SubgraphSelection) -> str:
        if selection_set not in self._printed:
            self._printed[selection_set] = self._selection_set(selection_set)
        elif len(text := self._printed[selection_set]) > _MAX_REPEATED_TEXT_LENGTH:
            name = self._fragments.setdefault((selection_set.type, text), f"F{len(self._fragments) + 1}")
            self._printed[selection_set] = f"{{ ...{name} }}"
        return self._printed[selection_set]

    def _selection_set(self, selection_set: SubgraphSelection) -> str:
        by_type = dict(selection_set.fields)
        common = {**by_type.pop(selection_set.type, {}), **self._interface_fields(selection_set)}
        parts = [TYPENAME] if selection_set.typename else []
        parts += [self._field(*entry) for entry in common.values()]
        for type_name, fields in by_type.items():
            if type_fields := [self._field(*entry) for key, entry in fields.items() if key not in common]:
                parts.append(f"... on {type_name} {{ {' '.join(type_fields)} }}")
        # A selection set cannot be empty, so an aliased `__typename` fills an empty one.
        return f"{{ {' '.join(parts) or f'{PLACEHOLDER_ALIAS}: {TYPENAME}'} }}"

    def _interface_fields(
        self, selection_set: SubgraphSelection
    ) -> dict[str, tuple[Field, SubgraphSelection | None]]:
        """Returns the fields that can be selected once on the interface instead of on each implementation.

        Every implementation must select them identically, and the interface must have them in this subgraph.
        """
        interface = self._supergraph.schema.get_type(selection_set.type)
        members = self._supergraph.joins.possible_types.get((self._subgraph, selection_set.type))
        if not members or not isinstance(interface, GraphQLInterfaceType):
            return {}
        selected = [selection_set.fields.get(member, {}) for member in members]
        return {
            key: (field, inner)
            for key, (field, inner) in selected[0].items()
            if all(key in fields and fields[key][1] is inner for fields in selected)
            and (declared := self._type_in_subgraph(selection_set.type, field))
            and declared == self._type_in_subgraph(members[0], field)
            and field.arguments.keys() <= interface.fields[field.name].args.keys()
        }

    def _type_in_subgraph(self, type_name: str, field: Field) -> str | None:
        """Returns the field's type as this subgraph declares it, or None if the subgraph lacks the field."""
        definitions = self._supergraph.joins.sources.get((type_name, field.name), ())
        return next(
            (definition.type for definition in definitions if definition.subgraph == self._subgraph), None
        )

    def _field(self, field: Field, inner: SubgraphSelection | None) -> str:
        text = field.name if field.key == field.name else f"{field.key}: {field.name}"
        if field.arguments:
            self.variables |= field.variables
            text += f"({', '.join(f'{name}: {value}' for name, value in field.arguments.items())})"
        return f"{text} {self.print(inner)}" if inner else text


def _build_fetch_node(
    steps: Sequence[Step],
    depends_on: tuple[FetchNode, ...],
    operation: OperationDefinitionNode,
    printer: SelectionPrinter,
) -> FetchNode:
    first = steps[0]
    definitions = {
        definition.variable.name.value: definition for definition in operation.variable_definitions or ()
    }
    root = None
    batches: list[EntityBatch] = []
    if first.representations:
        targets: dict[str, list[MergeTarget]] = {}
        for step in steps:
            targets.setdefault(printer.print(step.selection_set), []).append(_merge_target(step))
        # The representations go in variables `$r1`, `$r2` and so on, which must not clash with the client's.
        variable_prefix = "r"
        while any(name.rstrip("0123456789") == variable_prefix for name in definitions):
            variable_prefix += "_"
        fields = []
        for number, (selection, batch_targets) in enumerate(targets.items(), 1):
            batch = EntityBatch(
                "_entities" if number == 1 else f"_entities{number}",
                f"{variable_prefix}{number}",
                tuple(batch_targets),
            )
            alias = "" if number == 1 else f"{batch.alias}: "
            fields.append(f"{alias}_entities(representations: ${batch.variable}) {selection}")
            batches.append(batch)
        body = f"{{ {' '.join(fields)} }}"
    else:
        root, body = _merge_target(first), printer.print(first.selection_set)

    variables = tuple(name for name in definitions if name in printer.variables)
    declared = [f"${batch.variable}: [_Any!]!" for batch in batches]
    for name in variables:
        default = definitions[name].default_value
        declared.append(
            f"${name}: {print_ast(definitions[name].type)}" + (f" = {print_ast(default)}" if default else "")
        )
    # Only a fetch at the root, which has an empty path, can be a mutation or a subscription.
    type_ = OperationType.QUERY if first.path else operation.operation
    head = f"{type_.value}({', '.join(declared)})" if declared else type_.value
    query = f"{head} {body}{printer.fragments()}"
    return FetchNode(first.subgraph, type_, query, variables, root, tuple(batches), depends_on)


def _merge_target(step: Step) -> MergeTarget:
    """Describes where the step's result is merged, and which field keys it adds to each type of object.

    The keys under None apply to objects of any type.
    """
    fields = step.selection_set.fields
    keys: dict[str | None, frozenset[str]] = {
        type_condition: frozenset(fields.get(representation.typename, ()))
        for type_condition, representation in step.representations.items()
        if type_condition
    }
    if not keys:
        all_keys = frozenset(key for type_fields in fields.values() for key in type_fields)
        keys[None] = all_keys | {TYPENAME} if step.selection_set.typename else all_keys
    return MergeTarget(step.path, step.representations, keys)
