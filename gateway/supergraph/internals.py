"""What a subgraph's error may mention, and a client must not learn."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from graphql import GraphQLEnumType, GraphQLSchema

_FEDERATION_NAMES = ("_entities", "_Entity", "_Any")
_QUOTE = "['\"`]"


def find_internals(schema: GraphQLSchema, api_schema: GraphQLSchema, urls: Iterable[str]) -> re.Pattern[str]:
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
    for name, type_ in schema.type_map.items():
        public = api_schema.get_type(name)
        if public is None:
            yield name
        elif isinstance(type_, GraphQLEnumType) and isinstance(public, GraphQLEnumType):
            yield from type_.values.keys() - public.values.keys()
        else:
            for field in getattr(type_, "fields", {}).keys() - getattr(public, "fields", {}).keys():
                yield rf"{name}\.{field}|{_QUOTE}{field}{_QUOTE}"
