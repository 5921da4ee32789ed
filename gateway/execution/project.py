"""Compiles the client's selection into a function that shapes the raw tree, and bubbles nulls."""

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

from gateway.errors import Code, coded_error
from gateway.execution.denials import denial
from gateway.execution.failures import Failures, Trail
from gateway.planner.plan import SCALARS, TYPENAME, Field, Selection
from gateway.subgraph import Json

Projection = Callable[[Json, Failures], Json | None]
Complete = Callable[[Any, Failures, Json, Trail], Any]
"""Takes a value, its parent object and its place in a list. None means null, with its error recorded."""

_AS_IS = {**SCALARS, "ID": frozenset({str}), "Int": frozenset()}
"""The values that need no second look."""


class AnswerTooLargeError(Exception):
    pass


class Projector:
    def __init__(self, api_schema: GraphQLSchema, *, signed_in: bool, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._signed_in = signed_in
        self._schema = api_schema
        self._compiled: dict[Selection, dict[str, Projection]] = {}

    def compile(self, type_name: str, fields: tuple[Field, ...]) -> Projection:
        members = [
            (
                field.alias,
                field.key,
                _AS_IS.get(str(field.type).removesuffix("!"), ()) if field.key != TYPENAME else (),
                self._field(type_name, field),
                isinstance(field.type, GraphQLNonNull),
            )
            for field in fields
        ]

        # Aliases and `__typename` are not in the raw tree, so its size does not bound them.
        key_bytes = sum(
            len(field.alias) + len('"":0,') + (len(type_name) if field.key == TYPENAME else 0)
            for field in fields
        )
        max_bytes = self._max_bytes

        def project(raw: Json, failures: Failures) -> Json | None:
            failures.key_bytes += key_bytes
            if failures.key_bytes > max_bytes:
                raise AnswerTooLargeError
            shaped = {}
            for alias, key, as_is, complete, required in members:
                value = raw.get(key)
                if type(value) not in as_is:
                    value = complete(value, failures, raw, ())
                    if value is None and required:
                        return None
                shaped[alias] = value
            return shaped

        return project

    def _field(self, type_name: str, field: Field) -> Complete:
        if field.unmet:
            return _denied(field.key, *denial(field.name, field.unmet, self._signed_in))
        if field.key == TYPENAME and is_object_type(self._schema.type_map[type_name]):
            return lambda *_: type_name
        return self._value(field.type, field, f"{type_name}.{field.name}")

    def _value(self, type_: GraphQLOutputType, field: Field, name: str) -> Complete:
        required = isinstance(type_, GraphQLNonNull)
        inner = type_.of_type if isinstance(type_, GraphQLNonNull) else type_

        def refuse(value: Any, failures: Failures, parent: Json, trail: Trail) -> None:
            if value is not None:
                message = f"A service returned a value that {name} cannot hold."
            elif required and failures.at(parent, field.key) is None:
                message = f"Cannot return null for non-nullable field {name}."
            else:
                return
            error = coded_error(Code.INTERNAL_SERVER_ERROR, message)
            failures.errors.append(error)
            failures.pin(parent, field.key, [error], trail)

        if isinstance(inner, GraphQLList):
            item = self._value(inner.of_type, field, name)
            return _list(item, isinstance(inner.of_type, GraphQLNonNull), refuse)
        if field.selection:
            return _object(field.selection, self._by_type(field.selection), refuse)
        return _leaf(self._schema.type_map[str(inner)], refuse)

    def _by_type(self, selection: Selection) -> dict[str, Projection]:
        if selection not in self._compiled:
            self._compiled[selection] = {
                name: self.compile(name, own) for name, own in selection.fields.items()
            }
        return self._compiled[selection]


def _denied(key: str, code: Code, message: str) -> Complete:
    def complete(_: Any, failures: Failures, parent: Json, trail: Trail) -> None:
        if failures.at(parent, key) is None:
            failures.errors.append(coded_error(code, message))
            failures.pin(parent, key, failures.errors[-1:])

    return complete


def _list(item: Complete, items_required: bool, refuse: Complete) -> Complete:
    def complete(value: Any, failures: Failures, parent: Json, trail: Trail) -> Any:
        if not isinstance(value, list):
            return refuse(value, failures, parent, trail)
        items = [item(each, failures, parent, (*trail, index)) for index, each in enumerate(value)]
        return None if items_required and None in items else items

    return complete


def _object(selection: Selection, by_type: dict[str, Projection], refuse: Complete) -> Complete:
    # An `@interfaceObject` whose true type was not needed has no `__typename`.
    untyped = by_type.get(selection.type)
    abstract = selection.abstract
    by_type = {name: project for name, project in by_type.items() if name != selection.type}

    def complete(value: Any, failures: Failures, parent: Json, trail: Trail) -> Any:
        if isinstance(value, dict):
            if not abstract:
                project = untyped
            elif TYPENAME in value:
                project = by_type.get(str(value[TYPENAME]))
            elif failures.at(value, TYPENAME) is None:
                project = untyped
            else:
                return None
            if project:
                return project(value, failures)
        return refuse(value, failures, parent, trail)

    return complete


def _leaf(type_: GraphQLNamedType, refuse: Complete) -> Complete:
    # An enum is checked against the public schema, so that an `@inaccessible` value never leaves.
    values = type_.values if isinstance(type_, GraphQLEnumType) else None
    if type_.name == "Int":
        return lambda value, failures, parent, trail: (
            value
            if type(value) is int and -(2**31) <= value < 2**31
            else refuse(value, failures, parent, trail)
        )
    if type_.name == "ID":
        return lambda value, *where: str(value) if type(value) in SCALARS["ID"] else refuse(value, *where)
    kinds = frozenset({str}) if values is not None else SCALARS.get(type_.name)

    def complete(value: Any, failures: Failures, parent: Json, trail: Trail) -> Any:
        fits = type(value) in kinds if kinds else value is not None
        if fits and (values is None or value in values):
            return value
        return refuse(value, failures, parent, trail)

    return complete
