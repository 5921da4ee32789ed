"""Reads the `@link` directives of a supergraph, which name the specifications (features) that it uses.

A supergraph is rejected if it needs a specification for security or execution that this gateway does not
implement.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from graphql import DirectiveNode, DocumentNode, SchemaDefinitionNode, SchemaExtensionNode
from graphql.utilities import value_from_ast_untyped

from core.errors import BadInputError

_IMPLEMENTED_URLS = re.compile(
    r"https://specs\.apollo\.dev/((link/v1|join/v0|inaccessible/v0)\.\d+|(authenticated|requiresScopes)/v0\.1)/?"
)
_CORE_FEATURES = {"link", "join", "inaccessible"}
_SECURITY_FEATURES = {"authenticated", "requiresScopes", "policy"}


def directive_arguments(directives: Iterable[DirectiveNode] | None, name: str) -> Iterator[dict[str, Any]]:
    """Yields the arguments of each application of the directive called `name`."""
    for directive in directives or ():
        if directive.name.value == name:
            yield {
                argument.name.value: value_from_ast_untyped(argument.value)
                for argument in directive.arguments or ()
            }


def read_features(document: DocumentNode) -> dict[str, str]:
    """Maps each linked specification, and each name imported from one, to its name in this document.

    The entry `NAME__` holds the prefix that this document uses for the types of the specification NAME.
    """
    names: dict[str, str] = {}
    for definition in document.definitions:
        if isinstance(definition, SchemaDefinitionNode | SchemaExtensionNode):
            for link in directive_arguments(definition.directives, "link"):
                names |= _local_names(link)
    if "join" not in names:
        raise BadInputError(
            "this is not a Federation v2 supergraph: its schema has no @link to the join specification; "
            "compose it from the subgraphs' schemas"
        )
    return names


def _local_names(link: dict[str, Any]) -> dict[str, str]:
    """Returns the names that one `@link` defines. Raises if it is a required specification that is not
    implemented.
    """
    url = str(link.get("url"))
    # The URL ends in `/NAME/VERSION`.
    feature = url.rstrip("/").rpartition("/")[0].rpartition("/")[2]
    # An import can rename the directive that has the specification's own name. The specification's types keep
    # their prefix, so the prefix is stored separately, under `NAME__`.
    names = dict.fromkeys((feature, f"{feature}__"), link.get("as") or feature)
    for imported in link.get("import") or ():
        name = imported if isinstance(imported, str) else imported.get("name", "")
        alias = name if isinstance(imported, str) else imported.get("as", name)
        names[name.removeprefix("@")] = alias.removeprefix("@")
    # `for: SECURITY` or `for: EXECUTION` marks a specification that a gateway must not ignore. The core and
    # security features are required even without that mark.
    needed = (
        [feature]
        if link.get("for")
        else [name for name in names if name in _SECURITY_FEATURES | _CORE_FEATURES]
    )
    if needed and not _IMPLEMENTED_URLS.fullmatch(url):
        raise BadInputError(
            f"the supergraph needs @{needed[0]} ({url}), which this gateway does not implement; "
            "remove it from the subgraphs and compose again"
        )
    return names
