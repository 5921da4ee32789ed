"""Estimates an operation's cost before it runs, from the supergraph's `@cost` and `@listSize` directives.

The estimate is compiled once for each query plan. Every part that does not depend on variables is folded into
a constant, so most operations compile to a single number.
"""

from collections.abc import Callable, Hashable
from math import prod
from typing import Any

from graphql import (
    GraphQLArgument,
    GraphQLField,
    GraphQLInputField,
    GraphQLInputObjectType,
    GraphQLInterfaceType,
    GraphQLList,
    GraphQLObjectType,
    ListValueNode,
    NullValueNode,
    ObjectValueNode,
    OperationType,
    ValueNode,
    VariableNode,
    get_named_type,
    get_nullable_type,
    is_leaf_type,
    parse_value,
    value_from_ast_untyped,
)

from gateway.limits import Limits, limit_exceeded
from gateway.limits.cost_directives import DEFAULT_LIST_SIZE, CostDirectives, ListSize
from gateway.planner.plan import Field, SelectionSet
from gateway.subgraphs.protocol import Json

Cost = int | Callable[[Json, dict[object, int]], int]
"""A constant, or a function of the variables and of a per-request memo of the parts already computed."""

_MUTATION_COST = 10
_REPEATED_LEAF_COST = 10
"""The cost of selecting the same leaf field again under another alias.

Scalars are otherwise free, so aliases could multiply the values in a long list at no cost.
"""


def compile_cost(directives: CostDirectives, root: SelectionSet, type_: OperationType) -> Cost:
    base = _MUTATION_COST if type_ is OperationType.MUTATION else 0
    return _combine(sum, [base, _CostCompiler(directives).selection(root, (), 0)])


def check_cost(cost: Cost, variables: Json, limits: Limits) -> int:
    total = cost if isinstance(cost, int) else cost(variables, {})
    if total > limits.cost:
        problem = f"The operation's estimated cost is {total:,}, and the limit is {limits.cost:,}"
        raise limit_exceeded("cost", problem, "Ask for fewer or shorter lists, or for shorter ranges of time")
    return total


class _CostCompiler:
    def __init__(self, directives: CostDirectives) -> None:
        self._directives = directives
        self._costs: dict[Hashable, Cost] = {}

    def selection(self, selection: SelectionSet, sized_fields: tuple[str, ...], size: Cost) -> Cost:
        """Returns the cost of a selection set for the most expensive type that the object can have.

        `size` is the length of the lists named in `sized_fields`, which comes from the parent field's
        `@listSize`.
        """
        memo_key = (selection, sized_fields, size)
        if memo_key not in self._costs:
            by_type = []
            for type_name, fields in selection.fields.items():
                leaves = [field.name for field in fields if field.selection is None]
                costs: list[Cost] = [_REPEATED_LEAF_COST * (len(leaves) - len(set(leaves)))]
                for field in fields:
                    if not field.name.startswith("__"):
                        costs.append(
                            self._field_cost(type_name, field, size if field.name in sized_fields else None)
                        )
                by_type.append(_combine(sum, costs))
            self._costs[memo_key] = _combine(max, [0, *by_type])
        return self._costs[memo_key]

    def _field_cost(self, type_name: str, field: Field, size_from_parent: Cost | None) -> Cost:
        """Returns the cost of the field's arguments, plus its number of items times the cost of one item.

        If its `@listSize` has `sized_fields`, the size applies to those child fields instead of this one.
        """
        directives = self._directives
        parent = directives.schema.type_map[type_name]
        assert isinstance(parent, GraphQLObjectType | GraphQLInterfaceType)
        definition = parent.fields[field.name]
        declared = (
            parent_type.fields[field.name]
            for parent_type in (parent, *parent.interfaces)
            if field.name in parent_type.fields
        )
        list_size = next(filter(None, map(directives.list_size, declared)), None)
        size: Cost = DEFAULT_LIST_SIZE
        sized_fields: tuple[str, ...] = ()
        if list_size:
            sized_fields = list_size.sized_fields
            size = _compile_list_length(list_size, definition, field)
        count: Cost = 1
        if isinstance(get_nullable_type(definition.type), GraphQLList):
            count = DEFAULT_LIST_SIZE if sized_fields else size
            count = count if size_from_parent is None else size_from_parent
        child_cost = (
            self.selection(field.selection, sized_fields, size if sized_fields else 0)
            if field.selection
            else 0
        )
        item_cost = _combine(sum, [directives.weight(definition), child_cost])
        inputs = [
            self._input_cost(definition.args[name], parse_value(text))
            for name, text in field.arguments.items()
        ]
        return _combine(sum, [*inputs, _combine(prod, [count, item_cost])])

    def _input_cost(self, element: GraphQLArgument | GraphQLInputField, node: ValueNode) -> Cost:
        directives = self._directives
        type_ = get_named_type(element.type)
        if isinstance(node, NullValueNode) or (is_leaf_type(type_) and not directives.weight(element)):
            return 0
        if isinstance(node, VariableNode):
            # All uses of a variable for the same argument or input field share one cost function, so a large
            # value is not weighed again for each use.
            name = node.name.value
            variable_cost = _combine(
                sum, [lambda variables, _: directives.input_weight(element, variables.get(name))]
            )
            return self._costs.setdefault((id(element), name), variable_cost)
        if isinstance(node, ListValueNode):
            return _combine(sum, [self._input_cost(element, item) for item in node.values or ()])
        parts: list[Cost] = [directives.weight(element)]
        if isinstance(node, ObjectValueNode) and isinstance(type_, GraphQLInputObjectType):
            parts += [
                self._input_cost(type_.fields[input_field.name.value], input_field.value)
                for input_field in node.fields or ()
            ]
        return _combine(sum, parts)


