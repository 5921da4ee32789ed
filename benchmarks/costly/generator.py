"""Generates expensive queries from a random seed and the schema alone, so a new field is covered without a
change here.

Each query is a random walk through the schema's types, including cycles, that reaches one list field, its
goal. Each list field is the goal in turn. Aliases and fragments are then added until the query is about as
large as the gateway accepts for execution.

An `Edge` represents one field. Its `parent` is the type that declares the field, and its `target` is the
object type that the field returns, or None for a scalar or an enum.
"""

import random
from collections.abc import Callable, Iterator
from itertools import count, cycle
from typing import NamedTuple

from benchmarks.costly.schema_map import Edge, SchemaMap

_MAX_ALIASES = 200
_LONG_ALIAS_LENGTH = 400


class Query(NamedTuple):
    text: str
    target_field: str
    """The list field that is the query's goal, as `Type.field`."""


def queries(schema: SchemaMap, is_admitted: Callable[[str], bool], seed: int) -> Iterator[Query]:
    """Yields queries forever. `is_admitted` returns whether the gateway accepts a query's text
    for execution.
    """
    seeds = random.Random(seed)
    for goal in cycle(schema.list_fields):
        attempts = (
            _largest_accepted_query(schema, is_admitted, goal, seeds.getrandbits(64)) for _ in count()
        )
        yield Query(next(filter(None, attempts)), str(goal))


def _largest_accepted_query(
    schema: SchemaMap, is_admitted: Callable[[str], bool], goal: Edge, seed: int
) -> str | None:
    """Binary-searches for the query with the most aliases that the gateway accepts, to within 20%."""
    best, low, high = None, 0, _MAX_ALIASES + 1
    while high - low > max(1, low // 5):
        aliases = max(low + 1, int((low * high) ** 0.5))
        text = _QueryBuilder(schema, seed, aliases).query(goal)
        if is_admitted(text):
            best, low = text, aliases
        else:
            high = aliases
    return best


class _QueryBuilder:
    """Builds the text of one query. The seed determines its shape, and `aliases` changes only its width."""

    def __init__(self, schema: SchemaMap, seed: int, aliases: int) -> None:
        self._schema = schema
        self._rng = random.Random(seed)
        self._aliases = aliases
        self._fragments: list[str] = []

    def query(self, goal: Edge) -> str:
        rng, path = self._rng, self._walk(goal)
        # The aliases are divided among one to three nesting levels, whose widths multiply.
        wide_levels = set(rng.sample(range(len(path) + 1), min(len(path), rng.choice([1, 1, 2, 3]))))
        width = max(1, self._aliases // len(wide_levels))
        selection = self._leaves(path[-1].target, width if len(path) in wide_levels else 1)
        for level, edge in reversed(list(enumerate(path))):
            selection = self._fields(edge, selection, width if level in wide_levels else 1)
            # A quarter of the levels also get a random sibling field.
            if rng.random() < 0.25:
                sibling = rng.choice(self._schema.edges[edge.parent])
                selection += " beside: " + self._fields(sibling, self._leaves(sibling.target, 1), 1)
        return " ".join([f"{{ {selection} }}", *self._fragments])

    def _walk(self, goal: Edge) -> list[Edge]:
        """Returns a path of some random steps, a shortest route to the goal, and possibly more random steps
        below it.
        """
        rng, schema = self._rng, self._schema
        path = self._random_steps(schema.root, rng.choice([0, 1, 2, 3, 5, 9]))
        while not (route := schema.route(path[-1].target or "" if path else schema.root, goal, rng)):
            path.pop()
        return path + route + self._random_steps(goal.target, rng.choice([0, 0, 1, 2, 4]))

    def _random_steps(self, start: str | None, steps: int) -> list[Edge]:
        path: list[Edge] = []
        while len(path) < steps and (edges := self._schema.edges.get(start or "")):
            # Fields whose type has further fields to follow get a higher weight, so that walks go around
            # cycles.
            weights = [4 if edge.target in self._schema.edges else 1 for edge in edges]
            path += self._rng.choices(edges, weights)
            start = path[-1].target
        return path

    def _fields(self, edge: Edge, selection: str, width: int) -> str:
        """Returns the text that selects the field `width` times, under aliases if more than once, each with
        `selection`.
        """
        # `choices` holds the sets of arguments to try for this field, the most expensive first.
        rng, choices = self._rng, self._schema.arguments[edge]
        first = 0 if rng.random() < 0.6 else rng.randrange(len(choices))
        # Different arguments (stride 1) defeat the loaders' caches. Equal arguments (stride 0) multiply the
        # size of the response at the lowest cost.
        stride, uses_fragment = rng.choice([0, 1]), rng.random() < 0.4
        if edge.target and (uses_fragment or width > 1):
            name = f"F{len(self._fragments)}"
            self._fragments.append(f"fragment {name} on {edge.target} {{ {selection} }}")
            selection = f" {{ ...{name} }}"
        elif edge.target:
            selection = f" {{ ... on {edge.target} {{ {selection} }} }}"
        texts = [
            edge.name + choices[(first + n * stride) % len(choices)].text + selection for n in range(width)
        ]
        return texts[0] if width == 1 else " ".join(f"a{n}: {text}" for n, text in enumerate(texts))

    def _leaves(self, type_name: str | None, width: int) -> str:
        """Returns a selection of the type's leaf fields, with `width - 1` more aliases of one of them."""
        if type_name is None:
            return ""
        rng, leaves = self._rng, self._schema.leaves(type_name)
        repeated_leaf = rng.choice([*leaves, "__typename"])
        base_leaves = rng.choice([leaves, leaves, [repeated_leaf]])
        padding = rng.choice([0, 0, 0, _LONG_ALIAS_LENGTH])
        return " ".join(
            [*base_leaves, *(f"{f'v{n}':_<{padding or 1}}: {repeated_leaf}" for n in range(1, width))]
        )
