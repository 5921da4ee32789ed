"""The GraphQL weather types that the location and history subgraphs share, and the functions that build them.

A source is a station or a weather provider. The `*_WORK` constants are charges to the request's CPU budget,
in units of about one microsecond.
"""

import datetime
from collections.abc import Awaitable, Callable
from enum import Enum
from functools import cached_property
from typing import TypeVar, cast

import strawberry
from strawberry.utils.str_converters import to_snake_case

from core import work
from core.clock import Millis
from core.weather import derived, forecasts
from core.weather.events import Condition, Measurements
from core.weather.measurements import MEASUREMENT_KINDS, MeasurementKind
from core.weather.providers import MODEL_PROVIDERS
from core.weather.units import SYMBOLS_BY_SYSTEM, UNITS_BY_SYSTEM, Quantity
from stores.locations import Location
from subgraphs.shared.daylight import solar_day_at
from subgraphs.shared.schema import DateTime, assumed_size
from subgraphs.shared.selection import COMPUTED_ATTRIBUTE

F = TypeVar("F", float, float | None)

DAILY_VALUE_WORK = 1
"""Charged for each of a day's values that is converted only when it is selected."""

IS_DAY = frozenset({"DataPoint.isDay"})
SUN_FIELDS = IS_DAY | {"Weather.sunrise", "Weather.sunset"}
"""The fields that need the location's coordinates."""

strawberry.enum(
    Condition, description="A weather condition. The values are ordered from mildest to most notable."
)


@strawberry.enum(
    description="METRIC uses °C, m/s, hPa, mm and km. IMPERIAL uses °F, mph, inHg, in and mi. The others are "
    "METRIC with wind in km/h (METRIC_KMH), mph (UK) or knots (NAUTICAL)."
)
class Units(Enum):
    METRIC = "METRIC"
    IMPERIAL = "IMPERIAL"
    METRIC_KMH = "METRIC_KMH"
    UK = "UK"
    NAUTICAL = "NAUTICAL"

    def convert(self, quantity: Quantity | None, metric: F) -> F:
        """Converts a metric value to these units. `quantity` is None if every system uses the same unit."""
        if metric is None or quantity is None or self is _METRIC:
            return metric
        unit = UNITS_BY_SYSTEM[self._value_].get(quantity)
        return unit.from_metric(metric) if unit else metric

    def symbol(self, kind: MeasurementKind) -> str | None:
        return SYMBOLS_BY_SYSTEM[self.value].get(kind.quantity, kind.unit) if kind.quantity else kind.unit


@strawberry.federation.type(
    shareable=True,
    description="The weather at one time or over one period. Null means that a value is unknown, never that "
    "it is zero.",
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
        description="The chance of precipitation, in percent. Only forecasts have it."
    )
    period_start: DateTime | None
    period_end: DateTime | None
    uv_index: float | None
    condition: Condition | None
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
    cloud_cover: float | None = strawberry.field(description="The part of the sky under cloud, in percent.")
    visibility: float | None = strawberry.field(description="In km or miles.")
    snowfall: float | None = strawberry.field(
        description="The depth of new snow, in mm or inches, over the same period as `precipitation`."
    )
    modelled: bool | None = strawberry.field(
        description="True if any of the values comes from a forecast or a weather model, and false if all "
        "were measured."
    )
    distance_km: float | None = strawberry.field(
        description="If the data is from a location nearby, the distance to it, in km whatever the `units`."
    )
    units: Units
    source: str | None = strawberry.field(
        description="The station or weather provider that the data came from."
    )
    location: strawberry.Private[Location | None]
    """The place for which `is_day` is calculated, or None if the point needs no `is_day`."""

    @strawberry.field(
        description="Whether `time` is between sunrise and sunset. Null for a whole day, month or year.",
        metadata=COMPUTED_ATTRIBUTE,
    )
    def is_day(self) -> bool | None:
        return solar_day_at(self.time, self.location).is_light_at(self.time) if self.location else None


