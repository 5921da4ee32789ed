"""Gathers what an `_entities` field is sent: one representation for each distinct entity."""

from typing import Any

import msgspec

from core import work
from gateway.errors import Code, coded_error
from gateway.execution.failures import Failures
from gateway.execution.tree import merge, objects_at
from gateway.planner.plan import TYPENAME, Batch, Field, Representation, Selection, Target
from gateway.subgraph import Json

Receiver = tuple[Json, frozenset[str], Target]
"""An object that waits for a result, the keys that it waits for, and the target that found it."""

_ENTITY_WORK = 9
_encode = msgspec.json.Encoder().encode


class _MissingInputError(Exception):
    def __init__(self, errors: list[Json] | None) -> None:
        self.errors = errors


def gather(batch: Batch, root: Json, failures: Failures) -> tuple[list[Json], list[list[Receiver]]]:
    """The representations, and for each the objects that it stands for."""
    representations: list[Json] = []
    receivers: dict[bytes, list[Receiver]] = {}
    for target in batch.targets:
        by_type, keys = target.representations, target.keys
        any_type = None in by_type
        entities = objects_at(root, target.path)
        work.spend(_ENTITY_WORK * len(entities))
        for entity in entities:
            guard = None if any_type else str(entity.get(TYPENAME))
            wanted = by_type.get(guard)
            if wanted is None:
                continue
            try:
                representation = _represent(wanted, entity, failures)
            except _MissingInputError as missing:
                # What could not be fetched fails for the reason that its input did.
                if missing.errors is not None:
                    for key in keys[guard]:
                        failures.pin(entity, key, missing.errors)
                continue
            identity = _encode(representation)
            if identity in receivers:
                receivers[identity].append((entity, keys[guard], target))
            else:
                receivers[identity] = [(entity, keys[guard], target)]
                representations.append(representation)
    return representations, list(receivers.values())


def _represent(wanted: Representation, entity: Json, failures: Failures) -> Json:
    if wanted.scalars and not failures.pinned:
        values = {}
        for name, raw_key, json_types in wanted.scalars:
            values[name] = value = entity.get(raw_key)
            if type(value) not in json_types:
                break
        else:
            values[TYPENAME] = wanted.typename
            return values
    key = _read(wanted.key, entity, wanted.typename, failures)
    if None in key.values() and all(value is None for value in key.values()):
        raise _MissingInputError(None)
    if wanted.requires:
        merge(key, _read(wanted.requires, entity, wanted.typename, failures))
    key[TYPENAME] = wanted.typename
    return key


def _read(fields: tuple[Field, ...], parent: Json, type_name: str, failures: Failures) -> Json:
    values = {}
    for field in fields:
        if field.key == TYPENAME:
            values[TYPENAME] = type_name
            continue
        if field.key not in parent or (failures.pinned and failures.at(parent, field.key)):
            raise _MissingInputError(failures.at(parent, field.key))
        value = parent[field.key]
        if type(value) not in field.json_types and value is not None and field.json_types:
            # Sent on, it could make a sound subgraph refuse the whole batch.
            message = "A service returned a wrong value for something that this field needs."
            failures.errors.append(coded_error(Code.INTERNAL_SERVER_ERROR, message))
            raise _MissingInputError(failures.errors[-1:])
        values[field.name] = _read_inner(field.selection, value, failures) if field.selection else value
    return values


def _read_inner(selection: Selection, value: Any, failures: Failures) -> Any:
    if isinstance(value, list):
        return [_read_inner(selection, item, failures) for item in value]
    if not isinstance(value, dict):
        return None
    if not selection.abstract:
        return _read(selection.fields[selection.type], value, selection.type, failures)
    type_name = str(value.get(TYPENAME, selection.type))
    return {TYPENAME: type_name, **_read(selection.fields.get(type_name, ()), value, type_name, failures)}
