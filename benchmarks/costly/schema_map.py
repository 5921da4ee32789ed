"""What the query generator knows about a schema: which fields return data, and with which arguments.

The generator builds expensive queries, to test the limit on a request's CPU budget.
"""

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

from benchmarks.costly.arguments import Arguments, Choice, format_arguments, rank_arguments_by_cost


class Edge(NamedTuple):
    """A field of the type `parent`. `target` is the object type that it returns, or None for a scalar or
    enum.
    """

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
        # For each field, the combinations of arguments that returned data, the most expensive first.
        self.arguments: dict[Edge, list[Choice]] = {}
        self.edges: dict[str, list[Edge]] = {}
        """The fields that have returned data, keyed by the name of their parent type."""

    @property
    def list_fields(self) -> list[Edge]:
        edges = (edge for parent_edges in self.edges.values() for edge in parent_edges)
        return [edge for edge in edges if is_list_type(get_nullable_type(self._field(edge).type))]

    async def explore(
        self, samples: Mapping[str, list[object]], work_of: Callable[[str, list[str]], Awaitable[int]]
    ) -> None:
        """Finds the arguments of each field by running queries.

        `samples` holds the argument values to try, by type name. `work_of` takes a query and the field names
        on the path to the measured field. It returns what a `Measure` does.
        """
        rng = random.Random(0)

        async def measure(path: list[tuple[Edge, str]], edge: Edge, arguments: Arguments) -> int:
            steps = [*path, (edge, format_arguments(arguments))]
            text = " ".join(self.leaves(edge.target)) if edge.target else ""
            for step, argument_text in reversed(steps):
                text = (
                    step.name
                    + argument_text
                    + (f" {{ ... on {step.target} {{ {text} }} }}" if step.target else "")
                )
            return await work_of(f"{{ {text} }}", [step.name for step, _ in steps])

        # This is a breadth-first search, so `paths` grows while it is iterated. A type is visited once for
        # each path that reaches it, and each of its fields is retried until it returns data.
        paths: list[tuple[str, list[tuple[Edge, str]]]] = [(self.root, [])]
        for parent, path in paths:
            for edge in self._edges_of(parent):
                if edge in self.arguments:
                    continue
                if choices := await rank_arguments_by_cost(
                    self._field(edge), samples, partial(measure, path, edge), rng
                ):
                    self.arguments[edge] = choices
                    self.edges.setdefault(parent, []).append(edge)
                    if edge.target:
                        # The cheapest, median and most expensive arguments are all followed. The cheapest run
                        # fastest but may leave a nested list empty, and the most expensive may leave no
                        # budget for that list.
                        tried = dict.fromkeys(choices[index].text for index in (-1, len(choices) // 2, 0))
                        paths += [(edge.target, [*path, (edge, text)]) for text in tried]

    def _field(self, edge: Edge) -> GraphQLField:
        return self._object(edge.parent).fields[edge.name]

    def _object(self, name: str) -> GraphQLObjectType:
        type_ = self._schema.type_map[name]
        assert isinstance(type_, GraphQLObjectType)
        return type_

    def _edges_of(self, parent: str) -> Iterator[Edge]:
        """Yields the type's fields, except scalars that take no arguments and are not lists."""
        for name, field in self._object(parent).fields.items():
            type_ = get_named_type(field.type)
            if is_abstract_type(type_):
                yield from (
                    Edge(parent, name, member.name) for member in self._schema.get_possible_types(type_)
                )
            elif not is_leaf_type(type_):
                yield Edge(parent, name, type_.name)
            elif field.args or is_list_type(get_nullable_type(field.type)):
                yield Edge(parent, name, None)

    def leaves(self, type_name: str) -> list[str]:
        fields = self._object(type_name).fields.items()
        scalar_fields = [
            name
            for name, field in fields
            if is_leaf_type(get_named_type(field.type)) and field.args.keys() <= {"units"}
        ]
        return scalar_fields or ["__typename"]

    def route(self, start: str, goal: Edge, rng: random.Random) -> list[Edge] | None:
        """Returns a randomly chosen shortest path from the type `start` through the field `goal`, or None."""
        routes: dict[str, list[Edge]] = {start: []}
        reached = [start]
        for parent in reached:
            parent_edges = self.edges.get(parent, [])
            for edge in rng.sample(parent_edges, len(parent_edges)):
                if edge.target and edge.target not in routes:
                    routes[edge.target] = [*routes[parent], edge]
                    reached.append(edge.target)
        return [*routes[goal.parent], goal] if goal.parent in routes else None
