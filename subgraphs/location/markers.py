"""The types and pages of `Query.mapMarkers`.

A marker is flat and has no resolvers, so a page of them takes a small part of the work that the same
stations would take as `Station` and `Location` objects.
"""

from enum import Enum

import strawberry
from sqlalchemy import Connection

from core import work
from core.clock import Millis
from core.weather.current import STALE_AFTER
from core.weather.measurements import checked_kind, kind_of
from stores import markers
from stores.alerts.latest import AlertSummary, active_summaries
from subgraphs.location.loaders import Loaders
from subgraphs.location.marker_values import place_values, station_values
from subgraphs.shared.alerts import WEATHER_KINDS, Severity
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_range, checked_text
from subgraphs.shared.map_pages import CACHE_TTL, decode_cursor, encode_cursor, must_end_page
from subgraphs.shared.nodes import PageInfo, page_info
from subgraphs.shared.schema import DateTime
from subgraphs.shared.weather import Units

MAX_PAGE = 2500
# A request cannot be paused during a database read, so each read has at most this many markers.
BATCH_SIZE = 200
# The charges to the request's CPU budget, in units of about one microsecond.
MARKER_WORK = 15
ALERT_SUMMARY_WORK = 12


@strawberry.enum
class MapMarkerKind(Enum):
    STATION = strawberry.enum_value("STATION", description="A station that is not revoked.")
    PLACE = strawberry.enum_value(
        "PLACE", description="A town or airport that has readings or a forecast of its own, and no station."
    )


@strawberry.type(description="A station or place, with what a map needs to draw it.")
class MapMarker:
    station_code: str | None = strawberry.field(description="Null for a place.")
    location_id: strawberry.ID
    name: str
    latitude: float
    longitude: float
    value: float | None = strawberry.field(
        description="The measurement's current value. Null if there is none from the last 2 hours."
    )
    time: DateTime | None = strawberry.field(
        description="The time of the newest value, even if that is too old to be returned."
    )
    modelled: bool = strawberry.field(description="Whether the value is a weather model's estimate.")
    alert_severity: Severity | None = strawberry.field(
        description="The severity of the worst weather alert at the location. Null if there is none."
    )
    alert_title: str | None = strawberry.field(
        description="That alert's name, such as `Tornado Warning` or `High wind`."
    )


@strawberry.type
class MapMarkerConnection:
    nodes: list[MapMarker]
    page_info: PageInfo


async def read_markers(
    context: Loaders, kind: MapMarkerKind, measurement: str, units: Units, first: int, after: str | None
) -> MapMarkerConnection:
    checked_kind(checked_text("measurement", measurement, MAX_ID_LENGTH))
    checked_range("first", first, 1, MAX_PAGE)
    key = decode_cursor(kind.name, after)
    context.expire_at(context.now + CACHE_TTL)
    nodes: list[MapMarker] = []
    while True:
        count = min(BATCH_SIZE, first - len(nodes))
        await work.checkpoint(MARKER_WORK * count)
        batch, has_more = await context.database.read(
            _read_batch, kind, measurement, units, key, count, context.now
        )
        nodes += batch
        if not has_more or len(nodes) == first or must_end_page():
            break
        key = _key_of(batch[-1])
    cursors = [encode_cursor(kind.name, _key_of(node)) for node in nodes[:1] + nodes[-1:]]
    return MapMarkerConnection(nodes=nodes, page_info=page_info(cursors, has_more, after))


def _key_of(marker: MapMarker) -> str:
    return marker.station_code or marker.location_id


def _read_batch(
    connection: Connection, kind: MapMarkerKind, name: str, units: Units, after: str, count: int, now: Millis
) -> tuple[list[MapMarker], bool]:
    """Returns the next markers, and whether there are more."""
    is_station = kind is MapMarkerKind.STATION
    found = (markers.list_stations if is_station else markers.list_places)(connection, after, count + 1)
    listed, quantity = found[:count], kind_of(name).quantity
    values = (
        station_values(connection, listed, name)
        if is_station
        else place_values(connection, listed, name, now)
    )
    alerts = _worst_alerts(connection, {marker.location for marker in listed}, now)

    def build(marker: markers.Marker) -> MapMarker:
        value, alert = values.get(marker.key), alerts.get(marker.location)
        amount = value.amount if value and now - value.time <= STALE_AFTER else None
        return MapMarker(
            station_code=marker.key if is_station else None,
            location_id=strawberry.ID(marker.location),
            name=marker.name,
            latitude=marker.latitude,
            longitude=marker.longitude,
            value=units.convert(quantity, amount),
            time=DateTime(value.time) if value else None,
            modelled=bool(value and value.modelled),
            alert_severity=alert.severity if alert else None,
            alert_title=(alert.event or alert.kind.replace("_", " ").capitalize()) if alert else None,
        )

    return [build(marker) for marker in listed], len(found) > count


def _worst_alerts(connection: Connection, ids: set[str], now: Millis) -> dict[str, AlertSummary]:
    """Returns each location's worst alert among those that `Location.alerts` returns by default."""
    summaries = active_summaries(connection, ids)
    work.spend(ALERT_SUMMARY_WORK * len(summaries))
    return {
        alert.location: alert
        for alert in sorted(summaries, key=lambda alert: (alert.severity.rank, alert.starts_at))
        if alert.kind in WEATHER_KINDS and (alert.ends_at is None or alert.ends_at > now)
    }
