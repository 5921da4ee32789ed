"""Finds each field's costliest legal arguments by trying values of their types, and counting the work."""

import json
import random
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import NamedTuple

from graphql import (
    GraphQLEnumType,
    GraphQLField,
    GraphQLInputObjectType,
    GraphQLInputType,
    GraphQLList,
    get_nullable_type,
    is_required_argument,
    is_required_input_field,
)

_BUILT_IN: dict[str, list[object]] = {
    "Int": [1, 7, 16, 30, 59, 100, 384, 1000, 10_000],
    "Boolean": [True, False],
}
_RANDOM_TRIES = 40
_OBJECT_VALUES = 60

Arguments = dict[str, str]
"""GraphQL literals by name."""
Measure = Callable[[Arguments], Awaitable[int]]
"""The work of asking for the field with these arguments, or 0 if that fails or finds nothing."""


class Choice(NamedTuple):
    work: int
    text: str


def spelled(arguments: Arguments) -> str:
    return f"({', '.join(f'{name}: {value}' for name, value in arguments.items())})" if arguments else ""


async def costliest(
    field: GraphQLField, samples: Mapping[str, list[object]], measure: Measure, chance: random.Random
) -> list[Choice]:
    """Every combination that worked, the costliest first: random ones, then the best with one change each."""
    options: dict[str, list[str | None]] = {
        name: [*_literals(each.type, samples, chance), *([] if is_required_argument(each) else [None])]
        for name, each in field.args.items()
    }
    tried: dict[str, tuple[int, Arguments]] = {}

    async def attempt(values: Mapping[str, str | None]) -> None:
        given = {name: value for name in options if (value := values.get(name)) is not None}
        if spelled(given) not in tried:
            tried[spelled(given)] = await measure(given), given

    def pick(values: list[str | None]) -> str | None:
        # Most optional arguments are filters or cursors, which few values fit.
        return None if None in values and chance.random() < 0.6 else chance.choice(values)

    for _ in range(_RANDOM_TRIES):
        await attempt({name: pick(values) for name, values in options.items()})
    # Twice, since the best value of one argument depends on the others.
    for name, values in [*options.items()] * 2:
        best = max(tried.values(), key=lambda each: each[0])[1]
        for value in values:
            await attempt(best | {name: value})
    return sorted((Choice(work, text) for text, (work, _) in tried.items() if work), reverse=True)


def _literals(
    type_: GraphQLInputType, samples: Mapping[str, list[object]], chance: random.Random
) -> list[str]:
    inner = get_nullable_type(type_)
    if isinstance(inner, GraphQLList):
        items = _literals(inner.of_type, samples, chance)
        lists = [
            each for each in samples.get(str(get_nullable_type(inner.of_type)), ()) if type(each) is list
        ]
        return [f"[{items[0]}]", f"[{', '.join(items)}]", *map(json.dumps, lists)]
    if isinstance(inner, GraphQLEnumType):
        return list(inner.values)
    if isinstance(inner, GraphQLInputObjectType):
        return list(dict.fromkeys(_objects(inner, samples, chance)))
    values = {**_BUILT_IN, **samples}.get(str(inner))
    if values is None:
        raise ValueError(f"the dataset needs samples of the new scalar {inner}")
    return [json.dumps(each) for each in values if type(each) is not list]


def _objects(
    type_: GraphQLInputObjectType, samples: Mapping[str, list[object]], chance: random.Random
) -> Iterator[str]:
    options = {name: _literals(each.type, samples, chance) for name, each in type_.fields.items()}

    def literal(values: Mapping[str, str]) -> str:
        return "{" + spelled(dict(values))[1:-1] + "}"

    # Samples are listed in the order in which fields usually take them, such as latitude and longitude.
    in_order = {name: values[n % len(values)] for n, (name, values) in enumerate(options.items())}
    for name, values in options.items():
        yield from (literal(in_order | {name: value}) for value in values)
    for _ in range(_OBJECT_VALUES):
        given = [
            name
            for name, each in type_.fields.items()
            if is_required_input_field(each) or chance.random() < 0.7
        ]
        yield literal({name: chance.choice(options[name]) for name in given})
