"""Builds the entity representations that are sent to a subgraph's `_entities` field.

A representation has the entity's `__typename`, its key fields and any `@requires` fields, read from the
result tree (the subgraph results merged so far). Each distinct entity is sent once. A field key (`field.key`)
is not an entity key, but the field's response name in the result tree.
"""

from typing import Any

import msgspec

from core import work
from gateway.errors import ErrorCode, coded_error
from gateway.execution.field_errors import FieldErrors
from gateway.execution.result_tree import merge, objects_at
from gateway.planner.plan import TYPENAME, EntityBatch, Field, MergeTarget, Representation, SelectionSet
from gateway.subgraphs.protocol import Json

PendingEntity = tuple[Json, frozenset[str], MergeTarget]
"""An object that waits for an entity result, the field keys that it expects, and the path that it is at."""

_ENTITY_WORK = 9
"""The CPU time charged to the request for each entity, in units of about one microsecond."""
_encode = msgspec.json.Encoder().encode


class _MissingInputError(Exception):
    """A key or `@requires` field has no usable value.

    `errors` holds that field's GraphQL errors. It is None if the field is merely absent or the key is null.
    """

    def __init__(self, errors: list[Json] | None) -> None:
        self.errors = errors


def collect_representations(
    batch: EntityBatch, root: Json, field_errors: FieldErrors
) -> tuple[list[Json], list[list[PendingEntity]]]:
    """Returns the distinct representations and, for each one, the objects that its result is merged into."""
    representations: list[Json] = []
    pending: dict[bytes, list[PendingEntity]] = {}
    for target in batch.targets:
        # Both are indexed by type name, and None stands for any type.
        by_type, field_keys = target.representations, target.keys
        any_type = None in by_type
        entities = objects_at(root, target.path)
        work.spend(_ENTITY_WORK * len(entities))
        for entity in entities:
            type_condition = None if any_type else str(entity.get(TYPENAME))
            template = by_type.get(type_condition)
            if template is None:
                continue
            try:
                representation = _build_representation(template, entity, field_errors)
            except _MissingInputError as missing:
                # The fields that cannot be fetched get the errors of the key or `@requires` field that they
                # depend on.
                if missing.errors is not None:
                    for field_key in field_keys[type_condition]:
                        field_errors.attach(entity, field_key, missing.errors)
                continue
            encoded = _encode(representation)
            if encoded in pending:
                pending[encoded].append((entity, field_keys[type_condition], target))
            else:
                pending[encoded] = [(entity, field_keys[type_condition], target)]
                representations.append(representation)
    return representations, list(pending.values())


def _build_representation(template: Representation, entity: Json, field_errors: FieldErrors) -> Json:
    # Fast path, for when all the fields are scalars and no field has failed.
    if template.scalars and not field_errors.attached:
        values = {}
        for name, field_key, json_types in template.scalars:
            values[name] = value = entity.get(field_key)
            if type(value) not in json_types:
                break
        else:
            values[TYPENAME] = template.typename
            return values
    representation = _read_fields(template.key, entity, template.typename, field_errors)
    if None in representation.values() and all(value is None for value in representation.values()):
        raise _MissingInputError(None)
    if template.requires:
        merge(representation, _read_fields(template.requires, entity, template.typename, field_errors))
    representation[TYPENAME] = template.typename
    return representation


def _read_fields(fields: tuple[Field, ...], parent: Json, type_name: str, field_errors: FieldErrors) -> Json:
    values = {}
    for field in fields:
        if field.key == TYPENAME:
            values[TYPENAME] = type_name
            continue
        if field.key not in parent or (field_errors.attached and field_errors.errors_at(parent, field.key)):
            raise _MissingInputError(field_errors.errors_at(parent, field.key))
        value = parent[field.key]
        # `json_types` has the Python types that the value may have. It is empty for a custom scalar.
        if type(value) not in field.json_types and value is not None and field.json_types:
            # Sending a value of the wrong type could make a healthy subgraph reject the whole batch.
            message = "A service returned an invalid value for a field that this field depends on."
            field_errors.errors.append(coded_error(ErrorCode.INTERNAL_SERVER_ERROR, message))
            raise _MissingInputError(field_errors.errors[-1:])
        values[field.name] = _read_nested(field.selection, value, field_errors) if field.selection else value
    return values


def _read_nested(selection: SelectionSet, value: Any, field_errors: FieldErrors) -> Any:
    if isinstance(value, list):
        return [_read_nested(selection, item, field_errors) for item in value]
    if not isinstance(value, dict):
        return None
    if not selection.abstract:
        return _read_fields(selection.fields[selection.type], value, selection.type, field_errors)
    type_name = str(value.get(TYPENAME, selection.type))
    return {
        TYPENAME: type_name,
        **_read_fields(selection.fields.get(type_name, ()), value, type_name, field_errors),
    }
