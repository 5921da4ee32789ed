"""The weather value types that the location and history subgraphs both return."""

from enum import Enum
from typing import cast

import strawberry

from core.clock import Millis
from core.weather import events
from core.weather.units import IMPERIAL, Quantity
from core.weather.validation import QUANTITIES
from subgraphs.shared.scalars import DateTime

strawberry.enum(events.Condition, description="From the mildest to the most notable.")


@strawberry.enum(description="METRIC: °C, m/s, hPa, mm. IMPERIAL: °F, mph, inHg, in.")
class Units(Enum):
    METRIC = "METRIC"
    IMPERIAL = "IMPERIAL"

    def convert(self, quantity: Quantity, metric: float | None) -> float | None:
        return metric if metric is None or self is Units.METRIC else IMPERIAL[quantity].from_metric(metric)


@strawberry.federation.type(shareable=True, description="Null means not measured, never zero.")
class DataPoint:
    time: DateTime
    temperature: float | None
    humidity: float | None = strawberry.field(description="Percent.")
    pressure: float | None = strawberry.field(description="At sea level where the source gives that.")
    wind_speed: float | None
    wind_gust: float | None
    wind_direction: float | None = strawberry.field(description="Degrees from which the wind blows.")
    precipitation: float | None = strawberry.field(
        description="Fallen from `periodStart` to `periodEnd`. One source's periods never overlap."
    )
    precipitation_probability: float | None = strawberry.field(description="Percent. Only forecasts have it.")
    period_start: DateTime | None
    period_end: DateTime | None
    uv_index: float | None
    condition: events.Condition | None
    battery_voltage: float | None
    units: Units
    source: str | None = strawberry.field(description="The station or provider.")


_METRIC = Units.METRIC
_IMPERIAL_FIELDS = [
    (name, IMPERIAL[quantity]) for name, quantity in QUANTITIES.items() if name in DataPoint.__annotations__
]


def data_point(
    time: Millis,
    values: events.Measurements,
    source: str,
    units: Units,
    period: tuple[Millis | None, Millis | None] = (None, None),
    precipitation_probability: float | None = None,
) -> DataPoint:
    """`period` is the span over which `values.precipitation` fell."""
    start, end = cast("tuple[DateTime | None, DateTime | None]", period)
    point = DataPoint(
        time=DateTime(time),
        temperature=values.temperature,
        humidity=values.humidity,
        pressure=values.pressure,
        wind_speed=values.wind_speed,
        wind_gust=values.wind_gust,
        wind_direction=values.wind_direction,
        precipitation=values.precipitation,
        precipitation_probability=precipitation_probability,
        period_start=start,
        period_end=end,
        uv_index=values.uv_index,
        condition=values.condition,
        battery_voltage=values.battery_voltage,
        units=units,
        source=source,
    )
    if units is not _METRIC:
        for name, unit in _IMPERIAL_FIELDS:
            if (metric := getattr(point, name)) is not None:
                setattr(point, name, unit.from_metric(metric))
    return point
