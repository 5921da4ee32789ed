"""Requests air quality forecasts from Open-Meteo, and stores them. They are only fetched on demand."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import Connection

from core.clock import SECOND, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.events.changes import change_messages, tag
from core.settings import Settings
from core.settings.providers import AIR_QUALITY_INTERVAL
from core.weather.forecasts import MAX_STEPS
from ingest.crawlers import open_meteo
from ingest.crawlers.provider import Provider
from ingest.parsers.forecasts import checked_time, convert_json, decode_json
from stores import air_quality
from stores.air_quality import AirQualityHour
from stores.demand import Subject
from stores.locations import Location

NAME = "open-meteo-air"
FREE_URL = "https://air-quality-api.open-meteo.com/v1/air-quality"
CUSTOMER_URL = "https://customer-air-quality-api.open-meteo.com/v1/air-quality"
# These are in the order of the fields of `AirQualityHour`.
CONCENTRATIONS, INDEXES = ("pm2_5", "pm10", "ozone"), ("us_aqi", "european_aqi")
# Only the current hour is shown. The later ones cover the time until the next fetch, or an outage.
FORECAST_DAYS = 3
# No real concentration or index comes near this.
MAX_VALUE = 100_000


class _LocationData(Struct):
    hourly: dict[str, Annotated[list[float | None], Meta(max_length=MAX_STEPS)]]
    hourly_units: dict[str, str]


def url(settings: Settings) -> str:
    return str(settings.open_meteo_air_url or (CUSTOMER_URL if open_meteo.api_key(settings) else FREE_URL))


def provider(connections: Connections) -> Provider:
    settings = connections.settings
    variables = (*CONCENTRATIONS, *INDEXES)

    def request(locations: Sequence[Location]) -> tuple[str, dict[str, str]]:
        query = {"hourly": ",".join(variables), "forecast_days": str(FORECAST_DAYS)}
        return url(settings), open_meteo.common_query(settings, locations) | query

    def save(connection: Connection, by_location: dict[str, list[AirQualityHour]]) -> None:
        air_quality.put(connection, by_location)
        connections.log.stage(connection, change_messages(tag("air", id) for id in by_location))

    async def handle_response(body: bytes, locations: Sequence[Location], _: Millis) -> list[str]:
        await connections.database.write(save, read_air_quality(body, locations))
        return []

    return Provider(
        NAME,
        AIR_QUALITY_INTERVAL,
        open_meteo.quotas(settings),
        request,
        handle_response,
        subject=Subject.AIR_QUALITY,
        quota_of=open_meteo.NAME,
        batch_size=open_meteo.LOCATIONS_PER_REQUEST,
        calls_per_location=open_meteo.calls_per_location(len(variables), FORECAST_DAYS),
        check_response=open_meteo.check_response,
        secret=open_meteo.api_key(settings),
    )


def read_air_quality(body: bytes, locations: Sequence[Location]) -> dict[str, list[AirQualityHour]]:
    """Returns the hours that have any value, by location id. `locations` must be in the request's order."""
    document = decode_json(body, "Open-Meteo")
    entries = convert_json(
        document if isinstance(document, list) else [document], list[_LocationData], "Open-Meteo"
    )
    if len(entries) != len(locations):
        raise BadInputError(
            f"the response is for {len(entries)} locations, but {len(locations)} were requested"
        )
    return {location.id: _hours(data) for location, data in zip(locations, entries, strict=True)}


def _hours(data: _LocationData) -> list[AirQualityHour]:
    times = data.hourly.get("time", [])
    for name in (*CONCENTRATIONS, *INDEXES):
        values = data.hourly.get(name)
        if values is None or len(values) != len(times):
            raise BadInputError(f"the response does not have one value of {name} for each hour")
        if not all(value is None or abs(value) <= MAX_VALUE for value in values):
            raise BadInputError(f"the response has an impossible value of {name}")
    for name in CONCENTRATIONS:
        # Open-Meteo writes the Greek letter mu, which case folding also makes of the micro sign.
        if (unit := data.hourly_units.get(name, "")).casefold() != "μg/m³":
            raise BadInputError(f"{name} is in {unit[:40]!r}, not in μg/m³")
    hours = []
    for time, *values in zip(
        times, *(data.hourly[name] for name in (*CONCENTRATIONS, *INDEXES)), strict=True
    ):
        if time is None or not abs(time) < 2**53:
            raise BadInputError("the response has an hour without a time")
        if any(value is not None for value in values):
            # A model can compute a slightly negative concentration in very clean air.
            pm25, pm10, ozone = (value and max(0.0, value) for value in values[:3])
            us_aqi, european_aqi = (None if value is None else round(value) for value in values[3:])
            hours.append(
                AirQualityHour(checked_time(int(time) * SECOND), pm25, pm10, ozone, us_aqi, european_aqi)
            )
    return sorted(hours, key=lambda hour: hour.time)
