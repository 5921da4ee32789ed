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

strawberry.enum(
    events.Condition, description="A weather condition. The values are ordered from mildest to most notable."
)


@strawberry.enum(description="METRIC uses °C, m/s, hPa, mm and km. IMPERIAL uses °F, mph, inHg, in and mi.")
class Units(Enum):
    METRIC = "METRIC"
    IMPERIAL = "IMPERIAL"

    def convert(self, quantity: Quantity | None, metric: F) -> F:
        if metric is None or quantity is None or self is Units.METRIC:
            return metric
        return IMPERIAL[quantity].from_metric(metric)

    def symbol(self, kind: Kind) -> str | None:
        return kind.unit if kind.quantity is None or self is Units.METRIC else IMPERIAL_SYMBOLS[kind.quantity]


@strawberry.federation.type(
    shareable=True,
    description="The weather at one time or over one period. A null value was not measured; it never means "
    "zero.",
)
class DataPoint:
    time: DateTime
    temperature: float | None
    humidity: float | None = strawberry.field(description="Relative humidity, in percent.")
    pressure: float | None = strawberry.field(
        description="Sea-level pressure, if the station or provider reports that."
    )
    wind_speed: float | None
    wind_gust: float | None
    wind_direction: float | None = strawberry.field(
        description="The direction that the wind comes from, in degrees."
    )
    precipitation: float | None = strawberry.field(
        description="The amount that fell between `periodStart` and `periodEnd`. "
        "Periods from the same source never overlap."
    )
    precipitation_probability: float | None = strawberry.field(
        description="In percent. Only forecasts have it."
    )
    period_start: DateTime | None
    period_end: DateTime | None
    uv_index: float | None
    condition: events.Condition | None
    battery_voltage: float | None
    dew_point: float | None = strawberry.field(
        description="The reported value or, if there is none, one calculated from temperature and humidity."
    )
    feels_like: float | None = strawberry.field(
        description="The reported value, if there is one. Otherwise it is the wind chill at 10 °C or below, "
        "the heat index at 26.7 °C or above, and the air temperature in between."
    )
    solar_radiation: float | None = strawberry.field(description="In W/m².")
    rain_rate: float | None = strawberry.field(
        description="In mm or inches per hour. If it was not reported, it is calculated from the rain that "
        "fell over at least one minute."
    )
    units: Units
    source: str | None = strawberry.field(
        description="The station or weather provider that the data came from."
    )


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
    """Builds a DataPoint from metric values. `period` is the start and end of the time in which
    `values.precipitation` fell.
    """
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
