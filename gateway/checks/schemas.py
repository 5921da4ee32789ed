"""Loads an API schema (the schema that clients see) from an SDL file, a supergraph or a running server."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphql import (
    EnumTypeDefinitionNode,
    GraphQLError,
    GraphQLSchema,
    build_ast_schema,
    build_client_schema,
    parse,
    validate_schema,
)

from core.errors import BadInputError
from gateway.composition.introspection import introspect
from gateway.files import read_text
from gateway.supergraph import Supergraph


@dataclass(frozen=True)
class ApiSchema:
    schema: GraphQLSchema
    file: Path | None = None
    """The file that the definitions' line numbers refer to."""


def load_schema(path_or_url: str) -> ApiSchema:
    if not path_or_url.startswith(("http://", "https://")):
        return ApiSchema(parse_api_schema(read_text(Path(path_or_url)), path_or_url), Path(path_or_url))
    introspection: Any = introspect(path_or_url)
    try:
        return ApiSchema(build_client_schema(introspection))
    except (GraphQLError, TypeError, KeyError, AttributeError) as error:
        raise BadInputError(f"{path_or_url} did not respond with a schema: {str(error)[:200]}") from None


def parse_api_schema(sdl: str, name: str) -> GraphQLSchema:
    """Builds the API schema from plain SDL or supergraph SDL. `name` is used in error messages."""
    try:
        document = parse(sdl)
        # A supergraph is recognized by its `join__Graph` enum, whose prefix can be renamed.
        if any(
            isinstance(definition, EnumTypeDefinitionNode) and definition.name.value.endswith("__Graph")
            for definition in document.definitions
        ):
            return Supergraph.parse(sdl).api_schema
        schema = build_ast_schema(document)
        if errors := validate_schema(schema):
            raise errors[0]
    except GraphQLError as error:
        line = f":{error.locations[0].line}" if error.locations else ""
        raise BadInputError(f"{name}{line}: not a valid schema: {error.message}") from None
    # graphql-core reports invalid SDL as a TypeError.
    except TypeError as error:
        hint = " A subgraph is checked with --compose --config." if "@key" in sdl else ""
        raise BadInputError(f"{name}: not a valid schema: {str(error).splitlines()[0]}{hint}") from None
    except BadInputError as error:
        raise BadInputError(f"{name}: {error}") from None
    return schema
