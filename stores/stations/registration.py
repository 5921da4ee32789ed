"""Registers stations and changes their keys and settings, for both the command line and the API.

A station's code is its id without the `station:` prefix. A site is a location that is created for a station.
"""

from typing import NamedTuple

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.database import rows
from core.errors import BadInputError
from core.events import changes
from core.log.base import EventLog
from core.text import check_visible
from core.weather.sea_level import check_elevation
from stores import locations
from stores.cache_tags import SQL_LOCATIONS
from stores.locations import points, seeding
from stores.locations.paging import LOCATIONS_WITH_STATIONS
from stores.locations.records import CODE_PATTERN
from stores.stations import registry, station_keys
from stores.stations.station_keys import VerifiedKeyCache

MAX_NAME = 200  # In characters.
MAX_REPORT_EVERY = 86_400  # In seconds.


class UnknownIdError(BadInputError):
    """No station or location has that id."""


class Registration(NamedTuple):
    """A request to register a station."""

    code: str
    location: str | locations.Location
    """The id of an existing location, or a new location to create for the station's own site."""
    name: str | None = None
    expect_every: int | None = None
    """The expected number of seconds between the station's reports."""
    elevation: float | None = None
    """The elevation of the station's barometer, in metres above sea level."""


def validate_code(station_id: str) -> str:
    code = station_id.removeprefix("station:")
    if not CODE_PATTERN.fullmatch(code):
        raise BadInputError(
            f"a station's id is 1 to 64 letters, digits, '.', '_' and '-', but got {station_id!r:.80}"
        )
    return code


def choose_location(
    code: str,
    location: str | None,
    name: str | None,
    point: tuple[float | None, float | None],
    time_zone: str | None,
) -> str | locations.Location | None:
    """Returns `location` (an existing location's id), or else a new site built from the other arguments.

    Returns None if `location` comes with a coordinate or a time zone, or if a new site lacks its name or a
    coordinate.
    """
    latitude, longitude = point
    if location is not None:
        return location if latitude is None and longitude is None and time_zone is None else None
    if name is None or latitude is None or longitude is None:
        return None
    return locations.site(validate_code(code), name, latitude, longitude, time_zone)


def register(connection: Connection, log: EventLog, request: Registration) -> str:
    """Registers the station and returns its key, which is stored only as a hash."""
    code = validate_code(request.code)
    rows.lock(connection, "stations", [code])
    if registry.stations_by_code(connection, [code]):
        raise BadInputError(f"station {code} exists already; rotate its key if you need a new one")
    if code.isdigit() or locations.by_ids(connection, [code]):
        raise BadInputError(f"{code} would be taken for a GeoNames id or an ICAO code; try station-{code}")
    if request.name and not (request.name.isprintable() and len(request.name) <= MAX_NAME):
        raise BadInputError(f"a station's name is one line of at most {MAX_NAME} characters")
    if request.name:
        check_visible("a station's name", request.name)
    if request.elevation is not None:
        check_elevation(request.elevation)
    # Tags name the data that changes. Publishing them evicts the cached responses that depend on that data.
    tags = [changes.tag("station", code), LOCATIONS_WITH_STATIONS]
    if isinstance(request.location, str):
        location = require_location(connection, request.location)
        points.mark_used(connection, [location], clock.now())
    else:
        location = request.location
        locations.add(connection, [location])
        # `SQL_LOCATIONS` is the tag for the set of all locations in the database.
        tags += [changes.tag("location", location.id), SQL_LOCATIONS]
    key = registry.new_key()
    name = request.name or location.name
    registry.add_station(connection, code, name, location.id, key, request.expect_every, request.elevation)
    log.stage(connection, changes.change_messages([*tags, changes.tag("stations", location.id)]))
    return key


def replace_key(connection: Connection, log: EventLog, station_id: str, key: str | None) -> registry.Station:
    """Sets the key, or revokes the station if `key` is None. Returns the station before the change."""
    # Without the lock, two concurrent changes would both retire the original key, and neither would retire
    # the key that the first change set.
    rows.lock(connection, "stations", [validate_code(station_id)])
    station = require_station(connection, station_id)
    registry.set_key(connection, station.code, key)
    if station.key_hash:
        # The ingest endpoints poll the list of retired keys, and evict those keys from their caches.
        station_keys.record_retired(connection, station.key_hash)
    tags = [changes.tag("station", station.code)]
    if station.revoked != (key is None):
        tags.append(LOCATIONS_WITH_STATIONS)
    log.stage(connection, changes.change_messages(tags))
    return station


async def replace_key_everywhere(connections: Connections, station_id: str, key: str | None) -> None:
    """Replaces the key in SQL, and also invalidates the old key in the Redis cache of verified keys."""
    before = await connections.database.write(replace_key, connections.log, station_id, key)
    if before.key_hash:
        await VerifiedKeyCache(connections).retire([before.key_hash])


def set_report_every(connection: Connection, log: EventLog, station_id: str, seconds: int | None) -> None:
    """Sets the interval at which the station is asked to report.

    With None, Barograph chooses the interval itself, and shortens it during a storm.
    """
    if seconds is not None and not 1 <= seconds <= MAX_REPORT_EVERY:
        raise BadInputError(
            f"`seconds` must be from 1 to {MAX_REPORT_EVERY:,}, not {seconds:,}; null makes it automatic"
        )
    code = require_station(connection, station_id).code
    registry.override_report_every(connection, code, seconds)
    log.stage(connection, changes.change_messages([changes.tag("station", code)]))


def require_station(connection: Connection, station_id: str) -> registry.Station:
    code = validate_code(station_id)
    if station := registry.stations_by_code(connection, [code]).get(code):
        return station
    raise UnknownIdError(f"there is no station {code}; register it with `barograph station add`")


def require_location(connection: Connection, location_id: str) -> locations.Location:
    """Returns the location for an id as a person typed it, or raises."""
    # The pattern also keeps out text that the database would reject, such as a NUL character.
    is_possible = CODE_PATTERN.fullmatch(location_id) or points.is_point_id(location_id)
    if is_possible and (location := locations.by_client_id(connection, location_id)):
        return location
    hint = "give a GeoNames id (2643743), ICAO code (EGLL), site's id or point (geo:44.43,-110.59)"
    town_hint = seeding.missing_town_hint(connection, location_id)
    raise UnknownIdError(
        "; ".join(filter(None, (f"there is no location {location_id!r:.80}", hint, town_hint)))
    )
