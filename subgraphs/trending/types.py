"""The trending subgraph's GraphQL types: time windows, and the entries of a ranking."""

from enum import Enum

import strawberry

from subgraphs.trending.loaders import Loaders

Info = strawberry.Info[Loaders, None]


@strawberry.enum
class TimeUnit(Enum):
    MINUTES = "MINUTES"
    HOURS = "HOURS"
    DAYS = "DAYS"


@strawberry.input(description="A period that ends now: 1 to 59 MINUTES, 1 to 23 HOURS or 1 to 30 DAYS.")
class Window:
    length: int
    unit: TimeUnit


@strawberry.type(description="A hashtag or an operation's name, and how often it was used.")
class Trend:
    name: str
    count: int


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID


@strawberry.type
class TrendingLocation:
    location: Location | None
    count: int