@strawberry.federation.type(shareable=True, description="The weather of one day in the location's time zone.")
class Weather:
    date: datetime.date
    high: float | None = strawberry.field(description="The day's highest temperature.")
    low: float | None = strawberry.field(description="The day's lowest temperature.")
    precipitation: float | None
    precipitation_probability: float | None = strawberry.field(
        description="The day's highest chance of precipitation, in percent. Only forecasts have it."
    )
    condition: Condition | None
    modelled: bool | None = strawberry.field(
        description="True if any of the day's values comes from a forecast or a weather model, and false if "
        "all were measured."
    )
    units: Units
    location: strawberry.Private[Location | None]
    """It may be None if the query selects neither sunrise nor sunset."""
    day: strawberry.Private[forecasts.Day]
    complete_day: strawberry.Private[Callable[[], forecasts.Day] | None]
    """Returns the day with its wind and UV figures, if `day` may lack them."""
    load_points: strawberry.Private[Callable[[], Awaitable[list[DataPoint]]]]

    @strawberry.field(description="Null if the sun does not rise on this day.", metadata=COMPUTED_ATTRIBUTE)
    def sunrise(self) -> DateTime | None:
        return cast("DateTime | None", self.location and solar_day_at(self._noon, self.location).sunrise)

    @strawberry.field(
        description="The end of this day's daylight, which far from the equator may be after midnight. "
        "Null if the sun does not set.",
        metadata=COMPUTED_ATTRIBUTE,
    )
    def sunset(self) -> DateTime | None:
        return cast("DateTime | None", self.location and solar_day_at(self._noon, self.location).sunset)

    @strawberry.field(description="The day's highest wind speed.", metadata=COMPUTED_ATTRIBUTE)
    def wind_speed(self) -> float | None:
        return self._convert(Quantity.SPEED, self._complete.wind_speed)

    @strawberry.field(description="The day's highest gust.", metadata=COMPUTED_ATTRIBUTE)
    def wind_gust(self) -> float | None:
        return self._convert(Quantity.SPEED, self._complete.wind_gust)

    @strawberry.field(description="The day's highest UV index.", metadata=COMPUTED_ATTRIBUTE)
    def uv_index(self) -> float | None:
        return self._convert(None, self._complete.uv_index)

    @strawberry.field(
        description="The depth of the day's new snow, in mm or inches.", metadata=COMPUTED_ATTRIBUTE
    )
    def snowfall(self) -> float | None:
        return self._convert(Quantity.LENGTH, self.day.snowfall)

    @strawberry.field(
        description="The day's data points: hourly, or at the forecast provider's own interval.",
        directives=[assumed_size(24)],
    )
    async def data_points(self) -> list[DataPoint]:
        return await self.load_points()

    @property
    def _noon(self) -> Millis:
        return (self.day.start + self.day.end) // 2

    @cached_property
    def _complete(self) -> forecasts.Day:
        return self.complete_day() if self.complete_day else self.day

    def _convert(self, quantity: Quantity | None, metric: float | None) -> float | None:
        work.spend(DAILY_VALUE_WORK)
        return self.units.convert(quantity, metric)


_METRIC = Units.METRIC
# For each system of units, the fields of DataPoint that need converting, each with its unit.
_CONVERTED_FIELDS = {
    units: [
        (field, UNITS_BY_SYSTEM[units.value][kind.quantity])
        for name, kind in MEASUREMENT_KINDS.items()
        if kind.quantity in UNITS_BY_SYSTEM[units.value]
        and (field := to_snake_case(name)) in DataPoint.__annotations__
    ]
    for units in Units
}
_NO_SENSORS: dict[str, float] = {}


def data_point(
    time: Millis,
    values: Measurements,
    source: str,
    location: Location | None,
    units: Units,
    period: tuple[Millis | None, Millis | None] = (None, None),
    precipitation_probability: float | None = None,
    distance_km: float | None = None,
    modelled: bool = False,
) -> DataPoint:
    """Builds a DataPoint from metric values. `period` is the time range in which the precipitation fell.

    `modelled` says that some values are from a weather model, even though `source` may not be one.
    """
    start, end = cast("tuple[DateTime | None, DateTime | None]", period)
    # `sensors` holds the measurements that have no field of their own.
    get_sensor = (values.sensors or _NO_SENSORS).get
    if (dew_point := get_sensor("dewPoint")) is None:
        dew_point = derived.dew_point(values.temperature, values.humidity)
    if (feels_like := get_sensor("feelsLike")) is None:
        feels_like = derived.feels_like(values.temperature, values.humidity, values.wind_speed)
    # Setting the attributes takes a fraction of the time of a call with this many keyword arguments.
    point = DataPoint.__new__(DataPoint)
    point.time = DateTime(time)
    point.temperature = values.temperature
    point.humidity = values.humidity
    point.pressure = values.pressure
    point.wind_speed = values.wind_speed
    point.wind_gust = values.wind_gust
    point.wind_direction = values.wind_direction
    point.precipitation = values.precipitation
    point.precipitation_probability = precipitation_probability
    point.period_start = start
    point.period_end = end
    point.uv_index = values.uv_index
    point.condition = values.condition
    point.battery_voltage = values.battery_voltage
    point.dew_point = dew_point
    point.feels_like = feels_like
    point.solar_radiation = get_sensor("solarRadiation")
    point.rain_rate = get_sensor("rainRate")
    point.cloud_cover = get_sensor("cloudCover")
    point.visibility = get_sensor("visibility")
    point.snowfall = get_sensor("snowfall")
    point.modelled = modelled or source in MODEL_PROVIDERS
    point.distance_km = distance_km
    point.units = units
    point.source = source
    point.location = location
    if units is not _METRIC:
        for name, unit in _CONVERTED_FIELDS[units]:
            if (metric := getattr(point, name)) is not None:
                setattr(point, name, unit.from_metric(metric))
    return point


def weather_of_day(
    date: datetime.date,
    day: forecasts.Day,
    location: Location | None,
    units: Units,
    load_points: Callable[[], Awaitable[list[DataPoint]]],
    *,
    modelled: bool,
    complete_day: Callable[[], forecasts.Day] | None = None,
) -> Weather:
    return Weather(
        date=date,
        high=units.convert(Quantity.TEMPERATURE, day.high),
        low=units.convert(Quantity.TEMPERATURE, day.low),
        precipitation=units.convert(Quantity.LENGTH, day.precipitation),
        precipitation_probability=day.precipitation_probability,
        condition=day.condition,
        modelled=modelled,
        units=units,
        location=location,
        day=day,
        complete_day=complete_day,
        load_points=load_points,
    )
