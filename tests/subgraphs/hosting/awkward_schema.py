"""A subgraph whose data is mostly valid but contains every kind of value that an executor can trip over.

Each object's values follow from its `seed`, so two executions of one query see the same data.
"""

from datetime import date
from enum import Enum
from random import Random
from types import SimpleNamespace

import strawberry
from graphql import GraphQLError

from core.errors import BadInputError

EXAMPLES = {
    "seed": range(1000),
    "count": [0, 1, 2, 3, 5],
    "representations": [
        [
            {"__typename": Random(seed + n).choice(["Mast", "Buoy"]), "id": str(seed + n)}
            for n in range(seed % 5)
        ]
        for seed in range(50)
    ],
}


class Later:
    """An awaitable that, unlike a coroutine, may be awaited twice or never."""

    def __init__(self, value):
        self._value = value

    def __await__(self):
        yield
        if isinstance(self._value, Exception):
            raise self._value
        return self._value


def usually(random, value, *invalid):
    """Returns `value`, or now and then null, an error, an awaitable, or one of the `invalid` values."""
    if random.random() > 0.08:
        return value
    not_found = GraphQLError("No such thing.", extensions={"code": "NOT_FOUND"})
    return random.choice(
        [None, None, KeyError("secret"), not_found, Later(value), Later(not_found), *invalid]
    )


@strawberry.enum
class Sky(Enum):
    CLEAR = 1
    GREY = 2


@strawberry.type
class Sample:
    """Has only attributes, so it always takes the shortcut for rows."""

    # An AttributeError has a `name` too, so the shortcut could mistake one for a Sample.
    name: str | None
    day: date
    sky: Sky | None
    wind_speed: float | None
    count: int | None
    is_calm: bool | None
    note: str | None = strawberry.field(name="remark")


def sample(random):
    return Sample(
        name=usually(random, "noon", 7, ""),
        day=usually(random, date(2026, 3, random.randint(1, 31)), "yesterday"),
        sky=usually(random, random.choice(list(Sky)), "PINK", 1, True),
        wind_speed=usually(random, random.random(), 3, 0.0, float("nan"), float("inf"), "fast", True),
        count=usually(random, random.randrange(9), 2**40, 1.5, 2.0, "3"),
        is_calm=usually(random, random.random() < 0.5, 0, "no"),
        note=usually(random, "calm", ["a list"], 1.5),
    )


def samples(seed, count):
    random = Random(seed)
    return [usually(random, sample(random), AttributeError("secret", name="secret")) for _ in range(count)]


@strawberry.interface
class Site:
    id: strawberry.ID
    name: str | None

    @strawberry.field
    def samples(self, count: int = 4) -> list[Sample | None] | None:
        return samples(self.id, count)

    @strawberry.field
    async def required_samples(self, count: int = 2) -> list[Sample]:
        return samples(f"required {self.id}", count)

    @strawberry.field
    def grid(self) -> list[list[Sample | None] | None] | None:
        return (tuple(samples(f"{row} {self.id}", row)) for row in range(4))

    @strawberry.field
    async def neighbour(self, seed: int = 0) -> "Site | None":
        return site(Random(f"{seed} {self.id}"))

    @strawberry.field
    def checked(self, seed: int = 1, sky: Sky = Sky.CLEAR) -> str:
        if seed % 4 == 0:
            raise BadInputError("`seed` is a multiple of 4")
        return f"{seed} {sky.name}"


@strawberry.federation.type(keys=["id"])
class Mast(Site):
    height: float
    latest: Sample | None

    @classmethod
    async def resolve_reference(cls, id):
        return mast(Random(id))


@strawberry.federation.type(keys=["id"])
class Buoy(Site):
    depths: list[float | None] | None

    @classmethod
    def resolve_reference(cls, id):
        return buoy(Random(id))


def mast(random):
    values = {"id": random.randrange(1000), "name": usually(random, "mast"), "height": usually(random, 10.0)}
    # This has a Mast's attributes but is not one, so graphql-core rejects it.
    impostor = SimpleNamespace(**values)
    return usually(random, Mast(**values, latest=usually(random, sample(random))), impostor, impostor)


def buoy(random):
    depths = usually(random, [usually(random, 2.5, "deep") for _ in range(3)], "not a list")
    return usually(random, Buoy(id=random.randrange(1000), name=usually(random, "buoy"), depths=depths))


def site(random):
    return random.choice([mast, buoy])(random)


@strawberry.type
class Query:
    @strawberry.field
    def site(self, seed: int) -> Site | None:
        return site(Random(seed))

    @strawberry.field
    async def sites(self, seed: int, count: int = 3) -> list[Site | None]:
        return [site(Random(seed + n)) for n in range(count)]

    @strawberry.field
    def masts(self, seed: int) -> list[Mast | None] | None:
        return [mast(Random(seed + n)) for n in range(6)]

    @strawberry.field
    def samples(self, seed: int, count: int = 6) -> list[Sample | None] | None:
        return samples(seed, count)

    @strawberry.field
    def search(self, seed: int) -> list[Mast | Buoy] | None:
        return [site(Random(seed + n)) for n in range(3)]


SCHEMA = strawberry.federation.Schema(Query, types=[Mast, Buoy], federation_version="2.9")
