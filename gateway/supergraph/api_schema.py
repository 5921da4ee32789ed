"""The schema that clients see: the supergraph without its machinery and without what is `@inaccessible`."""

from collections.abc import Mapping
from typing import Any

from graphql import (
    REMOVE,
    DirectiveDefinitionNode,
    DocumentNode,
    GraphQLSchema,
    NamedTypeNode,
    Node,
    TypeDefinitionNode,
    Visitor,
    build_ast_schema,
    visit,
)


def build_api_schema(document: DocumentNode, features: Mapping[str, str]) -> GraphQLSchema:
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
        is_member_or_interface = isinstance(key, int)
        return REMOVE if is_member_or_interface and node.name.value in self._hidden_types else None

    def _is_hidden(self, node: Node) -> bool:
        if isinstance(node, TypeDefinitionNode | DirectiveDefinitionNode):
            feature, separator, _ = node.name.value.partition("__")
            if feature in self._features and (separator or isinstance(node, DirectiveDefinitionNode)):
                return True
        return any(
            directive.name.value == self._inaccessible
            for directive in getattr(node, "directives", None) or ()
        )
