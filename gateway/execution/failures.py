"""A request's errors, each pinned to a field of the raw tree, so that no path is tracked until one occurs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gateway.planner.plan import TYPENAME, Field, Selection
from gateway.subgraph import Json

Trail = tuple[str | int, ...]
_Pins = dict[tuple[int, Trail], tuple[Json, Trail]]
"""A field's errors with their trails, each once."""


class Failures:
    __slots__ = ("errors", "key_bytes", "pinned")

    def __init__(self) -> None:
        self.errors: list[Json] = []
        self.pinned: dict[int, tuple[Json, dict[str, _Pins]]] = {}
        """By an object's id: the object, which keeps that id in use, and its errors and trails by key."""
        self.key_bytes = 0
        """The size of the keys shaped so far. It is kept here because every projection gets this object."""

    def pin(self, parent: Json, key: str, errors: Iterable[Json], trail: Trail = ()) -> None:
        """Marks a field as failed. With no errors, its null is one that an error elsewhere explains."""
        _, by_key = self.pinned.setdefault(id(parent), (parent, {}))
        pinned = by_key.setdefault(key, {})
        for error in errors:
            pinned[id(error), trail] = (error, trail)

    def pin_below(self, parent: Json, path: Sequence[Any], error: Json) -> None:
        """Pins an error to the deepest object along its path that is still there."""
        start = 0
        value: Any = parent
        for index, step in enumerate(path):
            if isinstance(value, dict) and isinstance(step, str):
                parent, start, value = value, index, value.get(step)
            elif isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
                value = value[step]
            else:
                break
        self.pin(parent, path[start], [error], tuple(path[start + 1 :]))

    def at(self, parent: Json, key: str) -> list[Json] | None:
        found = self._on(parent).get(key)
        return None if found is None else [error for error, _ in found.values()]

    def report(self, selection: Selection, root: Json) -> list[Json]:
        """The errors on the client's paths. That of a field which the planner added takes its object's."""
        located: list[tuple[Json, Trail]] = []
        nearest: dict[int, Trail] = {}
        for parent, fields, path in _objects(selection, root, ()):
            pinned = self._on(parent)
            nearest |= {id(error): path for errors in pinned.values() for error, _ in errors.values()}
            if pinned.get(TYPENAME):
                located += [(error, path) for error, _ in pinned[TYPENAME].values()]
                continue
            for field in fields:
                for error, trail in pinned.get(field.key, {}).values():
                    located.append((error, (*path, field.alias, *_as_client(field.selection, trail))))
        seen = {id(error) for error, _ in located}
        located += [(error, nearest.get(id(error), ())) for error in self.errors if id(error) not in seen]
        return [{**error, "path": list(path)} if path else error for error, path in located]

    def _on(self, parent: Json) -> dict[str, _Pins]:
        return self.pinned[id(parent)][1] if id(parent) in self.pinned else {}


def _objects(selection: Selection, value: Any, path: Trail) -> Iterator[tuple[Json, Iterable[Field], Trail]]:
    """Each object that the client asked for, with its fields and its path in the answer."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(selection, item, (*path, index))
    elif isinstance(value, dict):
        fields = _fields_of(selection, value)
        yield value, fields, path
        for field in fields:
            if field.selection:
                yield from _objects(field.selection, value.get(field.key), (*path, field.alias))


def _fields_of(selection: Selection, value: Json) -> Iterable[Field]:
    if selection.abstract and TYPENAME in value:
        return selection.fields.get(str(value[TYPENAME]), ())
    # If the fetch of an `@interfaceObject`'s true type failed, any type's field may be the cause.
    return {field.key: field for fields in selection.fields.values() for field in fields}.values()


def _as_client(selection: Selection | None, trail: Trail) -> Iterator[str | int]:
    """Follows raw keys into a part of the tree that is gone, as far as the client asked for them."""
    selections = [selection] if selection else []
    for step in trail:
        if isinstance(step, int):
            yield step
            continue
        fields = [
            field for each in selections for own in each.fields.values() for field in own if field.key == step
        ]
        if not fields:
            return
        yield fields[0].alias
        selections = list({field.selection for field in fields if field.selection})
