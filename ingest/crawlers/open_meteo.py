"""Open-Meteo: forecasts and modelled current conditions, for many locations in one request."""

from collections.abc import Sequence

import msgspec

from core.clock import SECOND
from core.connections import Connections
from core.settings.providers import parse_quotas
from ingest.crawlers.provider import Provider
from ingest.crawlers.publisher import Publisher
from ingest.readers.open_meteo import read_open_meteo
from stores.locations import Location

FREE_URL = "https://api.open-meteo.com/v1/forecast"
CUSTOMER_URL = "https://customer-api.open-meteo.com/v1/forecast"
FREE_QUOTA = ["600/minute", "5000/hour", "10000/day", "300000/month"]
CUSTOMER_QUOTA = ["1000000/month"]

CURRENT = (
    "temperature_2m",
    "relative_humidity_2m",
    "pressure_msl",
    "wind_speed_10m",
    "wind_gusts_10m",
    "wind_direction_10m",
    "uv_index",
    "weather_code",
)
# Days are summed up from these. Its own would cost more calls, and are an hour off after the clocks change.
HOURLY = (*CURRENT, "precipitation", "precipitation_probability")
DAYS = 10
# Up to 14 days, ten variables of one location count as one call.
CALLS_PER_LOCATION = (len(CURRENT) + len(HOURLY)) / 10


def provider(connections: Connections) -> Provider:
    settings = connections.settings
    key = settings.open_meteo_key.get_secret_value().strip() if settings.open_meteo_key else ""
    url = str(settings.open_meteo_url or (CUSTOMER_URL if key else FREE_URL))

    def request(places: Sequence[Location]) -> tuple[str, dict[str, str]]:
        query = {
            "latitude": ",".join(f"{place.latitude:.4f}" for place in places),
            "longitude": ",".join(f"{place.longitude:.4f}" for place in places),
            "current": ",".join(CURRENT),
            "hourly": ",".join(HOURLY),
            "forecast_days": str(DAYS),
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
        Publisher(connections, read_open_meteo, _split).take,
        batch_size=25,
        calls_per_location=CALLS_PER_LOCATION,
        secret=key,
    )


def _split(body: bytes) -> list[bytes]:
    try:
        return [bytes(part) for part in msgspec.json.decode(body, type=list[msgspec.Raw])]
    except (msgspec.DecodeError, RecursionError):
        return []  # It is for one location, or else the reader says what is wrong with it.
