"""Compiles an operation's cost. All that reads no variable is folded, so most costs are one number."""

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

from gateway.limits import Limits, exceeded
from gateway.limits.prices import DEFAULT_LIST_SIZE, ListSize, Prices
from gateway.planner.plan import Field, Selection
from gateway.subgraph import Json

Cost = int | Callable[[Json, dict[object, int]], int]
"""A number, or a function of the variables and of the parts that this request has already worked out."""

_MUTATION = 10
_REPEATED_LEAF = 10
"""Scalars are free, so without this an alias would multiply a long list's values at no cost."""


def compile_cost(prices: Prices, root: Selection, type_: OperationType) -> Cost:
    base = _MUTATION if type_ is OperationType.MUTATION else 0
    return _combine(sum, [base, _Compiler(prices).selection(root, (), 0)])


def check_cost(cost: Cost, variables: Json, limits: Limits) -> int:
    total = cost if isinstance(cost, int) else cost(variables, {})
    if total > limits.cost:
        fault = f"The operation's estimated cost is {total:,}, and the limit is {limits.cost:,}"
        raise exceeded("cost", fault, "Ask for fewer or shorter lists, or for shorter ranges of time")
    return total


class _Compiler:
    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._costs: dict[Hashable, Cost] = {}

    def selection(self, selection: Selection, sized_fields: tuple[str, ...], size: Cost) -> Cost:
        """That of the dearest type that the object could have."""
        identity = (selection, sized_fields, size)
        if identity not in self._costs:
            by_type = []
            for type_name, fields in selection.fields.items():
                leaves = [field.name for field in fields if field.selection is None]
                costs: list[Cost] = [_REPEATED_LEAF * (len(leaves) - len(set(leaves)))]
                for field in fields:
                    if not field.name.startswith("__"):
                        costs.append(
                            self._field(type_name, field, size if field.name in sized_fields else None)
                        )
                by_type.append(_combine(sum, costs))
            self._costs[identity] = _combine(max, [0, *by_type])
        return self._costs[identity]

    def _field(self, type_name: str, field: Field, size_from_parent: Cost | None) -> Cost:
        prices = self._prices
        parent = prices.schema.type_map[type_name]
        assert isinstance(parent, GraphQLObjectType | GraphQLInterfaceType)
        definition = parent.fields[field.name]
        declared = (
            each.fields[field.name] for each in (parent, *parent.interfaces) if field.name in each.fields
        )
        list_size = next(filter(None, map(prices.list_size, declared)), None)
        size: Cost = DEFAULT_LIST_SIZE
        sized_fields: tuple[str, ...] = ()
        if list_size:
            sized_fields = list_size.sized_fields
            size = _size(list_size, definition, field)
        count: Cost = 1
        if isinstance(get_nullable_type(definition.type), GraphQLList):
            count = DEFAULT_LIST_SIZE if sized_fields else size
            count = count if size_from_parent is None else size_from_parent
        below = (
            self.selection(field.selection, sized_fields, size if sized_fields else 0)
            if field.selection
            else 0
        )
        each = _combine(sum, [prices.weight(definition), below])
        inputs = [
            self._input(definition.args[name], parse_value(text)) for name, text in field.arguments.items()
        ]
        return _combine(sum, [*inputs, _combine(prod, [count, each])])

    def _input(self, element: GraphQLArgument | GraphQLInputField, node: ValueNode) -> Cost:
        prices = self._prices
        type_ = get_named_type(element.type)
        if isinstance(node, NullValueNode) or (is_leaf_type(type_) and not prices.weight(element)):
            return 0
        if isinstance(node, VariableNode):
            # One part for all uses, so that a request weighs a large variable once.
            name = node.name.value
            weigh = _combine(sum, [lambda variables, _: prices.input_weight(element, variables.get(name))])
            return self._costs.setdefault((id(element), name), weigh)
        if isinstance(node, ListValueNode):
            return _combine(sum, [self._input(element, item) for item in node.values or ()])
        parts: list[Cost] = [prices.weight(element)]
        if isinstance(node, ObjectValueNode) and isinstance(type_, GraphQLInputObjectType):
            parts += [self._input(type_.fields[each.name.value], each.value) for each in node.fields or ()]
        return _combine(sum, parts)


def _size(list_size: ListSize, definition: GraphQLField, field: Field) -> Cost:
    names = list_size.arguments & set(definition.args)
    nodes = {name: parse_value(field.arguments[name]) for name in names if name in field.arguments}
    defaults = {
        name: value_from_ast_untyped(node.default_value)
        for name in names
        if (node := definition.args[name].ast_node) and node.default_value
    }

    def size(variables: Json, _: object) -> int:
        given = {
            name: _value(node, variables)
            for name, node in nodes.items()
            if not isinstance(node, VariableNode) or node.name.value in variables
        }
        return list_size.given(field.name, defaults | given)

    return size if any("$" in field.arguments[name] for name in nodes) else size({}, None)


def _value(node: ValueNode, variables: Json) -> Any:
    if isinstance(node, VariableNode):
        return variables.get(node.name.value)
    if isinstance(node, ListValueNode):
        return [_value(item, variables) for item in node.values or ()]
    if isinstance(node, ObjectValueNode):
        return {each.name.value: _value(each.value, variables) for each in node.fields or ()}
    return value_from_ast_untyped(node)


def _combine(how: Callable[[list[int]], int], parts: list[Cost]) -> Cost:
    numbers = [part for part in parts if isinstance(part, int)]
    functions = [part for part in parts if not isinstance(part, int)]
    if not functions:
        return how(numbers)
    folded = [how(numbers)] if numbers else []

    def cost(variables: Json, known: dict[object, int]) -> int:
        # The types of an interface share their selections, which would otherwise multiply at each level.
        if cost not in known:
            known[cost] = how(folded + [function(variables, known) for function in functions])
        return known[cost]

    return cost
