"""Writes seeded queries from the schema alone, so a new field is covered with no change here.

Each query takes a random walk to one list field, through cycles between types, and the fields take turns.
It then gains aliases and fragments until one more step would make the gateway refuse it before running it.
"""

import random
from collections.abc import Callable, Iterator
from itertools import count, cycle
from typing import NamedTuple

from benchmarks.costly.schema_map import Edge, SchemaMap

_MOST_ALIASES = 200
_LONG_ALIAS = 400


class Query(NamedTuple):
    text: str
    aimed_at: str
    """The list field, as `Type.field`."""


def queries(schema: SchemaMap, is_admitted: Callable[[str], bool], seed: int) -> Iterator[Query]:
    seeds = random.Random(seed)
    for aim in cycle(schema.list_fields):
        attempts = (_largest(schema, is_admitted, aim, seeds.getrandbits(64)) for _ in count())
        yield Query(next(filter(None, attempts)), str(aim))


def _largest(schema: SchemaMap, is_admitted: Callable[[str], bool], aim: Edge, seed: int) -> str | None:
    """The text with the most aliases that the gateway admits, to within a fifth."""
    best, low, high = None, 0, _MOST_ALIASES + 1
    while high - low > max(1, low // 5):
        aliases = max(low + 1, int((low * high) ** 0.5))
        text = _Writer(schema, seed, aliases).query(aim)
        if is_admitted(text):
            best, low = text, aliases
        else:
            high = aliases
    return best


class _Writer:
    """The seed fixes a query's shape, and `aliases` only its width."""

    def __init__(self, schema: SchemaMap, seed: int, aliases: int) -> None:
        self._schema = schema
        self._chance = random.Random(seed)
        self._aliases = aliases
        self._fragments: list[str] = []

    def query(self, aim: Edge) -> str:
        chance, path = self._chance, self._walk(aim)
        # The aliases are shared out among one to three levels, whose widths multiply.
        wide = set(chance.sample(range(len(path) + 1), min(len(path), chance.choice([1, 1, 2, 3]))))
        width = max(1, self._aliases // len(wide))
        selection = self._leaves(path[-1].target, width if len(path) in wide else 1)
        for level, edge in reversed(list(enumerate(path))):
            selection = self._fields(edge, selection, width if level in wide else 1)
            if chance.random() < 0.25:
                beside = chance.choice(self._schema.edges[edge.parent])
                selection += " beside: " + self._fields(beside, self._leaves(beside.target, 1), 1)
        return " ".join([f"{{ {selection} }}", *self._fragments])

    def _walk(self, aim: Edge) -> list[Edge]:
        """Wanders, goes to the aim, and may wander on below it."""
        chance, schema = self._chance, self._schema
        path = self._wander(schema.root, chance.choice([0, 1, 2, 3, 5, 9]))
        while not (route := schema.route(path[-1].target or "" if path else schema.root, aim, chance)):
            path.pop()
        return path + route + self._wander(aim.target, chance.choice([0, 0, 1, 2, 4]))

    def _wander(self, start: str | None, steps: int) -> list[Edge]:
        path: list[Edge] = []
        while len(path) < steps and (edges := self._schema.edges.get(start or "")):
            # A field that leads on is likelier, so that walks go round cycles.
            weights = [4 if edge.target in self._schema.edges else 1 for edge in edges]
            path += self._chance.choices(edges, weights)
            start = path[-1].target
        return path

    def _fields(self, edge: Edge, selection: str, width: int) -> str:
        chance, choices = self._chance, self._schema.arguments[edge]
        first = 0 if chance.random() < 0.6 else chance.randrange(len(choices))
        # Different arguments defeat the loaders' caches, and equal ones multiply the answer at least cost.
        stride, uses_fragment = chance.choice([0, 1]), chance.random() < 0.4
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
        if type_name is None:
            return ""
        chance, leaves = self._chance, self._schema.leaves(type_name)
        one = chance.choice([*leaves, "__typename"])
        usual = chance.choice([leaves, leaves, [one]])
        padding = chance.choice([0, 0, 0, _LONG_ALIAS])
        return " ".join([*usual, *(f"{f'v{n}':_<{padding or 1}}: {one}" for n in range(1, width))])
