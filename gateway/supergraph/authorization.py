"""Computes each field's authorization requirements from `@authenticated` and `@requiresScopes`."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphql import (
    FieldNode,
    GraphQLInterfaceType,
    GraphQLObjectType,
    GraphQLSchema,
    InlineFragmentNode,
    SelectionSetNode,
    get_named_type,
    is_abstract_type,
)

from core.security.identity import Identity
from gateway.supergraph.features import directive_arguments
from gateway.supergraph.joins import Joins

Requirement = frozenset[frozenset[str]]
"""Alternative sets of scopes. The caller must be authenticated, and have every scope in one of the sets."""
Requirements = frozenset[Requirement]
"""Several requirements, all of which must be met."""
Coordinate = tuple[str, str]
"""A type name and a field name."""

AUTHENTICATED: Requirement = frozenset({frozenset()})


def meets_requirement(identity: Identity | None, requirement: Requirement) -> bool:
    return identity is not None and any(scopes <= identity.scopes for scopes in requirement)


def read_requirements(
    schema: GraphQLSchema, features: Mapping[str, str], joins: Joins
) -> dict[Coordinate, Requirements]:
    """Returns the requirements of each protected field. Unprotected fields are omitted.

    `features` maps each linked directive to its name in this schema. `joins.sources` lists the subgraphs'
    definitions of each field.
    """
    reader = _RequirementReader(schema, features, joins)
    fields = [(type_name, name) for type_name, name in joins.sources if not name.startswith("__")]
    by_field = {field: reader.declared(*field) for field in fields}
    inputs = {field: set(reader.inputs(*field)) for field in fields}
    # A field inherits the requirements of the fields that it `@requires`, transitively, because a value
    # computed from a protected value could reveal it.
    while extended := {
        field: by_field[field] | by_field[needed]
        for field in fields
        for needed in inputs[field]
        if needed in by_field and not by_field[needed] <= by_field[field]
    }:
        by_field |= extended
    return {field: requirements for field, requirements in by_field.items() if requirements}


class _RequirementReader:
    def __init__(self, schema: GraphQLSchema, features: Mapping[str, str], joins: Joins) -> None:
        self._schema = schema
        self._types: Mapping[str, Any] = schema.type_map
        self._authenticated = features.get("authenticated", "")
        self._requires_scopes = features.get("requiresScopes", "")
        self._joins = joins

    def declared(self, type_name: str, name: str) -> Requirements:
        """Returns the requirements declared on a field, its parent type, return type and interfaces."""
        type_ = self._types[type_name]
        requirements = self._declared_on_field(type_, name) | self._declared_on(
            get_named_type(type_.fields[name].type)
        )
        for interface in type_.interfaces:
            if name in interface.fields:
                requirements |= self._inherited(interface, type_, name)
        return frozenset(requirements)

    def inputs(self, type_name: str, name: str) -> Iterator[Coordinate]:
        """Yields the fields that this field's `@requires` selects."""
        for source in self._joins.sources[type_name, name]:
            if source.requires:
                yield from self._selected_fields(
                    type_name, self._joins.field_sets.parse(source.parent_type, source.requires)
                )

    def _inherited(
        self, interface: GraphQLInterfaceType, type_: GraphQLObjectType, name: str
    ) -> set[Requirement]:
        """Returns the requirements that an implementation's field inherits from an interface.

        Newer composers copy each implementation's directives onto the interface. Inheriting such a copy would
        spread one implementation's requirements to the others. So a directive is inherited only if no
        implementation uses it, because then it cannot be a copy. The exception is a field that is resolved
        through an `@interfaceObject`, which inherits all of the interface's requirements.
        """
        on_interface = self._declared_on_field(interface, name)
        if not on_interface or any(
            source.parent_type == interface.name for source in self._joins.sources[type_.name, name]
        ):
            return on_interface
        members = self._schema.get_possible_types(interface)
        # There are two kinds: True stands for `@authenticated`, and False for `@requiresScopes`.
        kinds_on_implementations = {
            requirement == AUTHENTICATED
            for member in members
            for requirement in self._declared_on_field(member, name)
        }
        return {
            requirement
            for requirement in on_interface
            if (requirement == AUTHENTICATED) not in kinds_on_implementations
        }

    def _selected_fields(self, type_name: str, selection_set: SelectionSetNode) -> Iterator[Coordinate]:
        type_ = self._types[type_name]
        members = self._schema.get_possible_types(type_) if is_abstract_type(type_) else ()
        for node in selection_set.selections:
            if isinstance(node, InlineFragmentNode):
                type_condition = node.type_condition.name.value if node.type_condition else type_name
                yield from self._selected_fields(type_condition, node.selection_set)
            elif isinstance(node, FieldNode):
                name = node.name.value
                yield from ((parent.name, name) for parent in (type_, *members))
                if node.selection_set:
                    returned = get_named_type(type_.fields[name].type)
                    yield from self._selected_fields(returned.name, node.selection_set)

    def _declared_on_field(
        self, type_: GraphQLObjectType | GraphQLInterfaceType, name: str
    ) -> set[Requirement]:
        return self._declared_on(type_) | self._declared_on(type_.fields[name])

    def _declared_on(self, element: Any) -> set[Requirement]:
        nodes = [element.ast_node, *getattr(element, "extension_ast_nodes", ())]
        directives = [directive for node in nodes if node for directive in node.directives or ()]
        requirements = {AUTHENTICATED for _ in directive_arguments(directives, self._authenticated)}
        for arguments in directive_arguments(directives, self._requires_scopes):
            requirements.add(
                frozenset(frozenset(_as_list(scopes)) for scopes in _as_list(arguments["scopes"]))
                or AUTHENTICATED
            )
        return requirements


def _as_list(value: Any) -> list[Any]:
    """Applies GraphQL's input coercion, in which a single value stands for a list of one item."""
    return value if isinstance(value, list) else [value]
