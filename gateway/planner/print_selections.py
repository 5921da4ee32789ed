"""Writes the selection sets of one fetch as GraphQL text."""

from graphql import GraphQLInterfaceType

from gateway.planner.build_steps import Node
from gateway.planner.plan import PLACEHOLDER, TYPENAME, Field
from gateway.supergraph import Supergraph

_MAX_INLINE_REPEAT = 200
"""A repeated selection set that is longer than this many characters becomes a fragment, so that the query
text grows no faster than the plan.
"""


class Printer:
    """Prints the selection sets of one fetch as GraphQL text, and records the variables that they use."""

    def __init__(self, supergraph: Supergraph, subgraph: str) -> None:
        self.variables: set[str] = set()
        self._supergraph = supergraph
        self._subgraph = subgraph
        self._printed: dict[Node, str] = {}
        self._fragments: dict[tuple[str, str], str] = {}

    def fragments(self) -> str:
        return "".join(
            f" fragment {name} on {type_condition} {text}"
            for (type_condition, text), name in self._fragments.items()
        )

    def print(self, node: Node) -> str:
        if node not in self._printed:
            self._printed[node] = self._selection_set(node)
        elif len(text := self._printed[node]) > _MAX_INLINE_REPEAT:
            name = self._fragments.setdefault((node.type, text), f"F{len(self._fragments) + 1}")
            self._printed[node] = f"{{ ...{name} }}"
        return self._printed[node]

    def _selection_set(self, node: Node) -> str:
        by_type = dict(node.fields)
        common = {**by_type.pop(node.type, {}), **self._interface_fields(node)}
        parts = [TYPENAME] if node.typename else []
        parts += [self._field(*entry) for entry in common.values()]
        for type_name, fields in by_type.items():
            if type_fields := [self._field(*entry) for key, entry in fields.items() if key not in common]:
                parts.append(f"... on {type_name} {{ {' '.join(type_fields)} }}")
        return f"{{ {' '.join(parts) or f'{PLACEHOLDER}: {TYPENAME}'} }}"

    def _interface_fields(self, node: Node) -> dict[str, tuple[Field, Node | None]]:
        """Returns the fields that can be selected once on the interface instead of on each implementation.

        Every implementation must select them identically, and the interface must have them in this subgraph.
        """
        interface = self._supergraph.schema.get_type(node.type)
        members = self._supergraph.joins.members.get((self._subgraph, node.type))
        if not members or not isinstance(interface, GraphQLInterfaceType):
            return {}
        selected = [node.fields.get(member, {}) for member in members]
        return {
            key: (field, inner)
            for key, (field, inner) in selected[0].items()
            if all(key in fields and fields[key][1] is inner for fields in selected)
            and (declared := self._type_in_subgraph(node.type, field))
            and declared == self._type_in_subgraph(members[0], field)
            and field.arguments.keys() <= interface.fields[field.name].args.keys()
        }

    def _type_in_subgraph(self, type_name: str, field: Field) -> str | None:
        sources = self._supergraph.joins.sources.get((type_name, field.name), ())
        return next((source.type for source in sources if source.subgraph == self._subgraph), None)

    def _field(self, field: Field, inner: Node | None) -> str:
        text = field.name if field.key == field.name else f"{field.key}: {field.name}"
        if field.arguments:
            self.variables |= field.variables
            text += f"({', '.join(f'{name}: {value}' for name, value in field.arguments.items())})"
        return f"{text} {self.print(inner)}" if inner else text
