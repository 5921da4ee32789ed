"""Pass 4: joins the entity steps that reach one subgraph at one depth into one request, and writes it."""

from collections.abc import Hashable, Sequence

from graphql import OperationDefinitionNode, OperationType, print_ast

from gateway.planner.build_steps import Step
from gateway.planner.plan import TYPENAME, Batch, Fetch, Target
from gateway.planner.print_selections import Printer
from gateway.supergraph import Supergraph


def write_fetches(
    steps: Sequence[Step], operation: OperationDefinitionNode, supergraph: Supergraph
) -> tuple[Fetch, ...]:
    """Returns the fetch nodes in dependency order. Entity steps with the same subgraph and
    depth share one.
    """
    groups: dict[Hashable, list[Step]] = {}
    for step in sorted(steps, key=lambda step: step.depth):
        groups.setdefault((step.subgraph, step.depth) if step.representations else step, []).append(step)
    fetches: list[Fetch] = []
    fetch_of: dict[Step, Fetch] = {}
    for group in groups.values():
        needed = {fetch_of[dependency] for step in group for dependency in step.after}
        implied = {dependency for fetch in needed for dependency in fetch.after}
        after = tuple(sorted(needed - implied, key=fetches.index))
        fetch = _build_fetch_node(group, after, operation, Printer(supergraph, group[0].subgraph))
        for dependency in after:
            dependency.dependents.append(fetch)
        fetches.append(fetch)
        fetch_of |= dict.fromkeys(group, fetch)
    return tuple(fetches)


def _build_fetch_node(
    steps: Sequence[Step], after: tuple[Fetch, ...], operation: OperationDefinitionNode, printer: Printer
) -> Fetch:
    first = steps[0]
    definitions = {
        definition.variable.name.value: definition for definition in operation.variable_definitions or ()
    }
    root = None
    batches: list[Batch] = []
    if first.representations:
        targets: dict[str, list[Target]] = {}
        for step in steps:
            targets.setdefault(printer.print(step.node), []).append(_merge_target(step))
        variable_prefix = "r"
        while any(name.rstrip("0123456789") == variable_prefix for name in definitions):
            variable_prefix += "_"
        fields = []
        for number, (selection, batch_targets) in enumerate(targets.items(), 1):
            batch = Batch(
                "_entities" if number == 1 else f"_entities{number}",
                f"{variable_prefix}{number}",
                tuple(batch_targets),
            )
            alias = "" if number == 1 else f"{batch.alias}: "
            fields.append(f"{alias}_entities(representations: ${batch.variable}) {selection}")
            batches.append(batch)
        body = f"{{ {' '.join(fields)} }}"
    else:
        root, body = _merge_target(first), printer.print(first.node)

    variables = tuple(name for name in definitions if name in printer.variables)
    declared = [f"${batch.variable}: [_Any!]!" for batch in batches]
    for name in variables:
        default = definitions[name].default_value
        declared.append(
            f"${name}: {print_ast(definitions[name].type)}" + (f" = {print_ast(default)}" if default else "")
        )
    type_ = OperationType.QUERY if first.path else operation.operation
    head = f"{type_.value}({', '.join(declared)})" if declared else type_.value
    query = f"{head} {body}{printer.fragments()}"
    return Fetch(first.subgraph, type_, query, variables, root, tuple(batches), after)


def _merge_target(step: Step) -> Target:
    fields = step.node.fields
    keys: dict[str | None, frozenset[str]] = {
        type_condition: frozenset(fields.get(representation.typename, ()))
        for type_condition, representation in step.representations.items()
        if type_condition
    }
    if not keys:
        all_keys = frozenset(key for type_fields in fields.values() for key in type_fields)
        keys[None] = all_keys | {TYPENAME} if step.node.typename else all_keys
    return Target(step.path, step.representations, keys)
