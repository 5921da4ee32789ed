"""Weather: one local day, observed or forecast."""

import datetime
from collections.abc import Awaitable, Callable

import strawberry

from core.weather import forecasts
from core.weather.events import Condition
from core.weather.units import Quantity
from subgraphs.shared.sizes import about
from subgraphs.shared.weather import DataPoint, Units


@strawberry.federation.type(shareable=True, description="The weather of one day in the location's time zone.")
class Weather:
    date: datetime.date
    high: float | None
    low: float | None
    precipitation: float | None
    precipitation_probability: float | None = strawberry.field(
        description="The day's highest probability, in percent. Only forecasts have it."
    )
    condition: Condition | None
    units: Units
    load_points: strawberry.Private[Callable[[], Awaitable[list[DataPoint]]]]

    @strawberry.field(
        description="The day's data points: hourly, or at the forecast provider's own interval.",
        directives=[about(24)],
    )
    async def data_points(self) -> list[DataPoint]:
        return await self.load_points()


def weather(
    date: datetime.date,
    day: forecasts.Day,
    units: Units,
    load_points: Callable[[], Awaitable[list[DataPoint]]],
) -> Weather:
    return Weather(
        date=date,
        high=units.convert(Quantity.TEMPERATURE, day.high),
        low=units.convert(Quantity.TEMPERATURE, day.low),
        precipitation=units.convert(Quantity.LENGTH, day.precipitation),
        precipitation_probability=day.precipitation_probability,
        condition=day.condition,
        units=units,
        load_points=load_points,
    )
