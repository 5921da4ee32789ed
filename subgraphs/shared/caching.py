"""Decides whether the gateway may cache a response, and for how long.

Resolvers record a tag (a name such as `location:EGLL`) for each piece of data that they read. The gateway
evicts the cached response when a write publishes one of those tags.
"""

from core import clock
from core.clock import HOUR, Millis
from core.http.graphql import Caller, Json

# These fields have the same value for every caller. A response with any other field is never cached.
_PUBLIC_FIELDS_BY_TYPE = {
    "Query": "_entities node location locationAt locations locationPage alert station "
    "trendingLocations trendingTags mapMarkers warningAreas",
    "Node": "id",
    "Location": "id name kind country region coordinates timeZone current today forecast hourly attributions "
    "history series measurements historyExtent alerts stations population forecastStatus airQuality",
    "LocationConnection": "edges nodes pageInfo",
    "PageInfo": "hasNextPage hasPreviousPage startCursor endCursor",
    "LocationEdge": "cursor node",
    "AirQuality": "time pm25 pm10 ozone usAqi europeanAqi source",
    "Coordinates": "latitude longitude",
    "DataPoint": "time temperature humidity pressure windSpeed windGust windDirection precipitation "
    "precipitationProbability periodStart periodEnd uvIndex condition batteryVoltage units source "
    "dewPoint feelsLike solarRadiation rainRate cloudCover visibility snowfall isDay distanceKm modelled",
    "SensorValue": "name label value unit time",
    "Series": "name label unit aggregation points",
    "SeriesPoint": "time value min max modelled",
    "TimeRange": "from to",
    "Weather": "date high low precipitation precipitationProbability condition units dataPoints "
    "sunrise sunset windSpeed windGust uvIndex snowfall modelled",
    "Alert": "id episodeId location kind severity headline description event instruction areaDescription "
    "source startsAt updatedAt endsAt endReason origin",
    # A private alert's resolver disables caching, so a cached `origin` is always null.
    "AlertOrigin": "id name",
    "Station": "id code name location reportEvery lastSeenAt batteryVoltage revoked current history series "
    "sensors measurements historyExtent",
    "MapMarkerConnection": "nodes pageInfo",
    "MapMarker": "stationCode locationId name latitude longitude value time modelled alertSeverity "
    "alertTitle",
    "WarningAreaConnection": "nodes pageInfo",
    "WarningArea": "id episodeId event severity headline areaDescription source startsAt endsAt geometry",
    "Trend": "name count",
    "TrendingLocation": "location count",
}

PUBLIC_FIELDS = frozenset(
    f"{type_name}.{field}" for type_name, fields in _PUBLIC_FIELDS_BY_TYPE.items() for field in fields.split()
)

# This limits how long a response stays stale after a change that sent no invalidation, such as a manual edit
# of the database.
MAX_TTL = HOUR
# A response with more tags than this is not cached. It would be expensive to index, and soon be evicted.
MAX_TAGS = 2000


class CacheableContext:
    """The base class of resolver contexts whose responses the gateway may cache.

    Code that reads data for the response must call `depends_on` with that data's tags, even if it finds
    nothing, because the data may be created later.
    """

    caller = Caller()
    """Who sent the request. Only rate limits may use it, because a cached response is shared."""

    def __init__(self) -> None:
        self.now = clock.now()
        self._tags: set[str] = set()
        self._expires_at = self.now + MAX_TTL

    def depends_on(self, *tags: str) -> None:
        self._tags.update(tags)

    def expire_at(self, time: Millis) -> None:
        """Limits the response's lifetime to the first time at which it could change without any write."""
        self._expires_at = min(self._expires_at, time)

    def disable_caching(self) -> None:
        self._expires_at = self.now

    def cache_hint(self, fields: frozenset[str]) -> Json | None:
        """Returns the tags and expiry time for the gateway, or None if the response must not be cached.

        `fields` are the fields that the query selects, each written as `Type.field`.
        """
        if self._expires_at > self.now and len(self._tags) <= MAX_TAGS and fields <= PUBLIC_FIELDS:
            return {"tags": list(self._tags), "expiresAt": self._expires_at}
        return None
