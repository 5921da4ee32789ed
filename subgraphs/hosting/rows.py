"""A shortcut with which the subgraphs' GraphQL executor serializes rows.

A row is an object of which the query selects only plain attributes (scalar or enum fields without a
resolver, or marked as `COMPUTED_ATTRIBUTE`), such as an hourly data point. Most values in a response are in
rows. They need no path, `info` or arguments, so they are read and serialized directly. Whenever a value is
unusual, these functions return None and graphql-core executes the object instead, because it knows how to
await a value and report an error.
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

from subgraphs.shared.selection import COMPUTED_ATTRIBUTE

_PLAIN_TYPES = (float, int, str, Enum, date)
"""The values that the shortcut serializes. An attribute may also hold an awaitable or an exception."""
_NATIVE_TYPES: dict[object, type] = {GraphQLFloat: float, GraphQLString: str}


class Attribute(NamedTuple):
    """A scalar or enum field that needs nothing but its Python object."""

    read: Callable[[Any], Any]
    coerce: Callable[[Any], Any]
    required: bool
    native_type: type | None
    """Values of exactly this Python type need no coercion."""
    is_computed: bool


Attributes = dict[tuple[str, str], Attribute]
"""Keyed by GraphQL type name and field name."""
Columns = list[tuple[str, Attribute]]
"""The attributes that a query selects from a row, each with its response key (alias)."""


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
    definition: Any = field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)
    is_computed = definition is not None and definition.metadata == COMPUTED_ATTRIBUTE
    # Strawberry sets this private flag on the resolvers that it generates to read an attribute.
    if not (is_computed or getattr(field.resolve, "_is_default", False)):
        return None
    if not isinstance(leaf, GraphQLScalarType | GraphQLEnumType):
        return None
    coerce: Callable[[Any], Any] = leaf.coerce_output_value
    if isinstance(leaf, GraphQLEnumType):
        # Without the cache, Strawberry would search the enum's members for each value.
        coerce = lru_cache(len(leaf.values), typed=True)(coerce)
    read = definition.base_resolver.wrapped_func if is_computed else attrgetter(definition.python_name)
    return Attribute(read, coerce, is_non_null_type(field.type), _NATIVE_TYPES.get(leaf), is_computed)


def serialize_row(row: object, columns: Columns) -> dict[str, Any] | None:
    values = {}
    try:
        for alias, (read, coerce, required, _, _) in columns:
            value = read(row)
            if value is None:
                if required:
                    return None
            elif not isinstance(value, _PLAIN_TYPES) or (value := coerce(value)) is None:
                return None
            values[alias] = value
    except Exception:
        return None
    return values


def serialize_rows(objects: Sequence[object], columns: Columns) -> list[dict[str, Any]] | None:
    """Serializes rows one column at a time, so that a column's value types are checked in one step."""
    # An exception in a list is an error at that index, even if it has an attribute such as `name`.
    if any(issubclass(type_, Exception) for type_ in set(map(type, objects))):
        return None
    try:
        values = [_serialize_column(objects, attribute) for _, attribute in columns]
    except Exception:
        return None
    aliases = [alias for alias, _ in columns]
    return [dict(zip(aliases, row, strict=True)) for row in zip(*values, strict=True)]


def count_characters(rows: Sequence[dict[str, Any]], columns: Columns) -> int:
    """Returns the total length of the rows' keys and string values."""
    text_columns = (
        filter(None, map(itemgetter(alias), rows))
        for alias, attribute in columns
        if attribute.native_type is str
    )
    in_keys = len(rows) * sum(len(alias) for alias, _ in columns)
    return in_keys + sum(sum(map(len, texts)) for texts in text_columns)


def _serialize_column(objects: Sequence[object], attribute: Attribute) -> list[Any]:
    """Returns one attribute of every object, serialized. Raises if a value needs graphql-core's handling."""
    read, coerce, required, native_type, _ = attribute
    values = list(map(read, objects))
    types = set(map(type, values))
    if not required:
        types.discard(NoneType)
    # A NaN or an infinity, which is not a valid GraphQL Float, makes the sum non-finite.
    if types <= {native_type} and (native_type is not float or isfinite(sum(filter(None, values)))):
        return values
    if not all(issubclass(type_, _PLAIN_TYPES) for type_ in types):
        raise TypeError
    coerced = [None if value is None else coerce(value) for value in values]
    if coerced.count(None) != values.count(None):
        raise TypeError
    return coerced
