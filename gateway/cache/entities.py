"""Splits an `_entities` fetch by entity, so that the subgraph is sent only the representations that are not
cached.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from graphql import FieldNode, OperationDefinitionNode, VariableNode, parse

from gateway.cache.store import packed
from gateway.subgraph import Json

_encode = msgspec.json.Encoder().encode


def batches_of(query: str) -> dict[str, str]:
    """Maps the response key of each `_entities` field to the variable that holds its representations.

    The result is empty if the query is not an entity fetch.
    """
    if "_entities" not in query:
        return {}
    definitions = parse(query, no_location=True).definitions
    operation = next(
        definition for definition in definitions if isinstance(definition, OperationDefinitionNode)
    )
    batches = {}
    for field in operation.selection_set.selections:
        if not (isinstance(field, FieldNode) and field.name.value == "_entities" and field.arguments):
            return {}
        if not isinstance(argument := field.arguments[0].value, VariableNode):
            return {}
        batches[(field.alias or field.name).value] = argument.name.value
    return batches


class EntityFetch:
    """An `_entities` fetch, split into the entities that are cached and those that must be fetched."""

    def __init__(
        self,
        key_prefix: bytes,
        batches: Mapping[str, str],
        variables: Json,
        find: Callable[[bytes], bytes | None],
    ) -> None:
        self.variables = {name: value for name, value in variables.items() if name not in batches.values()}
        """The variables to send to the subgraph, without the representations of cached entities."""
        key_prefix += _encode(self.variables)
        self._results: dict[str, list[Any]] = {}
        self._missing: dict[str, list[tuple[int, bytes]]] = {}
        for alias, variable in batches.items():
            results = self._results[alias] = []
            missing = self._missing[alias] = []
            to_fetch = self.variables[variable] = []
            for position, representation in enumerate(variables[variable]):
                key = b"%b%b%b" % (key_prefix, alias.encode(), _encode(representation))
                cached = find(key)
                results.append(cached and msgspec.json.decode(cached))
                if cached is None:
                    missing.append((position, key))
                    to_fetch.append(representation)

    @property
    def is_complete(self) -> bool:
        return not any(self._missing.values())

    def values_in(self, data: Json) -> dict[bytes, bytes]:
        """Returns the fetched entities by cache key, or nothing if `data` does not match the request."""
        if not all(self._has_all_results(data, alias) for alias in self._missing):
            return {}
        return {
            key: packed(result)
            for alias, missing in self._missing.items()
            for (_, key), result in zip(missing, data[alias], strict=True)
        }

    def merged(self, response: Json) -> Json:
        """Adds the cached entities to the response, as if the subgraph had been sent every representation.

        The indexes in error paths are adjusted to match.
        """
        data: Json = dict(self._results)
        for alias, missing in self._missing.items():
            if self._has_all_results(response.get("data"), alias):
                for (position, _), result in zip(missing, response["data"][alias], strict=True):
                    data[alias][position] = result
            elif missing:
                data[alias] = None
        errors = response.get("errors")
        for error in errors if isinstance(errors, list) else ():
            match error:
                case {"path": [str(alias), int(index), *rest]} if (
                    0 <= index < len(self._missing.get(alias, ()))
                ):
                    error["path"] = [alias, self._missing[alias][index][0], *rest]
        return response | {"data": data}

    def _has_all_results(self, data: object, alias: str) -> bool:
        results = data.get(alias) if isinstance(data, dict) else None
        return isinstance(results, list) and len(results) == len(self._missing[alias])
