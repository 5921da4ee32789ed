"""Counts executed operations by name, together with the ids that they look up.

The gateway only counts in memory. Another component drains the counts periodically, and uses them to rank the
most requested operations and locations.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from graphql import (
    FieldNode,
    FragmentSpreadNode,
    GraphQLID,
    InlineFragmentNode,
    OperationType,
    ValueNode,
    VariableNode,
    value_from_ast_untyped,
)

from gateway.operation import Operation
from gateway.subgraphs.protocol import Json

TrafficKey = tuple[str, ...]
"""What one request is counted under: its operation name, followed by each id that it looked up and found."""

ANONYMOUS_OPERATION = "(anonymous)"


class TrafficCounter:
    def __init__(self, lookups: Mapping[str, str], max_name_length: int) -> None:
        """`lookups` maps each `Query` field that looks up an object to the name of its `ID!` argument."""
        self._lookups = lookups
        self._max_name_length = max_name_length
        self.counts: defaultdict[TrafficKey, int] = defaultdict(int)
        """The number of requests for each key.

        This dict is never replaced, so callers can increment it directly. A cached response stores its
        `TrafficKey` for that purpose.
        """

    def traffic_key(self, operation: Operation, variables: Json | None, response: Json) -> TrafficKey:
        name = (operation.name or ANONYMOUS_OPERATION)[: self._max_name_length]
        if operation.type is not OperationType.QUERY or not (data := response.get("data")):
            return (name,)
        ids = {}
        for field in _root_fields(operation):
            response_name = (field.alias or field.name).value
            if (id_argument := self._lookups.get(field.name.value)) and data.get(response_name) is not None:
                value_node = next(
                    argument.value for argument in field.arguments or () if argument.name.value == id_argument
                )
                ids[response_name] = _id_value(value_node, operation, variables or {})
        return (name, *ids.values())

    def drain(self) -> dict[TrafficKey, int]:
        counts = dict(self.counts)
        self.counts.clear()
        return counts


def _root_fields(operation: Operation) -> Iterator[FieldNode]:
    selections, visited_fragments = list(operation.definition.selection_set.selections), set()
    # The loop appends to the list that it iterates over, so the fields inside fragments are visited too.
    for selection in selections:
        if isinstance(selection, FieldNode):
            yield selection
        elif isinstance(selection, InlineFragmentNode):
            selections += selection.selection_set.selections
        elif (
            isinstance(selection, FragmentSpreadNode)
            and (name := selection.name.value) not in visited_fragments
        ):
            visited_fragments.add(name)
            selections += operation.fragments[name].selection_set.selections


def _id_value(value_node: ValueNode, operation: Operation, variables: Json) -> str:
    if isinstance(value_node, VariableNode):
        name = value_node.name.value
        if name in variables:
            return str(GraphQLID.parse_value(variables[name]))
        declared = operation.definition.variable_definitions or ()
        value_node = next(
            definition.default_value or value_node
            for definition in declared
            if definition.variable.name.value == name
        )
    return str(value_from_ast_untyped(value_node))
