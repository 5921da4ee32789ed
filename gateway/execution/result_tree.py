"""Functions that search and merge the result tree, which holds the merged subgraph results of one request."""

from typing import Any

from gateway.planner.plan import TYPENAME, Path
from gateway.subgraphs.protocol import Json

_NESTED = frozenset({dict, list})


def objects_at(root: Json, path: Path) -> list[Json]:
    """Returns all objects at a path, flattening lists and skipping nulls.

    Each step of the path is a field's key, and the type names that its parent must have. If a step names no
    types, any parent matches.
    """
    objects = [root]
    for key, types in path:
        children: list[Json] = []
        for parent in objects:
            if not types or str(parent.get(TYPENAME)) in types:
                value = parent.get(key)
                if isinstance(value, dict):
                    children.append(value)
                elif isinstance(value, list):
                    _flatten(value, children)
        objects = children
    return objects


def _flatten(items: list[Any], children: list[Json]) -> None:
    for item in items:
        if isinstance(item, dict):
            children.append(item)
        elif isinstance(item, list):
            _flatten(item, children)


def merge(target: Json, result: Json) -> None:
    """Deep-merges `result` into `target`.

    Existing objects are updated in place and never replaced, because fetches in progress refer to them.
    """
    if target.keys().isdisjoint(result):
        target.update(result)
    else:
        for key, value in result.items():
            target[key] = _merge_values(target.get(key), value)


def _merge_values(old: Any, new: Any) -> Any:
    if old is None or old is new:
        return new
    if isinstance(old, dict) and isinstance(new, dict):
        merge(old, new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old[:] = map(_merge_values, old, new)
    elif new is not None and not isinstance(old, dict | list):
        # The old scalar may come from a subgraph that returned this field without being asked for it, so the
        # new scalar replaces it.
        return new
    return old


def deep_copy(value: Any) -> Any:
    if isinstance(value, dict):
        if _NESTED.isdisjoint(map(type, value.values())):
            return value.copy()
        return {key: deep_copy(item) for key, item in value.items()}
    return [deep_copy(item) for item in value] if isinstance(value, list) else value
