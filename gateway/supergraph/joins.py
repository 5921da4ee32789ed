"""Reads a supergraph's `@join__*` directives into an index for the query planner.

They say which subgraphs resolve each field, and by which keys each entity can be fetched.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from graphql import (
    FieldNode,
    FieldsOnCorrectTypeRule,
    FragmentDefinitionNode,
    GraphQLEnumType,
    GraphQLField,
    GraphQLInterfaceType,
    GraphQLObjectType,
    GraphQLSchema,
    GraphQLUnionType,
    KnownTypeNamesRule,
    ScalarLeafsRule,
    SchemaMetaFieldDef,
    SelectionSetNode,
    TypeMetaFieldDef,
    parse,
    validate,
)

from core.errors import BadInputError
from gateway.supergraph.features import directive_arguments

INTROSPECTION_SUBGRAPH = "(introspection)"
"""The pseudo-subgraph that owns `__schema` and `__type`. The gateway resolves its fetches itself."""

META_FIELDS = {"__schema": SchemaMetaFieldDef, "__type": TypeMetaFieldDef}
_PERCENT_LABEL = re.compile(r"percent\((100|\d{1,2}(?:\.\d{1,8})?)\)")

_FIELD_SET_RULES = (FieldsOnCorrectTypeRule, KnownTypeNamesRule, ScalarLeafsRule)


class FieldSets:
    """Parses, validates and caches the field sets of `@key`, `@requires` and `@provides`."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema = schema
        self._parsed: dict[tuple[str, str], SelectionSetNode] = {}

    def parse(self, type_name: str, text: str) -> SelectionSetNode:
        if (type_name, text) not in self._parsed:
            document = parse(f"fragment F on {type_name} {{{text}\n}}", no_location=True)
            if errors := validate(self._schema, document, _FIELD_SET_RULES):
                raise BadInputError(f"the supergraph's field set {text!r} is not valid: {errors[0].message}")
            fragment = document.definitions[0]
            assert isinstance(fragment, FragmentDefinitionNode)
            self._parsed[type_name, text] = fragment.selection_set
        return self._parsed[type_name, text]

    def names(self, type_name: str, text: str) -> set[str]:
        """Returns the names of the field set's top-level fields."""
        return {
            selection.name.value
            for selection in self.parse(type_name, text).selections
            if isinstance(selection, FieldNode)
        }


@dataclass(frozen=True, slots=True)
class FieldSource:
    """One subgraph's definition of a field."""

    subgraph: str
    parent_type: str
    """The parent type's name in that subgraph. For an `@interfaceObject`, this is the interface."""
    type: str
    external: bool = False
    """Whether the subgraph can resolve the field only where a `@provides` includes it."""
    requires: str | None = None
    provides: str | None = None

    @property
    def named_type(self) -> str:
        return self.type.strip("[]!")


@dataclass(frozen=True, slots=True)
class Key:
    """A resolvable `@key`, by which a subgraph can look up an entity through `_entities`."""

    subgraph: str
    parent_type: str
    fields: str


