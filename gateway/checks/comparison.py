"""Compares an API schema with an earlier version and with client operations, for `barograph schema check`.

Each problem is reported as a `Finding`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from graphql import (
    FieldNode,
    GraphQLInputObjectType,
    GraphQLSchema,
    Node,
    TypeInfo,
    TypeInfoVisitor,
    VariableDefinitionNode,
    Visitor,
    get_named_type,
    validate,
    visit,
)

from gateway.checks.changes import Change, change_finding, find_changes
from gateway.checks.documents import ClientOperation
from gateway.checks.findings import Finding, FindingKind
from gateway.checks.schemas import ApiSchema


def compare(
    new: ApiSchema, old: ApiSchema | None, operations: Iterable[ClientOperation | Finding]
) -> Iterator[Finding]:
    """Yields the changes from `old` to `new`, and then the client operations that `new` breaks.

    A `Finding` among the operations stands for a document that could not be read, and is passed through.
    """
    changes = []
    if old:
        changes = find_changes(old.schema, new.schema)
        yield from (change_finding(change, old, new) for change in changes)
    for operation in operations:
        if isinstance(operation, Finding):
            yield operation
        else:
            yield from check_operation(operation, new.schema, changes)


def check_operation(
    operation: ClientOperation, schema: GraphQLSchema, changes: Sequence[Change]
) -> Iterator[Finding]:
    """Yields the operation's validation errors, and the breaking changes that affect it.

    An operation that still validates is broken too if a change affects its variables or its response.
    """
    for error in validate(schema, operation.document):
        # The suggestion is removed because it depends on the rest of the schema. A finding's text must be
        # stable, to keep matching its entry in the file of accepted findings.
        message = error.message.partition(" Did you mean")[0]
        yield operation.finding(message, error.nodes[0] if error.nodes else None)
    breaking = [change for change in changes if change.kind is FindingKind.BREAKING]
    if not breaking:
        return
    type_info = TypeInfo(schema)
    usage = _UsageCollector(type_info)
    visit(operation.document, TypeInfoVisitor(type_info, usage))
    for change in breaking:
        # A change's `path` is the changed type's name, followed by that of its changed member, if any.
        if node := usage.fields.get(change.path) or usage.variable_types.get(change.path[0]):
            yield operation.finding(change.description, node)


class _UsageCollector(Visitor):
    """Collects the fields that an operation selects, and every type that can occur in its variables."""

    def __init__(self, types: TypeInfo) -> None:
        super().__init__()
        self._types = types
        self.fields: dict[tuple[str, ...], Node] = {}
        self.variable_types: dict[str, Node] = {}

    def enter_field(self, node: FieldNode, *_: Any) -> None:
        parent = self._types.get_parent_type()
        if parent and self._types.get_field_def():
            self.fields.setdefault((parent.name, node.name.value), node)

    def enter_variable_definition(self, node: VariableDefinitionNode, *_: Any) -> None:
        pending = [self._types.get_input_type()]
        while pending:
            named_type = get_named_type(pending.pop())
            if named_type and named_type.name not in self.variable_types:
                self.variable_types[named_type.name] = node
                if isinstance(named_type, GraphQLInputObjectType):
                    pending += [field.type for field in named_type.fields.values()]
