"""The Pydantic models that several REST routes share.

Each response model has two uses: it describes the response in OpenAPI, and `selection_set` turns it into
the GraphQL selection set that fetches the response.
"""

from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from core.weather.alerts import AlertKind, Severity
from core.weather.events import Condition

UnitSystem = Literal["METRIC", "IMPERIAL", "METRIC_KMH", "UK", "NAUTICAL"]
ForecastStatus = Literal["FRESH", "STALE", "PENDING", "NO_PROVIDER", "OVER_QUOTA", "PROVIDER_FAILING"]


class RestModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


def selection_set(model: type[RestModel]) -> str:
    """Returns the GraphQL selection of a model's required fields. Each route adds the optional ones."""
    return " ".join(
        f"{field.alias} {{ {selection_set(field.annotation)} }}"
        if isinstance(field.annotation, type) and issubclass(field.annotation, RestModel)
        else str(field.alias)
        for field in model.model_fields.values()
        if field.is_required()
    )


async def _units(
    units: Annotated[
        Literal["metric", "imperial", "metric_kmh", "uk", "nautical", UnitSystem],
        Query(
            description="`metric`: °C, m/s, hPa, mm, km. `imperial`: °F, mph, inHg, in, mi. `metric_kmh`, "
            "`uk` and `nautical` are metric, but with wind in km/h, mph and knots."
        ),
    ] = "metric",
) -> str:
    return units.upper()


Units = Annotated[str, Depends(_units)]


class DataPoint(RestModel):
    """The weather at one time. Null means that a value was not measured; it never stands for zero."""

    time: datetime
    temperature: float | None
    humidity: float | None
    pressure: float | None
    wind_speed: float | None
    wind_gust: float | None
    wind_direction: float | None
    precipitation: float | None
    # The period that `precipitation` applies to.
    period_start: datetime | None
    period_end: datetime | None
    uv_index: float | None
    condition: Condition | None
    units: UnitSystem
    # The station or provider that the values come from.
    source: str | None
    dew_point: float | None
    feels_like: float | None
    solar_radiation: float | None = Field(description="In W/m².")
    rain_rate: float | None = Field(description="In mm or inches per hour.")
    cloud_cover: float | None = Field(description="In percent.")
    visibility: float | None = Field(description="In km or miles.")
    snowfall: float | None = Field(description="The depth of new snow, in mm or inches.")
    is_day: bool | None = Field(description="Whether `time` is between sunrise and sunset.")
    distance_km: float | None = Field(
        description="If the data is from a location nearby, the distance to it."
    )
    modelled: bool | None = Field(description="Whether any value is from a forecast or a weather model.")


class ForecastHour(DataPoint):
    precipitation_probability: float | None


class Day(RestModel):
    """One day in the location's time zone."""

    date: date
    high: float | None
    low: float | None
    precipitation: float | None
    condition: Condition | None
    units: UnitSystem
    sunrise: datetime | None = Field(description="Null if the sun does not rise on this day.")
    sunset: datetime | None = Field(description="Null if the sun does not set.")
    wind_speed: float | None = Field(description="The day's highest.")
    wind_gust: float | None = Field(description="The day's highest.")
    uv_index: float | None = Field(description="The day's highest.")
    snowfall: float | None = Field(description="The depth of the day's new snow, in mm or inches.")
    modelled: bool | None = Field(description="Whether any value is from a forecast or a weather model.")


class ForecastDay(Day):
    precipitation_probability: float | None


class AirQuality(RestModel):
    """The air quality in the current hour, from a model. Concentrations are in µg/m³."""

    time: datetime
    pm25: float | None
    pm10: float | None
    ozone: float | None
    us_aqi: int | None
    european_aqi: int | None
    source: str | None


class Alert(RestModel):
    id: str
    kind: AlertKind
    severity: Severity
    headline: str
    description: str | None
    # An official warning's name for the hazard, such as "Flood Warning".
    event: str | None
    instruction: str | None
    area_description: str | None
    source: str
    starts_at: datetime
    ends_at: datetime | None


class Coordinates(RestModel):
    latitude: float
    longitude: float


class LocationSummary(RestModel):
    id: str
    name: str
    # A PLACE is a town, a SITE a location that was created for a station, and a POINT any other spot.
    kind: Literal["PLACE", "AIRPORT", "SITE", "POINT"]
    country: str | None
    region: str | None
    population: int | None = Field(description="A town's population. Null for other kinds.")
    coordinates: Coordinates
    time_zone: str


class Location(LocationSummary):
    # The credits that the data's providers require.
    attributions: list[str] | None
    current: DataPoint | None = None
    today: ForecastDay | None = None
    unavailable: list[str] = Field([], description="The fields that are null only for the time being.")


class LocationInFull(Location):
    alerts: list[Alert] | None = None
    forecast_status: ForecastStatus | None = Field(
        None, description="Whether the forecast is up to date and, if it is missing or old, why."
    )
    forecast: list[ForecastDay] | None = Field(None, description="Present only with `forecast=true`.")
    hourly: list[ForecastHour] | None = Field(None, description="Present only with `hourly=true`.")
    air_quality: AirQuality | None = Field(
        None, description="Present only with `airQuality=true`. Null unless the server fetches on demand."
    )


class PageInfo(RestModel):
    has_next_page: bool
    end_cursor: str | None


def _location_fields(arguments: str) -> str:
    return f"""{selection_set(Location)}
        current({arguments}) {{ {selection_set(DataPoint)} }}
        today({arguments}) {{ {selection_set(ForecastDay)} }}"""


LOCATION_FIELDS = _location_fields("units: $units")
STORED_LOCATION_FIELDS = _location_fields("units: $units, fetch: false")
"""As `LOCATION_FIELDS`, but these never cause a request to a weather provider."""