class Joins:
    """An index of the `@join__*` directives, for the query planner."""

    def __init__(self, schema: GraphQLSchema, prefix: str, min_active_percent: float = 100) -> None:
        """`prefix` is the supergraph's name for the join specification, normally `join`.

        A progressive `@override(label: "percent(N)")` is treated as active if N is at least
        `min_active_percent`. By default, only an override of 100% is active.
        """
        self.percents: set[float] = set()
        """The N of every progressive override."""
        self.urls: dict[str, str] = {}
        self.sources: dict[tuple[str, str], list[FieldSource]] = {}
        """The subgraphs' definitions of each field, by type name and field name."""
        self.keys: dict[str, list[Key]] = {}
        """The resolvable keys, by type."""
        self.possible_types: dict[tuple[str, str], list[str]] = {}
        """The possible object types of each composite type, by subgraph and type name."""
        self.interface_objects: dict[str, set[str]] = {}
        """For each interface, the subgraphs that declare it as an `@interfaceObject`."""
        self.field_sets = FieldSets(schema)

        self._prefix = prefix
        self._min_active_percent = min_active_percent
        self._subgraph_names: dict[str, str] = {}
        self._read_subgraphs(schema)
        types = schema.type_map.values()
        types_with_fields = [
            type_ for type_ in types if isinstance(type_, GraphQLObjectType | GraphQLInterfaceType)
        ]
        for type_ in types_with_fields:
            self._read_type(type_)
        for union in types:
            if isinstance(union, GraphQLUnionType):
                self._read_union(union)
        for type_ in types_with_fields:
            if isinstance(type_, GraphQLInterfaceType):
                self._restrict_interface(type_)
        for type_ in types_with_fields:
            if isinstance(type_, GraphQLObjectType):
                self._inherit_interface_objects(type_)
        if query := schema.query_type:
            for name, field in META_FIELDS.items():
                self.sources[query.name, name] = [
                    FieldSource(INTROSPECTION_SUBGRAPH, query.name, str(field.type))
                ]

    def is_interface_object(self, subgraph: str, type_name: str) -> bool:
        return subgraph in self.interface_objects.get(type_name, ())

    def _join_directives(self, element: Any, directive: str) -> list[dict[str, Any]]:
        """Returns the arguments of each use of a join directive that has a `graph`.

        The `graph` argument, an enum value, is replaced by the subgraph's name.
        """
        directives = element.ast_node.directives if element.ast_node else ()
        directive_uses = [
            use for use in directive_arguments(directives, f"{self._prefix}__{directive}") if use.get("graph")
        ]
        for use in directive_uses:
            if use["graph"] not in self._subgraph_names:
                raise BadInputError(f"the supergraph uses a subgraph {use['graph']} that it does not list")
            use["graph"] = self._subgraph_names[use["graph"]]
        return directive_uses

    def _read_subgraphs(self, schema: GraphQLSchema) -> None:
        graphs = schema.get_type(f"{self._prefix}__Graph")
        if not isinstance(graphs, GraphQLEnumType):
            raise BadInputError(f"the supergraph has no enum {self._prefix}__Graph; compose it again")
        for constant, value in graphs.values.items():
            directives = value.ast_node.directives if value.ast_node else ()
            for graph in directive_arguments(directives, f"{self._prefix}__graph"):
                self._subgraph_names[constant] = graph["name"]
                self.urls[graph["name"]] = graph["url"]

    def _read_type(self, type_: GraphQLObjectType | GraphQLInterfaceType) -> None:
        name = type_.name
        joins = (
            [{"graph": INTROSPECTION_SUBGRAPH}]
            if name.startswith("__")
            else self._join_directives(type_, "type")
        )
        subgraphs = list(dict.fromkeys(join["graph"] for join in joins))
        for join in joins:
            if join.get("isInterfaceObject"):
                self.interface_objects.setdefault(name, set()).add(join["graph"])
            if join.get("key") and join.get("resolvable", True):
                self.field_sets.parse(name, join["key"])
                self.keys.setdefault(name, []).append(Key(join["graph"], name, join["key"]))
        if isinstance(type_, GraphQLObjectType):
            self.possible_types |= {(subgraph, name): [name] for subgraph in subgraphs}
            for use in self._join_directives(type_, "implements"):
                self.possible_types.setdefault((use["graph"], use["interface"]), []).append(name)
        for field_name, field in type_.fields.items():
            directive_uses = self._join_directives(field, "field")
            if not directive_uses and not self._is_inherited(field):
                directive_uses = [{"graph": subgraph} for subgraph in subgraphs]
            self.sources[name, field_name] = [
                self._read_field_source(name, field_name, field, use, joins) for use in directive_uses
            ]

    def _is_inherited(self, field: GraphQLField) -> bool:
        """A bare `@join__field` marks a field that a type has only through an `@interfaceObject`."""
        directives = field.ast_node.directives if field.ast_node else ()
        return {} in directive_arguments(directives, f"{self._prefix}__field")

    def _read_field_source(
        self, type_name: str, name: str, field: GraphQLField, use: dict[str, Any], joins: list[dict[str, Any]]
    ) -> FieldSource:
        if use.get("contextArguments"):
            raise _unsupported(f"{type_name}.{name}", "@fromContext")
        overridden = self._is_overridden(f"{type_name}.{name}", use)
        # A subgraph can still resolve its own key fields when it extends the type, or when the field is
        # overridden.
        in_own_key = any(
            name in self.field_sets.names(type_name, join["key"])
            for join in joins
            if join["graph"] == use["graph"] and join.get("key") and (overridden or join.get("extension"))
        )
        source = FieldSource(
            use["graph"],
            type_name,
            use.get("type") or str(field.type),
            external=(overridden or bool(use.get("external"))) and not in_own_key,
            requires=use.get("requires"),
            provides=use.get("provides"),
        )
        if source.requires:
            self.field_sets.parse(type_name, source.requires)
        if source.provides:
            self.field_sets.parse(source.named_type, source.provides)
        return source

    def _is_overridden(self, field: str, use: dict[str, Any]) -> bool:
        """Returns whether another subgraph serves the field instead of the one in `use`, a `@join__field`."""
        label = use.get("overrideLabel")
        if not label:
            return bool(use.get("usedOverridden"))
        percent = _PERCENT_LABEL.fullmatch(label)
        if not percent:
            raise _unsupported(field, f'@override(label: "{label}")')
        self.percents.add(float(percent[1]))
        # Both subgraphs have the label, but only the overriding one also has the `override` argument. An
        # active override disables the original subgraph, and an inactive one disables the overriding
        # subgraph.
        return (float(percent[1]) >= self._min_active_percent) != bool(use.get("override"))

    def _read_union(self, union: GraphQLUnionType) -> None:
        members_by_subgraph = defaultdict(list)
        for use in self._join_directives(union, "unionMember"):
            members_by_subgraph[use["graph"]].append(use["member"])
        for join in self._join_directives(union, "type"):
            # Before version 0.3 of the join specification, members were not listed by subgraph.
            known_members = [
                member.name for member in union.types if (join["graph"], member.name) in self.possible_types
            ]
            self.possible_types[join["graph"], union.name] = (
                members_by_subgraph[join["graph"]] or known_members
            )

    def _restrict_interface(self, interface: GraphQLInterfaceType) -> None:
        """Marks an interface's field as external where a subgraph cannot resolve it on every
        implementation.
        """
        # The fields that an `@interfaceObject` requires are external to it, but not every composer marks them
        # so.
        required = {
            (source.subgraph, needed)
            for name in interface.fields
            for source in self.sources[interface.name, name]
            if source.requires
            for needed in self.field_sets.names(interface.name, source.requires)
        }
        for name, field in interface.fields.items():
            sources = self.sources[interface.name, name]
            for index, source in enumerate(sources):
                members = self.possible_types.get((source.subgraph, interface.name), ())
                unmarked = (source.subgraph, name) in required and not self._join_directives(field, "field")
                if (unmarked and name not in self._key_names(source)) or not all(
                    self._can_resolve(source.subgraph, member, name) for member in members
                ):
                    sources[index] = replace(source, external=True)

    def _key_names(self, source: FieldSource) -> set[str]:
        keys = [key for key in self.keys.get(source.parent_type, ()) if key.subgraph == source.subgraph]
        return {name for key in keys for name in self.field_sets.names(key.parent_type, key.fields)}

    def _can_resolve(self, subgraph: str, type_name: str, field: str) -> bool:
        sources = self.sources.get((type_name, field), ())
        return any(
            source.subgraph == subgraph and not source.external and not source.requires for source in sources
        )

    def _inherit_interface_objects(self, type_: GraphQLObjectType) -> None:
        """Gives the type the keys and fields of the subgraphs that know it only as an `@interfaceObject`."""
        for interface in type_.interfaces:
            subgraphs = self.interface_objects.get(interface.name, ())
            for key in self.keys.get(interface.name, ()):
                if key.subgraph in subgraphs:
                    self.keys.setdefault(type_.name, []).append(key)
            for name in interface.fields:
                inherited = [
                    source for source in self.sources[interface.name, name] if source.subgraph in subgraphs
                ]
                self.sources.setdefault((type_.name, name), []).extend(inherited)


def _unsupported(field: str, feature: str) -> BadInputError:
    return BadInputError(
        f"{field} uses {feature}, which this gateway does not implement; "
        "remove it from the subgraph and compose again"
    )
