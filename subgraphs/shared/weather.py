"""The GraphQL weather types that the location and history subgraphs share, and the functions that build them.

A source is a station or a weather provider. The `*_WORK` constants are charges to the request's CPU budget,
in units of about one microsecond.
"""

import datetime
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from enum import Enum
from typing import TypeVar, cast

import strawberry
from strawberry.utils.str_converters import to_snake_case

from core import work
from core.clock import Millis
from core.weather import derived, forecasts
from core.weather.events import Condition, Measurements
from core.weather.measurements import MEASUREMENT_KINDS, MeasurementKind
from core.weather.providers import MODEL_PROVIDERS
from core.weather.units import IMPERIAL, IMPERIAL_SYMBOLS, Quantity
from stores.history.summaries import Day, Hour
from stores.locations import Location
from subgraphs.shared.schema import DateTime, assumed_size

F = TypeVar("F", float, float | None)

HOUR_WORK = 8
"""Charged for each data point that is built from a summary, whether of an hour or of a longer period."""
SOURCE_HOUR_WORK = 10
"""Charged for each source's summary when the summaries of several sources have to be merged."""

strawberry.enum(
    Condition, description="A weather condition. The values are ordered from mildest to most notable."
)


@strawberry.enum(description="METRIC uses °C, m/s, hPa, mm and km. IMPERIAL uses °F, mph, inHg, in and mi.")
class Units(Enum):
    METRIC = "METRIC"
    IMPERIAL = "IMPERIAL"

    def convert(self, quantity: Quantity | None, metric: F) -> F:
        """Converts a metric value to these units. `quantity` is None if both systems use the same unit."""
        if metric is None or quantity is None or self is Units.METRIC:
            return metric
        return IMPERIAL[quantity].from_metric(metric)

    def symbol(self, kind: MeasurementKind) -> str | None:
        return kind.unit if kind.quantity is None or self is Units.METRIC else IMPERIAL_SYMBOLS[kind.quantity]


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
    snowfall: float | None = strawberry.field(description="The depth of new snow, in mm or inches.")
    distance_km: float | None = strawberry.field(
        description="If the data is from a location nearby, the distance to it, in km whatever the `units`."
    )
    units: Units
    source: str | None = strawberry.field(
        description="The station or weather provider that the data came from."
    )
    location: strawberry.Private[Location | None]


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
    units: Units
    load_points: strawberry.Private[Callable[[], Awaitable[list[DataPoint]]]]

    @strawberry.field(
        description="The day's data points: hourly, or at the forecast provider's own interval.",
        directives=[assumed_size(24)],
    )
    async def data_points(self) -> list[DataPoint]:
        return await self.load_points()


_METRIC = Units.METRIC
# The fields of DataPoint whose unit differs between the two systems, each with its imperial unit.
_IMPERIAL_FIELDS = [
    (field, IMPERIAL[kind.quantity])
    for name, kind in MEASUREMENT_KINDS.items()
    if kind.quantity and (field := to_snake_case(name)) in DataPoint.__annotations__
]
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
) -> DataPoint:
    """Builds a DataPoint from metric values. `period` is the time range in which the precipitation fell."""
    start, end = cast("tuple[DateTime | None, DateTime | None]", period)
    # `sensors` holds the measurements that have no field of their own.
    get_sensor = (values.sensors or _NO_SENSORS).get
    if (dew_point := get_sensor("dewPoint")) is None:
        dew_point = derived.dew_point(values.temperature, values.humidity)
    if (feels_like := get_sensor("feelsLike")) is None:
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
        solar_radiation=get_sensor("solarRadiation"),
        rain_rate=get_sensor("rainRate"),
        cloud_cover=get_sensor("cloudCover"),
        visibility=get_sensor("visibility"),
        snowfall=get_sensor("snowfall"),
        distance_km=distance_km,
        units=units,
        source=source,
        location=location,
    )
    if units is not _METRIC:
        for name, unit in _IMPERIAL_FIELDS:
            if (metric := getattr(point, name)) is not None:
                setattr(point, name, unit.from_metric(metric))
    return point


def weather_of_day(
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


async def summary_points(by_source: Mapping[str, Sequence[Hour | Day]], units: Units) -> list[DataPoint]:
    """Returns one data point for each observed hour, day, month or year, given the summaries by source.

    The summary of a month or a year also has the type `Day`.
    """
    by_source = {source: summaries for source, summaries in by_source.items() if summaries}
    if len(by_source) == 1:
        [(source, summaries)] = by_source.items()

        def point(period: Hour | Day) -> DataPoint:
            return data_point(
                period.start, period.summary.measurements(), source, None, units, (period.start, period.end)
            )

        return await work.map_in_chunks(point, summaries, HOUR_WORK * len(summaries))
    by_start: defaultdict[Millis, list[tuple[str, Hour | Day]]] = defaultdict(list)
    for source, summaries in by_source.items():
        await work.checkpoint(len(summaries))
        for period in summaries:
            by_start[period.start].append((source, period))
    total_work = HOUR_WORK * len(by_start) + SOURCE_HOUR_WORK * sum(map(len, by_source.values()))
    return await work.map_in_chunks(
        lambda start: _merge_sources(by_start[start], units), sorted(by_start), total_work
    )


def _source_rank(entry: tuple[str, Hour | Day]) -> tuple[bool, int, str]:
    source, period = entry
    return source in MODEL_PROVIDERS, -period.summary.readings, source


def _merge_sources(periods: list[tuple[str, Hour | Day]], units: Units) -> DataPoint:
    """Merges several sources' summaries of one period.

    Each value comes from one source, so rain is never added up. Real observations are preferred to weather
    models, and then the source with the most readings.
    """
    ranked = sorted(periods, key=_source_rank)
    source, period = ranked[0]
    values = _first_available([candidate.summary.measurements() for _, candidate in ranked])
    return data_point(period.start, values, source, None, units, (period.start, period.end))


def _first_available(ranked: Sequence[Measurements]) -> Measurements:
    """Takes each measurement from the first item that has it."""
    if len(ranked) == 1:
        return ranked[0]
    by_name: dict[str, float] = {}
    for values in reversed(ranked):
        by_name |= values.by_name()
    return Measurements.from_names(by_name)
