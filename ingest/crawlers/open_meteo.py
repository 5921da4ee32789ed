"""The crawler for Open-Meteo, which serves forecasts and current conditions for many locations
per request.
"""

from collections.abc import Sequence

import msgspec

from core.clock import SECOND
from core.connections import Connections
from core.settings.providers import parse_quotas
from ingest.crawlers.provider import Provider, Publisher
from ingest.parsers.open_meteo import read_open_meteo
from stores.locations import Location

FREE_URL = "https://api.open-meteo.com/v1/forecast"
CUSTOMER_URL = "https://customer-api.open-meteo.com/v1/forecast"
FREE_QUOTA = ["600/minute", "5000/hour", "10000/day", "300000/month"]
CUSTOMER_QUOTA = ["1000000/month"]

CURRENT_VARIABLES = (
    "temperature_2m",
    "relative_humidity_2m",
    "pressure_msl",
    "wind_speed_10m",
    "wind_gusts_10m",
    "wind_direction_10m",
    "uv_index",
    "weather_code",
)
# We compute daily summaries from these hourly variables. Open-Meteo's own daily variables would use more
# quota, and are off by an hour after a daylight saving change.
HOURLY_VARIABLES = (*CURRENT_VARIABLES, "precipitation", "precipitation_probability")
FORECAST_DAYS = 10
# For forecasts of up to 14 days, Open-Meteo counts ten variables of one location as one call.
CALLS_PER_LOCATION = (len(CURRENT_VARIABLES) + len(HOURLY_VARIABLES)) / 10


def provider(connections: Connections) -> Provider:
    settings = connections.settings
    key = settings.open_meteo_key.get_secret_value().strip() if settings.open_meteo_key else ""
    url = str(settings.open_meteo_url or (CUSTOMER_URL if key else FREE_URL))

    def request(locations: Sequence[Location]) -> tuple[str, dict[str, str]]:
        query = {
            "latitude": ",".join(f"{location.latitude:.4f}" for location in locations),
            "longitude": ",".join(f"{location.longitude:.4f}" for location in locations),
            "current": ",".join(CURRENT_VARIABLES),
            "hourly": ",".join(HOURLY_VARIABLES),
            "forecast_days": str(FORECAST_DAYS),
            "timezone": "auto",
            "timeformat": "unixtime",
            "wind_speed_unit": "ms",
        }
        return url, query | ({"apikey": key} if key else {})

    return Provider(
        "open-meteo",
        settings.provider_interval * SECOND,
        parse_quotas(settings.open_meteo_quota or (CUSTOMER_QUOTA if key else FREE_QUOTA)),
        request,
        Publisher(connections, read_open_meteo, _split_by_location).handle_response,
        batch_size=25,  # Locations per request.
        calls_per_location=CALLS_PER_LOCATION,
        secret=key,  # It is removed from error messages.
    )


def _split_by_location(body: bytes) -> list[bytes]:
    """Splits a JSON array into one document per location, without parsing the documents."""
    try:
        return [bytes(part) for part in msgspec.json.decode(body, type=list[msgspec.Raw])]
    except (msgspec.DecodeError, RecursionError):
        return []  # The response is for one location, or it is invalid and the parser will report why.
