"""The Elasticsearch document for a location: its mapping, and how it is built from SQL."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.current import Conditions
from core.weather.outlook import Outlook
from stores import current, forecasts
from stores.history import days
from stores.history.days import ObservedDays
from stores.locations import Location, records
from stores.locations.interpretations import area_keys

# Increase this whenever MAPPINGS gains a field. An index that lacks the field is then replaced, and searches
# use SQL meanwhile.
MAPPING_VERSION = 2
_FILTER_ONLY_KEYWORD = {"type": "keyword", "doc_values": False}
MAPPINGS: dict[str, Any] = {
    "dynamic": "strict",
    "_source": {"includes": ["answer"]},
    "properties": {
        "id": {"type": "keyword"},
        # `own` has the location's primary name and codes, `other` its alternate names, and `standing` its
        # rank: a score that grows with its population.
        "own": _FILTER_ONLY_KEYWORD,
        "other": _FILTER_ONLY_KEYWORD,
        "standing": {"type": "integer"},
        "country": _FILTER_ONLY_KEYWORD,
        # The keys of the location's country and region, for a text such as "portland or".
        "areas": _FILTER_ONLY_KEYWORD,
        "point": {"type": "geo_point"},
        # A bounding-box search uses these exact values. A geo_point is rounded, which could move a location
        # across the edge of the box.
        "latitude": {"type": "double"},
        "longitude": {"type": "double"},
        # The search result. It is stored but not indexed, so it can gain fields without a new mapping.
        "answer": {"type": "object", "enabled": False},
    },
}

# One row, named _COUNTER, with the version of the latest snapshot.
versions = Table(
    "search_versions",
    metadata,
    Column("name", Key, primary_key=True),
    Column("version", BigInteger, nullable=False),
)
_COUNTER = "locations"


class SearchHit(msgspec.Struct, frozen=True, gc=False):
    """One search result: a location with its current conditions, forecast and latest observed days."""

    location: Location
    conditions: Conditions
    outlook: Outlook = Outlook()
    observed: ObservedDays = ObservedDays()


class Snapshot(NamedTuple):
    """Documents by location id, with the external version under which Elasticsearch stores them."""

    version: int
    documents: dict[str, dict[str, Any]]


def snapshot(connection: Connection, ids: Collection[str], now: Millis) -> Snapshot:
    """Builds the documents for these locations. It must run in a write transaction.

    A lock serializes snapshots, so one with a higher version never has older data.
    """
    rows.lock(connection, versions.name, [_COUNTER])
    last = next((row.version for row in rows.get(connection, versions, [(_COUNTER,)])), 0)
    # Versions follow the clock, so that they keep increasing after the database is restored from a backup.
    version = max(last + 1, now)
    rows.put(connection, versions, [(_COUNTER, version)])
    entries = records.entries(connection, ids)
    conditions = current.conditions_at(connection, [entry.location for entry in entries])
    outlooks, observed = forecasts.outlooks_by_location(connection, ids), days.latest(connection, ids)
    documents = {}
    for entry in entries:
        id = entry.location.id
        hit = SearchHit(
            entry.location, conditions[id], outlooks.get(id, Outlook()), observed.get(id, ObservedDays())
        )
        documents[id] = _document(entry, hit)
    return Snapshot(version, documents)


def _document(entry: records.SearchEntry, hit: SearchHit) -> dict[str, Any]:
    location = entry.location
    return {
        "id": location.id,
        "own": entry.terms.primary,
        "other": entry.terms.alternate,
        "standing": entry.rank,
        "country": location.country,
        "areas": area_keys(location),
        "point": [location.longitude, location.latitude],
        "latitude": location.latitude,
        "longitude": location.longitude,
        "answer": hit,
    }
