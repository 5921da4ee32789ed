"""Response shaping: builds the client's `data` from the result tree, which holds the merged subgraph results.

Each selection set is compiled into a function called a shaper. It applies aliases, omits the fields that the
planner added, checks values against the API schema, and propagates nulls as the GraphQL specification
requires. A field's `key` is its name in the result tree, and its `alias` is its name in the response.
"""

from collections.abc import Callable
from typing import Any

from graphql import (
    GraphQLEnumType,
    GraphQLList,
    GraphQLNamedType,
    GraphQLNonNull,
    GraphQLOutputType,
    GraphQLSchema,
    is_object_type,
)

from gateway.errors import ErrorCode, coded_error
from gateway.execution.field_errors import ErrorPath, FieldErrors
from gateway.planner.plan import SCALAR_JSON_TYPES, TYPENAME, Field, SelectionSet
from gateway.subgraphs.protocol import Json
from gateway.supergraph.authorization import Requirement, Requirements

Shaper = Callable[[Json, FieldErrors], Json | None]
"""Shapes one object of the result tree. It returns None if a null propagates to that object."""
Completer = Callable[[Any, FieldErrors, Json, ErrorPath], Any]
"""Completes one value, like CompleteValue in the GraphQL specification.

Its arguments are the value, the request's errors, the parent object and the value's list indexes. It returns
None for null, after recording any error.
"""

_PASS_THROUGH_TYPES = {**SCALAR_JSON_TYPES, "ID": frozenset({str}), "Int": frozenset()}
"""For each built-in scalar, the Python types that are copied to the response without further checks.

An Int always needs a range check, and a numeric ID must be converted to a string.
"""


class ResponseTooLargeError(Exception):
    pass


