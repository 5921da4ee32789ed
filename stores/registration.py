"""Adding stations and changing their keys, for the command line and the API alike."""

from typing import NamedTuple

from sqlalchemy import Connection

from core import changes
from core.connections import Connections
from core.database import rows
from core.errors import BadInputError
from core.log.base import EventLog
from core.weather.sea_level import check_elevation
from stores import locations, retired_keys, stations
from stores.locations.sites import CODE
from stores.tags import SQL_PLACES
from stores.verified_keys import VerifiedKeys

MAX_NAME = 200
MAX_REPORT_EVERY = 86_400


class UnknownIdError(BadInputError):
    """No station or location has that id."""


class Registration(NamedTuple):
    code: str
    place: str | locations.Location
    """The id of a known location, or a site of the station's own."""
    name: str | None = None
    expect_every: int | None = None
    elevation: float | None = None


def checked_code(given: str) -> str:
    code = given.removeprefix("station:")
    if not CODE.fullmatch(code):
        raise BadInputError(
            f"a station's id is 1 to 64 letters, digits, '.', '_' and '-', unlike {given!r:.80}"
        )
    return code


def chosen_place(
    code: str,
    location: str | None,
    name: str | None,
    point: tuple[float | None, float | None],
    time_zone: str | None,
) -> str | locations.Location | None:
    """None unless exactly one of a known location and a site is described."""
    latitude, longitude = point
    if location is not None:
        return location if latitude is None and longitude is None and time_zone is None else None
    if name is None or latitude is None or longitude is None:
        return None
    return locations.site(checked_code(code), name, latitude, longitude, time_zone)


def register(connection: Connection, log: EventLog, request: Registration) -> str:
    """Returns the station's key, which is stored only as a hash."""
    code = checked_code(request.code)
    rows.lock(connection, "stations", [code])
    if stations.by_codes(connection, [code]):
        raise BadInputError(f"station {code} exists already; rotate its key if you need a new one")
    if code.isdigit() or locations.by_ids(connection, [code]):
        raise BadInputError(f"{code} would be taken for a GeoNames id or an ICAO code; try station-{code}")
    if request.name and not (request.name.isprintable() and len(request.name) <= MAX_NAME):
        raise BadInputError(f"a station's name is one line of at most {MAX_NAME} characters")
    if request.elevation is not None:
        check_elevation(request.elevation)
    tags = [changes.tag("station", code)]
    if isinstance(request.place, str):
        location = known_location(connection, request.place)
    else:
        location = request.place
        locations.add(connection, [location])
        tags += [changes.tag("location", location.id), SQL_PLACES]
    key = stations.new_key()
    name = request.name or location.name
    stations.add(connection, code, name, location.id, key, request.expect_every, request.elevation)
    log.stage(connection, changes.announce([*tags, changes.tag("stations", location.id)]))
    return key


def replace_key(connection: Connection, log: EventLog, given: str, key: str | None) -> stations.Station:
    """No key revokes the station. Returns the station as it was."""
    # Otherwise two changes at once would both retire the same key, and neither the one between them.
    rows.lock(connection, "stations", [checked_code(given)])
    station = known_station(connection, given)
    stations.set_key(connection, station.code, key)
    if station.key_hash:
        retired_keys.add(connection, station.key_hash)
    log.stage(connection, changes.announce([changes.tag("station", station.code)]))
    return station


async def replace_key_everywhere(connections: Connections, given: str, key: str | None) -> None:
    before = await connections.database.write(replace_key, connections.log, given, key)
    if before.key_hash:
        await VerifiedKeys(connections).retire([before.key_hash])


def set_report_every(connection: Connection, log: EventLog, given: str, seconds: int | None) -> None:
    if seconds is not None and not 1 <= seconds <= MAX_REPORT_EVERY:
        raise BadInputError(
            f"`seconds` must be from 1 to {MAX_REPORT_EVERY:,}, not {seconds:,}; null makes it automatic"
        )
    code = known_station(connection, given).code
    stations.override_report_every(connection, code, seconds)
    log.stage(connection, changes.announce([changes.tag("station", code)]))


def known_station(connection: Connection, given: str) -> stations.Station:
    code = checked_code(given)
    if station := stations.by_codes(connection, [code]).get(code):
        return station
    raise UnknownIdError(f"there is no station {code}; register it with `barograph station add`")


def known_location(connection: Connection, given: str) -> locations.Location:
    found = locations.by_ids(connection, {given, given.upper()}) if CODE.fullmatch(given) else {}
    if location := found.get(given) or found.get(given.upper()):
        return location
    raise UnknownIdError(
        f"there is no location {given!r:.80}; give a GeoNames id (2643743), ICAO code (EGLL) or site's id"
    )
