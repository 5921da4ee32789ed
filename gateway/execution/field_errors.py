"""Collects the field errors of one request, and computes their response paths.

Each error is attached to a field of an object in the result tree (the merged subgraph results). A field's
`key` is its name in that tree, and its `alias` is its name in the client's response. Paths are computed at
the end and only if there are errors, so a successful request never tracks a path.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gateway.planner.plan import TYPENAME, Field, SelectionSet
from gateway.subgraphs.protocol import Json

ErrorPath = tuple[str | int, ...]
"""A path of list indexes and either aliases or keys. A response path has aliases, and starts at the root. A
relative path has keys, and starts at the field to which the error is attached.
"""
_AttachedErrors = dict[tuple[int, ErrorPath], tuple[Json, ErrorPath]]
"""One field's errors with their relative paths, keyed so that each pair occurs once."""


class FieldErrors:
    __slots__ = ("alias_and_typename_bytes", "attached", "errors")

    def __init__(self) -> None:
        self.errors: list[Json] = []
        """All of the request's field errors, attached or not. Callers append to this list themselves."""
        self.attached: dict[int, tuple[Json, dict[str, _AttachedErrors]]] = {}
        """Maps `id(object)` to the object and its errors by field key.

        Holding the object prevents its id from being reused.
        """
        self.alias_and_typename_bytes = 0
        """The total size of the aliases and type names in the response so far, for the limit on its size.

        It is stored here because every function that builds the response receives this object.
        """

    def attach(self, parent: Json, key: str, errors: Iterable[Json], relative_path: ErrorPath = ()) -> None:
        """Marks a field as failed. `errors` is empty if another field's error explains the null."""
        _, by_key = self.attached.setdefault(id(parent), (parent, {}))
        attached = by_key.setdefault(key, {})
        for error in errors:
            attached[id(error), relative_path] = (error, relative_path)

    def attach_at_path(self, parent: Json, path: Sequence[Any], error: Json) -> None:
        """Attaches an error to the deepest object on its path that exists in the result tree."""
        start = 0
        value: Any = parent
        for index, segment in enumerate(path):
            if isinstance(value, dict) and isinstance(segment, str):
                parent, start, value = value, index, value.get(segment)
            elif isinstance(value, list) and isinstance(segment, int) and 0 <= segment < len(value):
                value = value[segment]
            else:
                break
        self.attach(parent, path[start], [error], tuple(path[start + 1 :]))

    def errors_at(self, parent: Json, key: str) -> list[Json] | None:
        """Returns a field's errors, or None if the field has not been marked as failed."""
        field_errors = self._errors_by_key(parent).get(key)
        return None if field_errors is None else [error for error, _ in field_errors.values()]

    def with_paths(self, selection: SelectionSet, root: Json) -> list[Json]:
        """Returns the errors with their paths in the client's response.

        An error on a field that the planner added, such as an entity key, gets the path of the parent object.
        """
        located: list[tuple[Json, ErrorPath]] = []
        parent_paths: dict[int, ErrorPath] = {}
        for parent, fields, path in _selected_objects(selection, root, ()):
            attached = self._errors_by_key(parent)
            parent_paths |= {id(error): path for errors in attached.values() for error, _ in errors.values()}
            # If the object's concrete type could not be fetched, the error belongs to the whole object.
            if attached.get(TYPENAME):
                located += [(error, path) for error, _ in attached[TYPENAME].values()]
                continue
            for field in fields:
                for error, relative_path in attached.get(field.key, {}).values():
                    located.append(
                        (error, (*path, field.alias, *_to_response_path(field.selection, relative_path)))
                    )
        seen = {id(error) for error, _ in located}
        located += [
            (error, parent_paths.get(id(error), ())) for error in self.errors if id(error) not in seen
        ]
        return [{**error, "path": list(path)} if path else error for error, path in located]

    def _errors_by_key(self, parent: Json) -> dict[str, _AttachedErrors]:
        return self.attached[id(parent)][1] if id(parent) in self.attached else {}


def _selected_objects(
    selection: SelectionSet, value: Any, path: ErrorPath
) -> Iterator[tuple[Json, Iterable[Field], ErrorPath]]:
    """Yields each object that the client selected, with its selected fields and its response path."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _selected_objects(selection, item, (*path, index))
    elif isinstance(value, dict):
        fields = _fields_of(selection, value)
        yield value, fields, path
        for field in fields:
            if field.selection:
                yield from _selected_objects(field.selection, value.get(field.key), (*path, field.alias))


def _fields_of(selection: SelectionSet, value: Json) -> Iterable[Field]:
    if selection.abstract and TYPENAME in value:
        return selection.fields.get(str(value[TYPENAME]), ())
    # If the fetch for the concrete type of an `@interfaceObject` failed, the error may be on a field of any
    # possible type.
    return {field.key: field for fields in selection.fields.values() for field in fields}.values()


def _to_response_path(selection: SelectionSet | None, relative_path: ErrorPath) -> Iterator[str | int]:
    """Translates a path of result tree keys to the client's aliases, as far as the client selected it.

    It follows the selection set and not the data, because that part of the tree is missing.
    """
    selections = [selection] if selection else []
    for segment in relative_path:
        if isinstance(segment, int):
            yield segment
            continue
        fields = [
            field
            for selection_set in selections
            for type_fields in selection_set.fields.values()
            for field in type_fields
            if field.key == segment
        ]
        if not fields:
            return
        yield fields[0].alias
        selections = list({field.selection for field in fields if field.selection})
