"""A strict subgraph of the library test graph. It validates each fetch, and computes `@requires` fields only
from the representations that it is sent.
"""

import asyncio
from functools import cache

from graphql import execute_sync

from tests.gateway.subgraph_schema import subgraph_schema, valid_fetch

_COMPUTED = {
    "deposit": lambda get: get("price", currency="EUR") + get("weight"),
    "depositInDollars": lambda get: get("price", currency="USD"),
    "premium": lambda get: get("deposit") + 1,
}
_schema = cache(subgraph_schema)


def resolve(record, info, **arguments):
    """Resolves a field as a monolithic schema would, with access to every record."""
    return _read(record, info.field_name, **arguments)


def _read(record, field, **arguments):
    if field in _COMPUTED:
        return _COMPUTED[field](lambda name, **arguments: _read(record, name, **arguments))
    value = record.get(field)
    value = value(**arguments) if callable(value) else value
    if isinstance(value, Exception):
        raise type(value)(value.message, extensions=value.extensions)
    return value


def _matches(record, sent):
    return all(record.get(key) == sent[key] for key in ("id", "isbn", "email", "card") if key in sent)


class LibrarySubgraph:
    def __init__(self, name, sdl, records, calls):
        self.name = name
        self.schema = _schema(sdl)
        self.records = records
        self.calls = calls
        self.subscribers = 0

    async def fetch(self, query, variables, caller, *, mutation):
        assert mutation == query.startswith("mutation")
        self.calls.append((self.name, variables))
        await asyncio.sleep(0)
        return self._execute(query, variables, self.records.root)

    async def subscribe(self, query, variables, caller, on_subscribed):
        self.subscribers += 1
        try:
            for loan in self.records.loans:
                yield self._execute(query, variables, {"lent": loan})
        finally:
            self.subscribers -= 1

    def _execute(self, query, variables, root):
        return execute_sync(
            self.schema,
            valid_fetch(self.schema, query),
            root,
            variable_values=variables,
            field_resolver=self._resolve,
            type_resolver=lambda record, *_: "Work" if self.name == "ratings" else record["__typename"],
        ).formatted

    def _resolve(self, record, info, **arguments):
        if info.field_name == "_entities":
            return [
                next(entity | {"sent": sent} for entity in self.records.entities if _matches(entity, sent))
                for sent in arguments["representations"]
            ]
        if info.field_name in _COMPUTED:
            return _COMPUTED[info.field_name](lambda name, **_: record["sent"][name])
        return resolve(record, info, **arguments)