def _compile_list_length(list_size: ListSize, definition: GraphQLField, field: Field) -> Cost:
    """Returns the length that `@listSize` gives the list, as a constant or a function of the variables."""
    names = list_size.arguments & set(definition.args)
    nodes = {name: parse_value(field.arguments[name]) for name in names if name in field.arguments}
    defaults = {
        name: value_from_ast_untyped(node.default_value)
        for name in names
        if (node := definition.args[name].ast_node) and node.default_value
    }

    def size(variables: Json, _: object) -> int:
        arguments = {
            name: _untyped_value(node, variables)
            for name, node in nodes.items()
            if not isinstance(node, VariableNode) or node.name.value in variables
        }
        return list_size.size_for(field.name, defaults | arguments)

    # A size that uses no variable (no `$` in the arguments' text) is computed at once.
    return size if any("$" in field.arguments[name] for name in nodes) else size({}, None)


def _untyped_value(node: ValueNode, variables: Json) -> Any:
    if isinstance(node, VariableNode):
        return variables.get(node.name.value)
    if isinstance(node, ListValueNode):
        return [_untyped_value(item, variables) for item in node.values or ()]
    if isinstance(node, ObjectValueNode):
        return {
            input_field.name.value: _untyped_value(input_field.value, variables)
            for input_field in node.fields or ()
        }
    return value_from_ast_untyped(node)


def _combine(aggregate: Callable[[list[int]], int], parts: list[Cost]) -> Cost:
    """Applies `sum`, `max` or `prod` to costs, folding the constant ones at compile time."""
    numbers = [part for part in parts if isinstance(part, int)]
    functions = [part for part in parts if not isinstance(part, int)]
    if not functions:
        return aggregate(numbers)
    folded = [aggregate(numbers)] if numbers else []

    def cost(variables: Json, memo: dict[object, int]) -> int:
        # The result is memoized because an interface's implementations share selection sets, which would
        # otherwise be evaluated exponentially often in nested interfaces.
        if cost not in memo:
            memo[cost] = aggregate(folded + [function(variables, memo) for function in functions])
        return memo[cost]

    return cost
