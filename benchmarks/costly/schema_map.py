"""What a generator knows of a schema: the fields that find something, and their costliest arguments."""

import random
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from graphql import (
    GraphQLField,
    GraphQLObjectType,
    GraphQLSchema,
    get_named_type,
    get_nullable_type,
    is_abstract_type,
    is_leaf_type,
    is_list_type,
)

from benchmarks.costly.arguments import Arguments, Choice, costliest, spelled


class Edge(NamedTuple):
    """A field, with the object type that it leads to."""

    parent: str
    name: str
    target: str | None

    def __str__(self) -> str:
        return f"{self.parent}.{self.name}"


class SchemaMap:
    def __init__(self, schema: GraphQLSchema) -> None:
        assert schema.query_type
        self.root = schema.query_type.name
        self._schema = schema
        self.arguments: dict[Edge, list[Choice]] = {}
        self.edges: dict[str, list[Edge]] = {}
        """By parent, those that have been seen to find something."""

    @property
    def list_fields(self) -> list[Edge]:
        edges = (edge for own in self.edges.values() for edge in own)
        return [edge for edge in edges if is_list_type(get_nullable_type(self._field(edge).type))]

    async def explore(
        self, samples: Mapping[str, list[object]], work_of: Callable[[str, list[str]], Awaitable[int]]
    ) -> None:
        """Learns each field's arguments. `work_of` is 0 for a query that fails, or finds nothing."""
        chance = random.Random(0)

        async def measure(path: list[tuple[Edge, str]], edge: Edge, arguments: Arguments) -> int:
            steps = [*path, (edge, spelled(arguments))]
            text = " ".join(self.leaves(edge.target)) if edge.target else ""
            for step, given in reversed(steps):
                text = (
                    step.name + given + (f" {{ ... on {step.target} {{ {text} }} }}" if step.target else "")
                )
            return await work_of(f"{{ {text} }}", [step.name for step, _ in steps])

        # The list grows as it is read. A type is visited on each path that reaches it, until a field works.
        paths: list[tuple[str, list[tuple[Edge, str]]]] = [(self.root, [])]
        for parent, path in paths:
            for edge in self._edges_of(parent):
                if edge in self.arguments:
                    continue
                if found := await costliest(self._field(edge), samples, partial(measure, path, edge), chance):
                    self.arguments[edge] = found
                    self.edges.setdefault(parent, []).append(edge)
                    if edge.target:
                        # The cheapest arguments are the quickest, but may leave a list below them empty.
                        # The costliest may leave no work for it.
                        tried = dict.fromkeys(found[at].text for at in (-1, len(found) // 2, 0))
                        paths += [(edge.target, [*path, (edge, text)]) for text in tried]

    def _field(self, edge: Edge) -> GraphQLField:
        return self._object(edge.parent).fields[edge.name]

    def _object(self, name: str) -> GraphQLObjectType:
        type_ = self._schema.type_map[name]
        assert isinstance(type_, GraphQLObjectType)
        return type_

    def _edges_of(self, parent: str) -> Iterator[Edge]:
        for name, field in self._object(parent).fields.items():
            type_ = get_named_type(field.type)
            if is_abstract_type(type_):
                yield from (Edge(parent, name, each.name) for each in self._schema.get_possible_types(type_))
            elif not is_leaf_type(type_):
                yield Edge(parent, name, type_.name)
            elif field.args or is_list_type(get_nullable_type(field.type)):
                yield Edge(parent, name, None)

    def leaves(self, type_name: str) -> list[str]:
        fields = self._object(type_name).fields.items()
        plain = [
            name for name, field in fields if is_leaf_type(get_named_type(field.type)) and not field.args
        ]
        return plain or ["__typename"]

    def route(self, start: str, aim: Edge, chance: random.Random) -> list[Edge] | None:
        """One of the shortest."""
        routes: dict[str, list[Edge]] = {start: []}
        reached = [start]
        for parent in reached:
            own = self.edges.get(parent, [])
            for edge in chance.sample(own, len(own)):
                if edge.target and edge.target not in routes:
                    routes[edge.target] = [*routes[parent], edge]
                    reached.append(edge.target)
        return [*routes[aim.parent], aim] if aim.parent in routes else None
