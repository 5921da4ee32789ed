"""Builds the API schema: the supergraph without Federation's definitions and `@inaccessible` elements.

It also lists the hidden names, so that subgraph errors can be checked for them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from graphql import (
    REMOVE,
    DirectiveDefinitionNode,
    DocumentNode,
    GraphQLEnumType,
    GraphQLSchema,
    NamedTypeNode,
    Node,
    TypeDefinitionNode,
    Visitor,
    build_ast_schema,
    visit,
)

_FEDERATION_NAMES = ("_entities", "_Entity", "_Any")
_QUOTE = "['\"`]"


def build_api_schema(document: DocumentNode, features: Mapping[str, str]) -> GraphQLSchema:
    """`features` maps each `@link`ed specification, and each name imported from one, to its name in
    `document`.
    """
    return build_ast_schema(visit(document, _HiddenElementRemover(document, features)), assume_valid_sdl=True)


class _HiddenElementRemover(Visitor):
    """Removes the definitions of linked specifications, and every `@inaccessible` element."""

    def __init__(self, document: DocumentNode, features: Mapping[str, str]) -> None:
        super().__init__()
        self._features = set(features.values())
        self._inaccessible = features.get("inaccessible")
        self._hidden_types = {
            definition.name.value
            for definition in document.definitions
            if isinstance(definition, TypeDefinitionNode) and self._is_hidden(definition)
        }

    def enter(self, node: Node, *_: Any) -> Any:
        return REMOVE if self._is_hidden(node) else None

    def enter_named_type(self, node: NamedTypeNode, key: str | int, *_: Any) -> Any:
        # `key` is an index only if the name is in a list: a union's members, or a type's interfaces.
        is_member_or_interface = isinstance(key, int)
        return REMOVE if is_member_or_interface and node.name.value in self._hidden_types else None

    def _is_hidden(self, node: Node) -> bool:
        if isinstance(node, TypeDefinitionNode | DirectiveDefinitionNode):
            # A definition belongs to a specification if it is the directive named after it, such as `@link`,
            # or if it has the specification's name as a prefix, such as `join__Graph`.
            feature, separator, _ = node.name.value.partition("__")
            if feature in self._features and (separator or isinstance(node, DirectiveDefinitionNode)):
                return True
        return any(
            directive.name.value == self._inaccessible
            for directive in getattr(node, "directives", None) or ()
        )


def compile_internals_pattern(
    schema: GraphQLSchema, api_schema: GraphQLSchema, urls: Iterable[str]
) -> re.Pattern[str]:
    """Returns a pattern for what a subgraph's error must not reveal to a client.

    It matches `@inaccessible` names, the subgraphs' addresses, and the names in Federation's entity protocol.
    """
    hosts = [urlsplit(url).netloc.rpartition("@")[2] for url in urls]
    # A host without a dot or a port, such as `products`, could be an ordinary word, so it matches only after
    # `//`.
    addresses = [host if "." in host or ":" in host else f"//{host}" for host in hosts if host]
    names = "|".join([*_FEDERATION_NAMES, *_hidden_names(schema, api_schema)])
    return re.compile("|".join([rf"(?<!\w)(?:{names})(?!\w)", *map(re.escape, addresses)]))


def _hidden_names(schema: GraphQLSchema, api_schema: GraphQLSchema) -> Iterator[str]:
    """Yields a regular expression for each hidden type, enum value and field.

    A field's name could be an ordinary word, so it matches only after its type's name or in quotes.
    """
    for name, type_ in schema.type_map.items():
        public = api_schema.get_type(name)
        if public is None:
            yield name
        elif isinstance(type_, GraphQLEnumType) and isinstance(public, GraphQLEnumType):
            yield from type_.values.keys() - public.values.keys()
        else:
            for field in getattr(type_, "fields", {}).keys() - getattr(public, "fields", {}).keys():
                yield rf"{name}\.{field}|{_QUOTE}{field}{_QUOTE}"
