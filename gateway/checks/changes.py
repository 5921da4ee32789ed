"""Finds the breaking and dangerous changes between two API schemas.

It uses graphql-core's comparison, and adds the cases that graphql-core misses: changed root types, input
types that become `@oneOf`, and arguments that become required by losing their default.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from graphql import (
    BreakingChangeType,
    DangerousChangeType,
    GraphQLInputObjectType,
    GraphQLSchema,
    OperationType,
    is_required_argument,
    specified_directives,
    specified_scalar_types,
)
from graphql.utilities import find_schema_changes

from gateway.checks.findings import Finding, FindingKind
from gateway.checks.schemas import ApiSchema

# graphql-core identifies the changed element only in its description, so these patterns extract it.
_MEMBER_COORDINATE = re.compile(r"\w+\.\w+(?:\(\w+:\))?|@\w+(?:\(\w+:\))?")
_TYPE_NAME = re.compile(r"(?:union type|implemented by|^Standard scalar) (\w+)|^(\w+)")
# Changes to built-in scalars and directives are ignored. They come from the server's GraphQL library, or are
# a side effect of another change.
_BUILT_IN_NAMES = {*specified_scalar_types, *(f"@{directive.name}" for directive in specified_directives)}


@dataclass(frozen=True)
class Change:
    kind: FindingKind
    description: str
    path: tuple[str, ...]
    """The name of the changed type or directive, followed by that of its field, enum value or argument."""


def find_changes(old: GraphQLSchema, new: GraphQLSchema) -> list[Change]:
    changes = [*_root_changes(old, new), *_one_of_changes(old, new)]
    for schema_change in find_schema_changes(old, new):
        path = _changed_path(schema_change.description)
        if path[0] in _BUILT_IN_NAMES:
            continue
        if isinstance(schema_change.type, BreakingChangeType):
            changes.append(Change(FindingKind.BREAKING, schema_change.description, path))
        elif isinstance(schema_change.type, DangerousChangeType):
            if schema_change.description.endswith("defaultValue was removed.") and is_required_argument(
                _element_at(new, path)
            ):
                changes.append(
                    Change(FindingKind.BREAKING, f"{schema_change.description} It is now required.", path)
                )
            else:
                changes.append(Change(FindingKind.DANGEROUS, schema_change.description, path))
    return sorted(changes, key=lambda change: (change.kind, change.path, change.description))


def change_finding(change: Change, old: ApiSchema, new: ApiSchema) -> Finding:
    """Returns the change as a schema check finding, with the file and line of the closest definition.

    The definition is taken from the new schema if it exists there, and otherwise from the old one.
    """
    for version in (new, old):
        for length in range(len(change.path), 0, -1):
            node = getattr(_element_at(version.schema, change.path[:length]), "ast_node", None)
            if version.file and node and node.name.loc:
                return Finding(change.kind, change.description, version.file, node.name.loc.start_token.line)
    return Finding(change.kind, change.description)


def _root_changes(old: GraphQLSchema, new: GraphQLSchema) -> Iterator[Change]:
    for operation in OperationType:
        before, after = old.get_root_type(operation), new.get_root_type(operation)
        if before and not after:
            yield Change(
                FindingKind.BREAKING, f"The schema no longer has a {operation.value} root.", (before.name,)
            )
        elif before and after and before.name != after.name:
            description = f"The {operation.value} root changed from {before} to {after}."
            yield Change(FindingKind.BREAKING, description, (after.name,))


def _one_of_changes(old: GraphQLSchema, new: GraphQLSchema) -> Iterator[Change]:
    for name, after in new.type_map.items():
        match old.type_map.get(name), after:
            case GraphQLInputObjectType(is_one_of=False), GraphQLInputObjectType(is_one_of=True):
                yield Change(
                    FindingKind.BREAKING, f"{name} became @oneOf, and takes exactly one field.", (name,)
                )


def _changed_path(description: str) -> tuple[str, ...]:
    if member := _MEMBER_COORDINATE.search(description):
        return tuple(re.findall(r"@?\w+", member[0]))
    type_match = [*_TYPE_NAME.finditer(description)][-1]
    return (type_match[1] or type_match[2],)


def _element_at(schema: GraphQLSchema, path: tuple[str, ...]) -> Any:
    """Returns the type, directive, field, enum value or argument at this path, or None if there is none."""
    first, *rest = path
    element: Any = schema.get_directive(first[1:]) if first.startswith("@") else schema.get_type(first)
    for name in rest:
        members = [
            getattr(element, attribute)
            for attribute in ("fields", "values", "args")
            if hasattr(element, attribute)
        ]
        element = members[0].get(name) if members else None
    return element
