"""The weather value types that the location and history subgraphs both return."""

from enum import Enum
from typing import TypeVar, cast

import strawberry
from strawberry.utils.str_converters import to_snake_case

from core.clock import Millis
from core.weather import derived, events
from core.weather.measurements import KINDS, Kind
from core.weather.units import IMPERIAL, IMPERIAL_SYMBOLS, Quantity
from subgraphs.shared.scalars import DateTime

F = TypeVar("F", float, float | None)

strawberry.enum(events.Condition, description="From the mildest to the most notable.")


@strawberry.enum(description="METRIC: °C, m/s, hPa, mm, km. IMPERIAL: °F, mph, inHg, in, mi.")
class Units(Enum):
    METRIC = "METRIC"
    IMPERIAL = "IMPERIAL"

    def convert(self, quantity: Quantity | None, metric: F) -> F:
        if metric is None or quantity is None or self is Units.METRIC:
            return metric
        return IMPERIAL[quantity].from_metric(metric)

    def symbol(self, kind: Kind) -> str | None:
        return kind.unit if kind.quantity is None or self is Units.METRIC else IMPERIAL_SYMBOLS[kind.quantity]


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
    dew_point: float | None = strawberry.field(
        description="As sent, or else worked out from the temperature and humidity."
    )
    feels_like: float | None = strawberry.field(
        description="As sent, or else the wind chill up to 10 °C, the heat index from 26.7 °C, "
        "and the temperature between them."
    )
    solar_radiation: float | None = strawberry.field(description="In W/m².")
    rain_rate: float | None = strawberry.field(
        description="In mm or inches an hour. As sent, or else worked out from the rain of at least a minute."
    )
    units: Units
    source: str | None = strawberry.field(description="The station or provider.")


_METRIC = Units.METRIC
_IMPERIAL_FIELDS = [
    (field, IMPERIAL[kind.quantity])
    for name, kind in KINDS.items()
    if kind.quantity and (field := to_snake_case(name)) in DataPoint.__annotations__
]
_NO_SENSORS: dict[str, float] = {}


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
    sensor = (values.sensors or _NO_SENSORS).get
    if (dew_point := sensor("dewPoint")) is None:
        dew_point = derived.dew_point(values.temperature, values.humidity)
    if (feels_like := sensor("feelsLike")) is None:
        feels_like = derived.feels_like(values.temperature, values.humidity, values.wind_speed)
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
        dew_point=dew_point,
        feels_like=feels_like,
        solar_radiation=sensor("solarRadiation"),
        rain_rate=sensor("rainRate"),
        units=units,
        source=source,
    )
    if units is not _METRIC:
        for name, unit in _IMPERIAL_FIELDS:
            if (metric := getattr(point, name)) is not None:
                setattr(point, name, unit.from_metric(metric))
    return point
