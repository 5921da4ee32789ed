"""Static limits on a GraphQL document, checked before it runs.

They cover the document's size with fragments inlined, the effort of validating it, and the size of its
introspection results.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from graphql import (
    ArgumentNode,
    ASTValidationRule,
    DirectiveNode,
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    InlineFragmentNode,
    ListValueNode,
    MaxIntrospectionDepthRule,
    Node,
    ObjectFieldNode,
    ObjectValueNode,
    OperationDefinitionNode,
    OverlappingFieldsCanBeMergedRule,
    SelectionSetNode,
    ValidationContext,
    ValueNode,
    specified_rules,
)

from gateway.errors import ErrorCode, RequestError
from gateway.limits import Limits, limit_exceeded
from gateway.planner.plan import Field, SelectionSet

_CHARACTERS_PER_FIELD = 100
"""A long name or literal counts as one more field for each this many characters."""
_MAX_NESTING = 150
"""The limit on the nesting of fields and fragments together, which later passes traverse recursively."""

_COMPARISONS_PER_STEP = 2
"""`limits.planning_work` is a number of query planning steps. Comparing two overlapping fields is faster than
such a step, so twice as many comparisons are allowed.
"""

_MAX_INTROSPECTION_VALUES = 20_000
"""About twice the estimate for the standard introspection query."""
# How many times the estimate counts the subfields of each introspection field. For a list, this is its length
# in a typical schema and not in the actual one, so that the standard introspection query passes on any
# schema. For a single type, it is a weight: below 1 for `ofType`, which is often null.
_INTROSPECTION_MULTIPLIERS = {
    **dict.fromkeys(("__type", "queryType", "mutationType", "subscriptionType", "fields", "directives"), 5),
    **dict.fromkeys(("inputFields", "interfaces", "possibleTypes", "enumValues"), 2),
    "types": 50,
    "ofType": 0.6,
}


class _DocumentSize(NamedTuple):
    depth: int = 0
    """The levels of fields."""
    nesting: int = 0
    """The levels of fields and fragments together."""
    aliases: int = 0
    fields: int = 0
    """Includes fragments and argument values, as validation and planning visit them at every spread."""


def check_document(document: DocumentNode, limits: Limits) -> None:
    """Enforces the limits on depth, aliases and fields, as if every fragment were inlined.

    It takes linear time, and runs before validation. Every definition is measured, because validation also
    processes the operations that will not run.
    """
    measurer = _DocumentMeasurer(document, limits)
    fields = 0
    for definition in document.definitions:
        if isinstance(definition, OperationDefinitionNode):
            fields += measurer.selections(definition.selection_set, 1).fields
            measurer.check(_DocumentSize(fields=fields))
        elif isinstance(definition, FragmentDefinitionNode):
            measurer.fragment(definition.name.value, 1)


def depth_limit_error(limits: Limits) -> RequestError:
    return limit_exceeded("depth", f"The operation is nested more than {limits.depth} levels deep")


class _DocumentMeasurer:
    def __init__(self, document: DocumentNode, limits: Limits) -> None:
        self._limits = limits
        self._fragments = {
            definition.name.value: definition
            for definition in document.definitions
            if isinstance(definition, FragmentDefinitionNode)
        }
        self._sizes: dict[str, _DocumentSize] = {}
        self._entered: set[str] = set()

    def fragment(self, name: str, level: int) -> _DocumentSize:
        if name in self._fragments and name not in self._sizes:
            if name in self._entered:
                message = f"Cannot spread fragment '{name}' within itself."
                raise RequestError.with_code(ErrorCode.GRAPHQL_VALIDATION_FAILED, message)
            self._entered.add(name)
            definition = self._fragments[name]
            size = self.selections(definition.selection_set, level)
            self._sizes[name] = size._replace(fields=size.fields + _count_values(definition.directives))
        return self._sizes.get(name, _DocumentSize())

    def selections(self, selection_set: SelectionSetNode, level: int) -> _DocumentSize:
        self.check(_DocumentSize(nesting=level))
        depth = nesting = aliases = fields = 0
        for node in selection_set.selections:
            if isinstance(node, FragmentSpreadNode):
                inner = self.fragment(node.name.value, level + 1)
            else:
                assert isinstance(node, FieldNode | InlineFragmentNode)
                inner = (
                    self.selections(node.selection_set, level + 1) if node.selection_set else _DocumentSize()
                )
            depth = max(depth, inner.depth + isinstance(node, FieldNode))
            nesting = max(nesting, inner.nesting + 1)
            aliases += inner.aliases
            fields += inner.fields + 1 + _count_values(node.directives)
            if isinstance(node, FieldNode):
                aliases += node.alias is not None
                fields += _count_values(node.arguments) + _length_penalty(node.alias)
        return self.check(_DocumentSize(depth, nesting, aliases, fields))

    def check(self, size: _DocumentSize) -> _DocumentSize:
        limits = self._limits
        if size.depth > limits.depth:
            raise depth_limit_error(limits)
        if size.nesting > _MAX_NESTING:
            message = f"Fields and fragments are nested more than {_MAX_NESTING} levels deep. Flatten them."
            raise RequestError.with_code(ErrorCode.LIMIT_EXCEEDED, message)
        if size.aliases > limits.aliases:
            raise limit_exceeded("aliases", f"The operation has more than {limits.aliases:,} aliases")
        if size.fields > limits.fields:
            problem = f"With fragments inlined, the document has over {limits.fields:,} fields and values"
            raise limit_exceeded("fields", problem)
        return size


def _count_values(nodes: Iterable[DirectiveNode | ArgumentNode | ObjectFieldNode | ValueNode] | None) -> int:
    """Counts the values in these nodes, including those nested in lists and input objects."""
    count = 0
    for node in nodes or ():
        if isinstance(node, DirectiveNode):
            count += _count_values(node.arguments)
        elif isinstance(node, ArgumentNode | ObjectFieldNode):
            count += _count_values([node.value]) + _length_penalty(node.name)
        elif isinstance(node, ListValueNode):
            count += 1 + _count_values(node.values)
        elif isinstance(node, ObjectValueNode):
            count += 1 + _count_values(node.fields)
        else:
            count += 1 + _length_penalty(node)
    return count


def _length_penalty(node: Node | None) -> int:
    """Counts a long name or literal as extra fields, because every spread copies it into a subgraph query."""
    return (node.loc.end - node.loc.start) // _CHARACTERS_PER_FIELD if node and node.loc else 0


def bounded_rules(limits: Limits) -> list[type[ASTValidationRule]]:
    """Returns the specification's validation rules, with a budget on the quadratic
    overlapping-fields rule.
    """

    class BoundedOverlappingFieldsRule(OverlappingFieldsCanBeMergedRule):
        def __init__(self, context: ValidationContext) -> None:
            super().__init__(context)
            self.rule_context.remaining_complexity_budget = limits.planning_work * _COMPARISONS_PER_STEP

        def enter_selection_set(self, selection_set: SelectionSetNode, *args: Any) -> None:
            try:
                super().enter_selection_set(selection_set, *args)
            except GraphQLError:
                if self.rule_context.remaining_complexity_budget >= 0:
                    raise
                problem = f"The repeated fields take more than {limits.planning_work:,} steps to merge"
                raise limit_exceeded("planning_work", problem, "Select each field once") from None

    replacements: dict[type[ASTValidationRule], type[ASTValidationRule]] = {
        OverlappingFieldsCanBeMergedRule: BoundedOverlappingFieldsRule,
        MaxIntrospectionDepthRule: _IntrospectionDepthRule,
    }
    return [replacements.get(rule, rule) for rule in specified_rules]


class _IntrospectionDepthRule(MaxIntrospectionDepthRule):
    def report_error(self, error: GraphQLError) -> None:
        message = "Introspection nests more than 2 lists of fields or types. Ask for each type by its name."
        raise RequestError.with_code(ErrorCode.LIMIT_EXCEEDED, message)


def check_introspection(root: SelectionSet) -> None:
    """Limits the estimated size of introspection results, which the gateway computes on its event loop."""
    # The query type can also appear below another field, so the whole tree is searched. Several fields can
    # share one selection set, and `seen` ensures that it is visited only once.
    seen, pending = {root}, [root]
    values = 0.0
    while pending:
        for fields in pending.pop().fields.values():
            for field in fields:
                if field.name in ("__schema", "__type"):
                    values += _estimate_values(field)
                elif field.selection and field.selection not in seen:
                    seen.add(field.selection)
                    pending.append(field.selection)
    if values > _MAX_INTROSPECTION_VALUES:
        message = "Introspection is limited to about twice the size of the standard query. Split this one."
        raise RequestError.with_code(ErrorCode.LIMIT_EXCEEDED, message)


def _estimate_values(field: Field) -> float:
    """Estimates how many values an introspection field returns, including those of its subfields."""
    if field.selection is None:
        return 1
    return 1 + _INTROSPECTION_MULTIPLIERS.get(field.name, 1) * sum(
        map(_estimate_values, field.selection.fields[field.selection.type])
    )
