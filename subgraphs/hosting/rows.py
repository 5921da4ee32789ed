"""The quick way to answer rows: objects of which only attributes are asked, such as hours and days.

Most values in an answer lie in rows, and need no path, `info` or arguments.
"""

from collections.abc import Callable, Sequence
from datetime import date
from enum import Enum
from functools import lru_cache
from math import isfinite
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any, NamedTuple

from graphql import (
    GraphQLEnumType,
    GraphQLField,
    GraphQLFloat,
    GraphQLObjectType,
    GraphQLScalarType,
    GraphQLSchema,
    GraphQLString,
    get_nullable_type,
    is_non_null_type,
)
from strawberry.schema.schema_converter import GraphQLCoreConverter

_PLAIN = (float, int, str, Enum, date)
"""Neither an awaitable nor an exception, which an attribute may also hold."""
_READY: dict[object, type] = {GraphQLFloat: float, GraphQLString: str}


class Attribute(NamedTuple):
    name: str
    coerce: Callable[[Any], Any]
    required: bool
    ready: type | None
    """The type of the values that need no coercing."""


Attributes = dict[tuple[str, str], Attribute]
"""By the names of a type and its field."""
Columns = list[tuple[str, Attribute]]
"""Each with its alias."""


def attributes_of(schema: GraphQLSchema) -> Attributes:
    return {
        (type_.name, name): attribute
        for type_ in schema.type_map.values()
        if isinstance(type_, GraphQLObjectType)
        for name, field in type_.fields.items()
        if (attribute := _attribute(field))
    }


def _attribute(field: GraphQLField) -> Attribute | None:
    leaf = get_nullable_type(field.type)
    # Strawberry marks the resolvers that only read an attribute.
    if not getattr(field.resolve, "_is_default", False):
        return None
    if not isinstance(leaf, GraphQLScalarType | GraphQLEnumType):
        return None
    coerce: Callable[[Any], Any] = leaf.coerce_output_value
    if isinstance(leaf, GraphQLEnumType):
        # Strawberry would search the members for each value.
        coerce = lru_cache(len(leaf.values), typed=True)(coerce)
    name = field.extensions[GraphQLCoreConverter.DEFINITION_BACKREF].python_name
    return Attribute(name, coerce, is_non_null_type(field.type), _READY.get(leaf))


def row(source: object, columns: Columns) -> dict[str, Any] | None:
    """None leaves the object to graphql-core, which knows how to wait, and how to report an error."""
    values = {}
    try:
        for alias, (name, coerce, required, _) in columns:
            value = getattr(source, name)
            if value is None:
                if required:
                    return None
            elif not isinstance(value, _PLAIN) or (value := coerce(value)) is None:
                return None
            values[alias] = value
    except Exception:
        return None
    return values


def rows(sources: Sequence[object], columns: Columns) -> list[dict[str, Any]] | None:
    """As `row`, but a column at a time, which checks the types of all its values in one step."""
    try:
        values = [_column(sources, attribute) for _, attribute in columns]
    except Exception:
        return None
    aliases = [alias for alias, _ in columns]
    return [dict(zip(aliases, each, strict=True)) for each in zip(*values, strict=True)]


def characters_in(values: Sequence[dict[str, Any]], columns: Columns) -> int:
    """Of their keys and strings."""
    texts = (filter(None, map(itemgetter(alias), values)) for alias, each in columns if each.ready is str)
    return len(values) * sum(len(alias) for alias, _ in columns) + sum(sum(map(len, own)) for own in texts)


def _column(sources: Sequence[object], attribute: Attribute) -> list[Any]:
    name, coerce, required, ready = attribute
    values = list(map(attrgetter(name), sources))
    kinds = set(map(type, values))
    if not required:
        kinds.discard(NoneType)
    if kinds <= {ready} and (ready is not float or isfinite(sum(filter(None, values)))):
        return values
    if not all(issubclass(kind, _PLAIN) for kind in kinds):
        raise TypeError
    coerced = [None if value is None else coerce(value) for value in values]
    if coerced.count(None) != values.count(None):
        raise TypeError
    return coerced
