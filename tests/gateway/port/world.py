"""The data of the seaport test graph. Each value, null or error is derived from a hash of its record, field
and arguments.
"""

from typing import NamedTuple
from zlib import crc32

from graphql import (
    FieldNode,
    GraphQLError,
    get_named_type,
    get_nullable_type,
    is_abstract_type,
    is_leaf_type,
    is_list_type,
    is_non_null_type,
)

RECORDS_PER_TYPE = 6
_KEYS = {
    "id": lambda record: f"{record.type}-{record.number}",
    "code": lambda record: f"code-{record.number}",
    "flag": lambda record: ["RED", "BLUE"][record.number % 2],
    "serial": lambda record: record.number // 2,
    "number": lambda record: record.number % 2,
    "quay": lambda record: Record("Quay", record.number // 2),
}
# A monolithic schema has no `@requires`, so it cannot pass on a required field's error. These fields may be
# null, but never fail.
_REQUIRED = {"size", "length", "beam", "cargo", "tons", "seal", "grade", "fits", "name"}


class Record(NamedTuple):
    type: str
    number: int
    sent: dict | None = None
    """The entity representation by which the record was looked up."""
    provided: bool = False


class World:
    def __init__(self, schema, subgraph_schemas):
        self._schema = schema
        self._subgraph_schemas = list(subgraph_schemas)

    def read(self, record, name, arguments):
        if name in _KEYS:
            return _KEYS[name](record)
        if (record.type, name) == ("Crew", "pilots"):
            return [Record("Pilot", record.number), Record("Pilot", 0)]
        seed = f"{record.type} {record.number} {name} {sorted(arguments.items())}"
        if _roll(f"{seed} fails", 14) == 0 and name not in _REQUIRED:
            raise GraphQLError(f"No {name}", extensions={"code": "NOT_FOUND"})
        return self._value(record.type, name, self._schema.type_map[record.type].fields[name].type, seed)

    def matches(self, sent, record, selection_set):
        """Whether a representation has the record's correct values for a `@key` or a `@requires`."""
        if isinstance(record, list):
            return len(sent) == len(record) and all(
                self.matches(*pair, selection_set) for pair in zip(sent, record, strict=True)
            )
        if not isinstance(record, Record) or sent is None:
            return sent == record
        return all(
            node.name.value in sent
            and self.matches(
                sent[node.name.value], self.read(record, node.name.value, {}), node.selection_set
            )
            if isinstance(node, FieldNode)
            else node.type_condition.name.value != record.type
            or (sent["__typename"] == record.type and self.matches(sent, record, node.selection_set))
            for node in selection_set.selections
        )

    def _value(self, owner, name, type_, seed):
        if not is_non_null_type(type_) and _roll(f"{seed} null", 10) == 0:
            return None
        type_ = get_nullable_type(type_)
        if is_list_type(type_):
            length = [0, 1, 2, 2, 3][_roll(seed, 5)]
            return [self._value(owner, name, type_.of_type, f"{seed} {index}") for index in range(length)]
        number = _roll(seed, 1000)
        if is_leaf_type(type_):
            return {"Int": number, "Float": number / 4, "Boolean": number % 2 == 0}.get(
                type_.name, f"s{number}"
            )
        members = self._members(owner, name, type_) if is_abstract_type(type_) else [type_.name]
        return Record(members[number // RECORDS_PER_TYPE % len(members)], number % RECORDS_PER_TYPE)

    def _members(self, owner, name, type_):
        """Returns the object types that every subgraph with this field could return."""
        members = {member.name for member in self._schema.get_possible_types(type_)}
        for schema in self._subgraph_schemas:
            field = getattr(schema.get_type(owner), "fields", {}).get(name)
            if field and is_abstract_type(there := get_named_type(field.type)):
                members &= {member.name for member in schema.get_possible_types(there)}
        return sorted(members)


def _roll(seed, sides):
    return crc32(seed.encode()) // 7 % sides