class ShaperCompiler:
    """Compiles selection sets into shapers, once for each query plan."""

    def __init__(self, api_schema: GraphQLSchema, *, signed_in: bool, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._signed_in = signed_in
        self._schema = api_schema
        self._compiled: dict[SelectionSet, dict[str, Shaper]] = {}

    def compile(self, type_name: str, fields: tuple[Field, ...]) -> Shaper:
        compiled_fields = [
            (
                field.alias,
                field.key,
                _PASS_THROUGH_TYPES.get(str(field.type).removesuffix("!"), ())
                if field.key != TYPENAME
                else (),
                self._field_completer(type_name, field),
                isinstance(field.type, GraphQLNonNull),
            )
            for field in fields
        ]

        # Aliases and `__typename` values are not in the result tree, so the tree's size does not bound them.
        # Their size is counted here, and added to the request's running total in `field_errors`.
        alias_and_typename_bytes = sum(
            len(field.alias) + len('"":0,') + (len(type_name) if field.key == TYPENAME else 0)
            for field in fields
        )
        max_bytes = self._max_bytes

        def shape(source: Json, field_errors: FieldErrors) -> Json | None:
            field_errors.alias_and_typename_bytes += alias_and_typename_bytes
            if field_errors.alias_and_typename_bytes > max_bytes:
                raise ResponseTooLargeError
            shaped = {}
            for alias, key, pass_through_types, complete, required in compiled_fields:
                value = source.get(key)
                if type(value) not in pass_through_types:
                    value = complete(value, field_errors, source, ())
                    if value is None and required:
                        return None
                shaped[alias] = value
            return shaped

        return shape

    def _field_completer(self, type_name: str, field: Field) -> Completer:
        if field.unmet:
            return _denied_completer(
                field.key, *authorization_error(field.name, field.unmet, self._signed_in)
            )
        if field.key == TYPENAME and is_object_type(self._schema.type_map[type_name]):
            return lambda *_: type_name
        return self._value_completer(field.type, field, f"{type_name}.{field.name}")

    def _value_completer(self, type_: GraphQLOutputType, field: Field, name: str) -> Completer:
        required = isinstance(type_, GraphQLNonNull)
        inner = type_.of_type if isinstance(type_, GraphQLNonNull) else type_

        def reject_value(value: Any, field_errors: FieldErrors, parent: Json, indexes: ErrorPath) -> None:
            if value is not None:
                message = f"A service returned a value that is not valid for {name}."
            elif required and field_errors.errors_at(parent, field.key) is None:
                message = f"Cannot return null for non-nullable field {name}."
            else:
                return
            error = coded_error(ErrorCode.INTERNAL_SERVER_ERROR, message)
            field_errors.errors.append(error)
            field_errors.attach(parent, field.key, [error], indexes)

        if isinstance(inner, GraphQLList):
            complete_item = self._value_completer(inner.of_type, field, name)
            return _list_completer(complete_item, isinstance(inner.of_type, GraphQLNonNull), reject_value)
        if field.selection:
            return _object_completer(field.selection, self._shapers_by_type(field.selection), reject_value)
        return _leaf_completer(self._schema.type_map[str(inner)], reject_value)

    def _shapers_by_type(self, selection: SelectionSet) -> dict[str, Shaper]:
        if selection not in self._compiled:
            self._compiled[selection] = {
                name: self.compile(name, type_fields) for name, type_fields in selection.fields.items()
            }
        return self._compiled[selection]


def _denied_completer(key: str, code: ErrorCode, message: str) -> Completer:
    def complete(_: Any, field_errors: FieldErrors, parent: Json, indexes: ErrorPath) -> None:
        if field_errors.errors_at(parent, key) is None:
            field_errors.errors.append(coded_error(code, message))
            field_errors.attach(parent, key, field_errors.errors[-1:])

    return complete


def _list_completer(complete_item: Completer, items_required: bool, reject_value: Completer) -> Completer:
    def complete(value: Any, field_errors: FieldErrors, parent: Json, indexes: ErrorPath) -> Any:
        if not isinstance(value, list):
            return reject_value(value, field_errors, parent, indexes)
        items = [
            complete_item(element, field_errors, parent, (*indexes, index))
            for index, element in enumerate(value)
        ]
        return None if items_required and None in items else items

    return complete


def _object_completer(
    selection: SelectionSet, by_type: dict[str, Shaper], reject_value: Completer
) -> Completer:
    # An `@interfaceObject` has no `__typename` if the query did not need its concrete type.
    declared_type_shaper = by_type.get(selection.type)
    abstract = selection.abstract
    by_type = {name: shape for name, shape in by_type.items() if name != selection.type}

    def complete(value: Any, field_errors: FieldErrors, parent: Json, indexes: ErrorPath) -> Any:
        if isinstance(value, dict):
            if not abstract:
                shape = declared_type_shaper
            elif TYPENAME in value:
                shape = by_type.get(str(value[TYPENAME]))
            elif field_errors.errors_at(value, TYPENAME) is None:
                shape = declared_type_shaper
            else:
                return None
            if shape:
                return shape(value, field_errors)
        return reject_value(value, field_errors, parent, indexes)

    return complete


def _leaf_completer(type_: GraphQLNamedType, reject_value: Completer) -> Completer:
    # Enum values are checked against the API schema, so an `@inaccessible` value never reaches a client.
    values = type_.values if isinstance(type_, GraphQLEnumType) else None
    if type_.name == "Int":
        return lambda value, field_errors, parent, indexes: (
            value
            if type(value) is int and -(2**31) <= value < 2**31
            else reject_value(value, field_errors, parent, indexes)
        )
    if type_.name == "ID":
        return lambda value, *context: (
            str(value) if type(value) in SCALAR_JSON_TYPES["ID"] else reject_value(value, *context)
        )
    json_types = frozenset({str}) if values is not None else SCALAR_JSON_TYPES.get(type_.name)

    def complete(value: Any, field_errors: FieldErrors, parent: Json, indexes: ErrorPath) -> Any:
        has_valid_type = type(value) in json_types if json_types else value is not None
        if has_valid_type and (values is None or value in values):
            return value
        return reject_value(value, field_errors, parent, indexes)

    return complete


def authorization_error(field: str, unmet: Requirements, signed_in: bool) -> tuple[ErrorCode, str]:
    """Returns the error code and message for a field that the caller is not authorized to read."""
    if not signed_in:
        return ErrorCode.UNAUTHENTICATED, f"`{field}` needs an access token. Sign in, or send one."
    return (
        ErrorCode.FORBIDDEN,
        f"`{field}` needs a token with scope {', and '.join(sorted(map(_format_scopes, unmet)))}.",
    )


def _format_scopes(requirement: Requirement) -> str:
    """Formats a requirement, which is a choice between sets of scopes."""
    return " or ".join(sorted(f"`{' '.join(sorted(scopes))}`" for scopes in requirement))
