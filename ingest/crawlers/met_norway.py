"""The crawler for MET Norway's Locationforecast API, which serves one location per request."""

from collections.abc import Sequence

from core.connections import Connections
from core.settings.providers import Quota
from ingest.crawlers.provider import Provider, Publisher
from ingest.parsers.met_norway import read_met_norway
from stores.locations import Location

URL = "https://api.met.no/weatherapi/locationforecast/2.0/complete"


def provider(connections: Connections) -> Provider:
    settings = connections.settings

    def request(locations: Sequence[Location]) -> tuple[str, dict[str, str]]:
        [location] = locations
        # MET Norway rejects coordinates with more than four decimals, because they defeat its cache.
        query = {"lat": f"{location.latitude:.4f}", "lon": f"{location.longitude:.4f}"}
        return str(settings.met_norway_url or URL), query

    handle_response = Publisher(connections, read_met_norway).handle_response
    return Provider(
        "met-norway", settings.forecast_interval, (Quota(20, "second"),), request, handle_response
    )
