"""A strict subgraph of the seaport test graph. It fails a field that it does not own, or whose `@requires`
values are wrong.
"""

import asyncio
from functools import cache

from graphql import execute_sync, parse

from tests.gateway.port.world import RECORDS_PER_TYPE, Record
from tests.gateway.subgraph_schema import valid_fetch

_IMPLEMENTATIONS = {"Vessel": ["Ship", "Tug"]}
_OVERRIDDEN = {("fleet", "owner")}


@cache
def _field_sets(node, directive):
    """Returns the `fields` argument of each application of a directive, or None where it has none."""
    return [
        parse(f"{{ {use.arguments[0].value.value} }}").definitions[0].selection_set if use.arguments else None
        for use in node.directives or ()
        if use.name.value == directive
    ]


class PortSubgraph:
    def __init__(self, name, schema, world):
        self._name = name
        self._schema = schema
        self._world = world

    async def fetch(self, query, variables, caller, *, mutation):
        await asyncio.sleep(0)
        return execute_sync(
            self._schema,
            valid_fetch(self._schema, query),
            Record("Mutation" if mutation else "Query", 0),
            variable_values=variables,
            field_resolver=self._resolve,
            type_resolver=lambda record, *_: "Vessel" if self._name == "radio" else record.type,
        ).formatted

    def _resolve(self, record, info, **arguments):
        name = info.field_name
        if name == "_entities":
            return [self._find(sent) for sent in arguments["representations"]]
        node = info.parent_type.fields[name].ast_node
        assert (self._name, name) not in _OVERRIDDEN
        assert record.provided or not _field_sets(node, "external")
        for required in _field_sets(node, "requires"):
            assert self._world.matches(record.sent, record, required)
        value = self._world.read(record, name, arguments)
        return value._replace(provided=True) if value and _field_sets(node, "provides") else value

    def _find(self, sent):
        name = sent["__typename"]
        keys = _field_sets(self._schema.type_map[name].ast_node, "key")
        [record] = [
            record
            for type_name in _IMPLEMENTATIONS.get(name, [name])
            for number in range(RECORDS_PER_TYPE)
            for record in [Record(type_name, number, sent)]
            if any(self._world.matches(sent, record, key) for key in keys)
        ]
        return record
