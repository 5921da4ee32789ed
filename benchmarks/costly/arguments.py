"""Finds the most expensive valid arguments of a GraphQL field, by trying sample values of each argument's
type.

Cost is measured in work: the units, of about one microsecond of CPU time, that Barograph charges to a
request's budget. `samples` holds the values to try, by the name of their scalar type.
"""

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

_BUILT_IN_SAMPLES: dict[str, list[object]] = {
    "Int": [1, 7, 16, 30, 59, 100, 384, 1000, 10_000],
    "Boolean": [True, False],
}
_RANDOM_TRIES = 40
# A try that the work limit stops is the slowest kind, so the random tries end after this many.
_MAX_STOPPED_TRIES = 6
_RANDOM_INPUT_OBJECTS = 60

Arguments = dict[str, str]
"""GraphQL literals, keyed by argument name."""
Measure = Callable[[Arguments], Awaitable[int]]
"""Returns the work charged for querying the field with these arguments. That is STOPPED if the query exceeds
the work limit, and 0 if it fails otherwise or returns no data.
"""
STOPPED = -1


class Choice(NamedTuple):
    """One combination of arguments as GraphQL text, and the work that it was charged."""

    work: int
    text: str


def format_arguments(arguments: Arguments) -> str:
    return f"({', '.join(f'{name}: {value}' for name, value in arguments.items())})" if arguments else ""


async def rank_arguments_by_cost(
    field: GraphQLField, samples: Mapping[str, list[object]], measure: Measure, rng: random.Random
) -> list[Choice]:
    """Returns every combination of arguments that produced data, the most expensive first.

    It tries random combinations, and then varies the best combination one argument at a time.
    """
    options: dict[str, list[str | None]] = {
        name: [*_literals(argument.type, samples, rng), *([] if is_required_argument(argument) else [None])]
        for name, argument in field.args.items()
    }
    tried: dict[str, tuple[int, Arguments]] = {}

    async def attempt(values: Mapping[str, str | None]) -> None:
        arguments = {name: value for name in options if (value := values.get(name)) is not None}
        if format_arguments(arguments) not in tried:
            tried[format_arguments(arguments)] = await measure(arguments), arguments

    def pick(values: list[str | None]) -> str | None:
        # Optional arguments are usually omitted, because most are filters or cursors that few values match.
        return None if None in values and rng.random() < 0.6 else rng.choice(values)

    for _ in range(_RANDOM_TRIES):
        await attempt({name: pick(values) for name, values in options.items()})
        works = [work for work, _ in tried.values()]
        if works.count(STOPPED) >= _MAX_STOPPED_TRIES:
            if max(works) <= 0:
                return []
            break
    # There are two passes, because the best value of one argument depends on the others.
    for name, values in [*options.items()] * 2:
        _, best = max(tried.values(), key=lambda work_and_arguments: work_and_arguments[0])
        for value in values:
            await attempt(best | {name: value})
    return sorted((Choice(work, text) for text, (work, _) in tried.items() if work > 0), reverse=True)


def _literals(type_: GraphQLInputType, samples: Mapping[str, list[object]], rng: random.Random) -> list[str]:
    """Returns the GraphQL literals to try for a type. A sample that is a list is tried only
    for list types.
    """
    inner = get_nullable_type(type_)
    if isinstance(inner, GraphQLList):
        items = _literals(inner.of_type, samples, rng)
        lists = [
            sample
            for sample in samples.get(str(get_nullable_type(inner.of_type)), ())
            if type(sample) is list
        ]
        return [f"[{items[0]}]", f"[{', '.join(items)}]", *map(json.dumps, lists)]
    if isinstance(inner, GraphQLEnumType):
        return list(inner.values)
    if isinstance(inner, GraphQLInputObjectType):
        return list(dict.fromkeys(_object_literals(inner, samples, rng)))
    values = {**_BUILT_IN_SAMPLES, **samples}.get(str(inner))
    if values is None:
        raise ValueError(f"the dataset needs samples of the new scalar {inner}")
    return [json.dumps(sample) for sample in values if type(sample) is not list]


def _object_literals(
    type_: GraphQLInputObjectType, samples: Mapping[str, list[object]], rng: random.Random
) -> Iterator[str]:
    """Yields input objects: first with one field varied at a time, and then with random fields and values."""
    options = {name: _literals(field.type, samples, rng) for name, field in type_.fields.items()}

    def literal(values: Mapping[str, str]) -> str:
        return "{" + format_arguments(dict(values))[1:-1] + "}"

    # The nth field starts with its nth sample, because the samples are listed in the order in which input
    # fields usually need them, such as latitude and then longitude.
    in_order = {name: values[n % len(values)] for n, (name, values) in enumerate(options.items())}
    for name, values in options.items():
        yield from (literal(in_order | {name: value}) for value in values)
    for _ in range(_RANDOM_INPUT_OBJECTS):
        included = [
            name
            for name, field in type_.fields.items()
            if is_required_input_field(field) or rng.random() < 0.7
        ]
        yield literal({name: rng.choice(options[name]) for name in included})
