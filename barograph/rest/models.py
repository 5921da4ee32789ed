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
        Literal["metric", "imperial", "METRIC", "IMPERIAL"],
        Query(description="Metric: °C, m/s, hPa, mm. Imperial: °F, mph, inHg, in."),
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
    units: Literal["METRIC", "IMPERIAL"]
    # The station or provider that the values come from.
    source: str | None
    dew_point: float | None
    feels_like: float | None
    solar_radiation: float | None = Field(description="In W/m².")
    rain_rate: float | None = Field(description="In mm or inches per hour.")


class Day(RestModel):
    """One day in the location's time zone."""

    date: date
    high: float | None
    low: float | None
    precipitation: float | None
    condition: Condition | None
    units: Literal["METRIC", "IMPERIAL"]


class ForecastDay(Day):
    precipitation_probability: float | None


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


class Location(RestModel):
    id: str
    name: str
    # A PLACE is a town. A SITE is a custom location, defined by coordinates.
    kind: Literal["PLACE", "AIRPORT", "SITE"]
    country: str | None
    region: str | None
    coordinates: Coordinates
    time_zone: str
    # The credits that the data's providers require.
    attributions: list[str] | None
    current: DataPoint | None = None
    today: ForecastDay | None = None
    unavailable: list[str] = Field([], description="The fields that are null only because of an outage.")


class LocationInFull(Location):
    alerts: list[Alert] | None = None
    forecast: list[ForecastDay] | None = Field(None, description="Present only with `forecast=true`.")


LOCATION_FIELDS = f"""{selection_set(Location)}
    current(units: $units) {{ {selection_set(DataPoint)} }}
    today(units: $units) {{ {selection_set(ForecastDay)} }}"""
