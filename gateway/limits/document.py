"""The size of a document with its fragments written out, found in linear time and before validation."""

from collections.abc import Iterable
from typing import NamedTuple

from graphql import (
    ArgumentNode,
    DirectiveNode,
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    InlineFragmentNode,
    ListValueNode,
    Node,
    ObjectFieldNode,
    ObjectValueNode,
    OperationDefinitionNode,
    SelectionSetNode,
    ValueNode,
)

from gateway.errors import Code, RequestError
from gateway.limits import Limits, exceeded

_CHARACTERS_PER_FIELD = 100
_MAX_NESTING = 150
"""The limit on the nesting of fields and fragments together, which later passes traverse recursively."""


class _DocumentSize(NamedTuple):
    depth: int = 0
    nesting: int = 0
    aliases: int = 0
    fields: int = 0
    """Also counts fragments and argument values, because validation and planning visit them at every spread.
    """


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


def too_deep(limits: Limits) -> RequestError:
    return exceeded("depth", f"The operation is nested more than {limits.depth} levels deep")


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
                raise RequestError.of(Code.GRAPHQL_VALIDATION_FAILED, message)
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
            raise too_deep(limits)
        if size.nesting > _MAX_NESTING:
            message = f"Fields and fragments are nested more than {_MAX_NESTING} levels deep. Flatten them."
            raise RequestError.of(Code.LIMIT_EXCEEDED, message)
        if size.aliases > limits.aliases:
            raise exceeded("aliases", f"The operation has more than {limits.aliases:,} aliases")
        if size.fields > limits.fields:
            problem = f"With fragments inlined, the document has over {limits.fields:,} fields and values"
            raise exceeded("fields", problem)
        return size


def _count_values(nodes: Iterable[DirectiveNode | ArgumentNode | ObjectFieldNode | ValueNode] | None) -> int:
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
    """Counts a long name or literal as extra fields, because it is copied into a fetch at every spread."""
    return (node.loc.end - node.loc.start) // _CHARACTERS_PER_FIELD if node and node.loc else 0
