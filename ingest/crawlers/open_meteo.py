"""The crawler for Open-Meteo's forecasts, and the rules that all of Open-Meteo's APIs share.

One request can be for many locations. It counts against the quota by its locations, variables and days.
"""

from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus

import msgspec

from core.clock import HOUR, Millis
from core.connections import Connections
from core.settings import Settings
from core.settings.providers import Quota, parse_quotas
from core.weather.events import Reading, new_reading
from core.weather.forecasts import Forecast
from core.weather.validation import NOTHING_MEASURED
from ingest.crawlers.client import Response
from ingest.crawlers.provider import Provider, Publisher
from ingest.parsers.forecasts import ParsedResponse
from ingest.parsers.open_meteo import read_open_meteo
from stores.locations import Location

NAME = "open-meteo"
FREE_URL = "https://api.open-meteo.com/v1/forecast"
CUSTOMER_URL = "https://customer-api.open-meteo.com/v1/forecast"
FREE_QUOTA = ["600/minute", "5000/hour", "10000/day", "300000/month"]
CUSTOMER_QUOTA = ["1000000/month"]
LOCATIONS_PER_REQUEST = 25
# The free API serves one request at a time from an address, and rejects any beyond five. Fetches on demand
# and a backfill need some of those five.
MAX_IN_FLIGHT = 2

# Current conditions, daily figures, feels-like temperature and daylight are all computed from these
# variables, because requesting them would more than double the cost.
HOURLY_VARIABLES = (
    "temperature_2m",
    "relative_humidity_2m",
    "pressure_msl",
    "wind_speed_10m",
    "wind_gusts_10m",
    "wind_direction_10m",
    "uv_index",
    "weather_code",
    "precipitation",
    "precipitation_probability",
    "cloud_cover",
    "visibility",
    "snowfall",
)
FORECAST_DAYS = 16


def api_key(settings: Settings) -> str:
    return settings.open_meteo_key.get_secret_value().strip() if settings.open_meteo_key else ""


def url(settings: Settings) -> str:
    return str(settings.open_meteo_url or (CUSTOMER_URL if api_key(settings) else FREE_URL))


def quotas(settings: Settings) -> tuple[Quota, ...]:
    return parse_quotas(settings.open_meteo_quota or (CUSTOMER_QUOTA if api_key(settings) else FREE_QUOTA))


def calls_per_location(variables: int, days: int) -> float:
    """Returns how many calls Open-Meteo counts for one location. One call is ten variables for 14 days."""
    return max(1, variables / 10 * max(1, days / 14))


def common_query(settings: Settings, locations: Sequence[Location]) -> dict[str, str]:
    """Returns the query parameters that every API takes."""
    key = api_key(settings)
    return {
        "latitude": ",".join(f"{location.latitude:.4f}" for location in locations),
        "longitude": ",".join(f"{location.longitude:.4f}" for location in locations),
        "timezone": "GMT",
        "timeformat": "unixtime",
    } | ({"apikey": key} if key else {})


def check_response(response: Response) -> Response:
    """Recognizes a rejected API key. Open-Meteo reports it with status 400, as it does a bad coordinate."""
    key_statuses = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED)
    if response.status in key_statuses and "API key" in (response.error or ""):
        error = f"the API key was rejected; check BAROGRAPH_OPEN_METEO_KEY ({response.error})"
        return replace(response, error=error, affects_all_locations=True)
    return response


def provider(connections: Connections) -> Provider:
    settings = connections.settings

    def request(locations: Sequence[Location]) -> tuple[str, dict[str, str]]:
        return url(settings), common_query(settings, locations) | {
            "hourly": ",".join(HOURLY_VARIABLES),
            # The days then start at local midnight.
            "timezone": "auto",
            "forecast_days": str(FORECAST_DAYS),
            "wind_speed_unit": "ms",
        }

    return Provider(
        NAME,
        settings.forecast_interval,
        quotas(settings),
        request,
        Publisher(connections, _read_with_current_hour, _split_by_location).handle_response,
        # A location that is fetched only while clients look at it gets no readings, because they would make a
        # history with large gaps.
        handle_on_demand=Publisher(
            connections, _read_forecasts, _split_by_location, skips_repeats=False
        ).handle_response,
        max_in_flight=MAX_IN_FLIGHT,
        batch_size=LOCATIONS_PER_REQUEST,
        calls_per_location=calls_per_location(len(HOURLY_VARIABLES), FORECAST_DAYS),
        check_response=check_response,
        secret=api_key(settings),
    )


def _read_forecasts(body: bytes, locations: Sequence[Location], received_at: Millis) -> ParsedResponse:
    # Open-Meteo sends no issue time, but it always responds with its newest model run.
    return read_open_meteo(body, locations, received_at, issued=received_at)


def _read_with_current_hour(
    body: bytes, locations: Sequence[Location], received_at: Millis
) -> ParsedResponse:
    """Also returns each forecast's values for the current hour as a reading, which adds to the history."""
    parsed = _read_forecasts(body, locations, received_at)
    with_reading = {event.location for event in parsed.events if isinstance(event, Reading)}
    for forecast in [event for event in parsed.events if isinstance(event, Forecast)]:
        step = next((step for step in forecast.steps() if 0 <= received_at - step.time < HOUR), None)
        if step and forecast.location not in with_reading:
            # The rain is left out, because a poll may skip an hour and the day's total would then be wrong.
            values = msgspec.structs.replace(step, precipitation=None, snowfall=None).measurements()
            if values != NOTHING_MEASURED:
                parsed.events.append(
                    new_reading(forecast.source, forecast.location, step.time, values, received_at)
                )
    return parsed


def _split_by_location(body: bytes) -> list[bytes]:
    """Splits a JSON array into one document per location, without parsing the documents."""
    try:
        return [bytes(part) for part in msgspec.json.decode(body, type=list[msgspec.Raw])]
    except (msgspec.DecodeError, RecursionError):
        return []  # The response is for one location, or it is invalid and the parser will report why.
