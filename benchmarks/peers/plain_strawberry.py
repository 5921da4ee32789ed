"""A baseline for the read benchmarks: a single Strawberry schema behind FastAPI, which reads Barograph's
database through Barograph's stores.

It caches parsed and validated documents, as Strawberry's production guide recommends. It has no data loaders,
which would only slow a query for one location, and no rate limits or metrics. Unlike Barograph, it does not
count requests to rank the most popular locations and operations.

`python -m benchmarks.peers.plain_strawberry FOLDER PORT` serves it on loopback, with the same
HTTP server as Barograph.
"""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import strawberry
import uvloop
from fastapi import FastAPI
from strawberry.extensions import ParserCache, ValidationCache
from strawberry.fastapi import GraphQLRouter

from barograph.admin.installation import open_installation
from benchmarks.peers.asgi_server import serve
from core import clock
from core.clock import Millis
from core.database.base import Database
from core.settings import Settings
from core.weather.events import Condition, Measurements
from core.weather.forecasts import Step
from stores import forecasts, locations
from stores.alerts.latest import active_by_location
from subgraphs.location.live import current_at

strawberry.enum(Condition)


@strawberry.type
class DataPoint:
    time: datetime
    temperature: float | None
    humidity: float | None
    pressure: float | None
    wind_speed: float | None
    precipitation: float | None
    condition: Condition | None


@strawberry.type
class Alert:
    kind: str
    severity: str
    headline: str


def _point(time: Millis, values: Step | Measurements) -> DataPoint:
    """Builds a data point from one step (hour) of a forecast, or from a reading's measurements."""
    return DataPoint(
        time=clock.to_datetime(time),
        temperature=values.temperature,
        humidity=values.humidity,
        pressure=values.pressure,
        wind_speed=values.wind_speed,
        precipitation=values.precipitation,
        condition=values.condition,
    )


@strawberry.type
class Location:
    id: strawberry.ID
    name: str
    country: str | None
    record: strawberry.Private[locations.Location]

    @strawberry.field
    async def current(self, info: strawberry.Info) -> DataPoint | None:
        observation = (await info.context["read"](current_at, [self.record], clock.now()))[self.record]
        return _point(observation.time, observation.values) if observation else None

    @strawberry.field
    async def alerts(self, info: strawberry.Info) -> list[Alert]:
        alerts = (await info.context["read"](active_by_location, [self.id])).get(self.id, [])
        return [
            Alert(kind=alert.kind, severity=alert.severity.name, headline=alert.headline) for alert in alerts
        ]

    @strawberry.field
    async def hourly(self, info: strawberry.Info, hours: int = 24) -> list[DataPoint]:
        # An outlook is a location's forecasts merged into one.
        outlook = (await info.context["read"](forecasts.outlooks_by_location, [self.id])).get(self.id)
        return [_point(step.time, step) for step in outlook.hours_from(clock.now(), hours)] if outlook else []


@strawberry.type
class Query:
    @strawberry.field
    async def location(self, info: strawberry.Info, id: strawberry.ID) -> Location | None:
        record = (await info.context["read"](locations.by_ids, [id])).get(id)
        return Location(id=id, name=record.name, country=record.country, record=record) if record else None


def plain_app(database: Database) -> FastAPI:
    """Serves `/graphql` as Strawberry's guide for FastAPI does."""

    async def context() -> Any:
        return {"read": database.read}

    schema = strawberry.Schema(Query, extensions=[ParserCache, ValidationCache])
    app = FastAPI()
    app.include_router(GraphQLRouter(schema, context_getter=context), prefix="/graphql")
    return app


def comparable(body: bytes) -> Any:
    """Decodes a response and parses its timestamps, because this server and Barograph format them
    differently.
    """
    location = msgspec.json.decode(body)["data"]["location"]
    for point in (location["current"], *location["hourly"]):
        point["time"] = datetime.fromisoformat(point["time"])
    return location


async def _main(folder: Path, port: int) -> None:
    async with open_installation(Settings(data=folder)) as connections:
        await serve(plain_app(connections.database), port)


if __name__ == "__main__":
    uvloop.run(_main(Path(sys.argv[1]), int(sys.argv[2])))
