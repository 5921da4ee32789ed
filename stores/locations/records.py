"""The tables of locations and of their search terms, with the functions that add and look up locations.

A stored location is a town (PLACE), an airport, or a site. A site is created for a station that is not at a
known town or airport. Points are never stored here, so that somebody's home cannot show up in a search.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple
from zoneinfo import available_timezones

import msgspec
from sqlalchemy import Column, Connection, Double, Index, Integer, Row, Table, Text, select

from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from core.text import check_visible
from stores.locations import geometry, names

# A site has no population, so it is ranked as if it had that of a small town.
SITE_POPULATION = 14_000
# The values of `location_terms.band` (explained at that table), from the highest to the lowest.
SCORE_BANDS = range(8, 2, -1)

MAX_SITE_NAME_LENGTH = 200
# The pattern for station codes and site ids. A station's site has the station's code as its id.
CODE_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

locations = Table(
    "locations",
    metadata,
    Column("id", Key, primary_key=True),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("country", Key),
    Column("region", Text),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    Column("time_zone", Text, nullable=False),
    Column("population", Integer, nullable=False),
    # The remaining columns are derived for search. `standing` is the rank, which grows with the logarithm of
    # the population. `own_terms` and `other_terms` are the primary and the alternate search terms, one on
    # each line. `strip` is the row of a latitude/longitude grid, `cell` is the cell in that grid, and x, y
    # and z are the position as a unit vector.
    Column("standing", Integer, nullable=False, index=True),
    Column("own_terms", Text, nullable=False),
    Column("other_terms", Text, nullable=False),
    Column("strip", Integer, nullable=False),
    Column("cell", Integer, nullable=False, index=True),
    Column("x", Double, nullable=False),
    Column("y", Double, nullable=False),
    Column("z", Double, nullable=False),
    Index(None, "strip", "longitude"),
    Index(None, "strip", "standing", "longitude"),
    Index(None, "country", "standing"),
)
# The search terms. A term's score is its location's rank, plus a bonus for a primary term (the main name or a
# code). A band groups the scores of one power of ten of population. A search reads the highest band first and
# stops once it has enough results, so a one-letter prefix never scans the many small towns.
location_terms = Table(
    "location_terms",
    metadata,
    Column("band", Integer, primary_key=True),
    Column("term", Key, primary_key=True),
    Column("location", Key, primary_key=True),
    Column("score", Integer, nullable=False),
    sqlite_with_rowid=False,
)


class LocationKind(StrEnum):
    PLACE = "PLACE"
    AIRPORT = "AIRPORT"
    SITE = "SITE"
    POINT = "POINT"


class Location(msgspec.Struct, frozen=True, gc=False):
    id: str
    name: str
    kind: LocationKind
    country: str | None
    region: str | None
    latitude: float
    longitude: float
    time_zone: str
    population: int = 0

    @property
    def point(self) -> tuple[float, float]:
        return self.latitude, self.longitude


class SearchEntry(NamedTuple):
    """A location with its search terms and rank."""

    location: Location
    terms: names.Terms
    rank: int

    def row(self) -> rows.Values:
        point = self.location.point
        search_values = (self.rank, "\n".join(self.terms.primary), "\n".join(self.terms.alternate))
        geometry_values = (geometry.strip(point[0]), geometry.cell(*point), *geometry.unit_vector(*point))
        return msgspec.structs.astuple(self.location) + search_values + geometry_values

    def term_rows(self) -> Iterator[rows.Values]:
        for terms, bonus in ((self.terms.primary, names.PRIMARY_NAME_BONUS), (self.terms.alternate, 0)):
            score = self.rank + bonus
            band = min(max(score // names.TENFOLD_SCORE, SCORE_BANDS[-1]), SCORE_BANDS[0])
            for term in terms:
                yield band, term, self.location.id, score


def add(connection: Connection, new: Iterable[Location]) -> None:
    """Adds the locations, skipping any whose id already exists."""
    by_id = {location.id: location for location in new}
    rows.lock(connection, "locations", by_id)
    existing = by_ids(connection, by_id)
    added = [_search_entry(location) for location in by_id.values() if location.id not in existing]
    rows.put_new(connection, locations, [entry.row() for entry in added])
    rows.put_new(connection, location_terms, [row for entry in added for row in entry.term_rows()])


def by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Location]:
    """Looks up stored locations only. `lookups.by_ids` finds points too."""
    return {row[0]: location_from_row(row) for row in rows.get(connection, locations, {(id,) for id in ids})}


def entries(connection: Connection, ids: Collection[str]) -> list[SearchEntry]:
    return [entry_from_row(row) for row in rows.get(connection, locations, {(id,) for id in ids})]


def ids_after(connection: Connection, after: str, limit: int) -> list[str]:
    query = select(locations.c.id).where(locations.c.id > after).order_by(locations.c.id).limit(limit)
    return list(connection.scalars(query).all())


def airport_codes(connection: Connection) -> frozenset[str]:
    return frozenset(
        connection.scalars(select(locations.c.id).where(locations.c.kind == LocationKind.AIRPORT.value))
    )


def largest_ids(connection: Connection, count: int) -> Sequence[str]:
    """Returns the ids of the most populous towns.

    It does not use the search's ranking, because that would include airports and sites.
    """
    column = locations.c
    query = (
        select(column.id)
        .where(column.kind == LocationKind.PLACE.value)
        .order_by(column.population.desc(), column.id)
    )
    return connection.scalars(query.limit(count)).all()


def site(code: str, name: str, latitude: float, longitude: float, time_zone: str | None = None) -> Location:
    """Validates and builds a site. Without `time_zone`, the zone is looked up from the coordinates."""
    if not CODE_PATTERN.fullmatch(code):
        raise BadInputError(
            f"{code[:80]!r} cannot be a site's id: use 1 to 64 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit"
        )
    if code.isdigit():
        raise BadInputError(f"{code} looks like a GeoNames id; add a letter, as in site-{code}")
    name = name.strip()
    # The Unicode categories Cc and Cs are the control characters and the surrogates.
    if not 0 < len(name) <= MAX_SITE_NAME_LENGTH or any(
        unicodedata.category(c) in ("Cc", "Cs") for c in name
    ):
        raise BadInputError(
            f"a site's name must be 1 to {MAX_SITE_NAME_LENGTH} characters of text on one line"
        )
    check_visible("a site's name", name)
    check_coordinates(latitude, longitude)
    if time_zone is None:
        time_zone = time_zone_at(latitude, longitude)
    # "localtime" is listed among the zones, but it would mean a different zone on each machine.
    elif time_zone not in available_timezones() - {"localtime"}:
        raise BadInputError(f"{time_zone[:80]!r} is not a time zone; give an IANA name such as Europe/London")
    return Location(code, name, LocationKind.SITE, None, None, float(latitude), float(longitude), time_zone)


def check_coordinates(latitude: float, longitude: float) -> None:
    if not -90 <= latitude <= 90:
        raise BadInputError(f"latitude must be from -90 to 90, not {latitude}")
    if not -180 <= longitude <= 180:
        raise BadInputError(f"longitude must be from -180 to 180, not {longitude}")


def time_zone_at(latitude: float, longitude: float) -> str:
    """Returns the IANA time zone at the coordinates. At sea, that is a nautical zone such as Etc/GMT+3."""
    # The boundaries take 35 MB, so a process loads them only when it first needs them.
    from tzfpy import get_tz

    # Simplified boundaries can leave gaps. An Etc/GMT name has the opposite sign to its offset.
    return get_tz(longitude, latitude) or f"Etc/GMT{-round(longitude / 15):+d}"


def location_from_row(row: Row[*tuple[Any, ...]]) -> Location:
    """Builds a location from the first nine columns of `locations`: the fields of `Location`, in order."""
    return Location(row[0], row[1], LocationKind(row[2]), *row[3:9])


def entry_from_row(row: Row[*tuple[Any, ...]]) -> SearchEntry:
    rank, primary, alternate = row[9:12]
    return SearchEntry(
        location_from_row(row), names.Terms(primary.splitlines(), alternate.splitlines()), rank
    )


def _search_entry(location: Location) -> SearchEntry:
    codes = [] if location.kind is LocationKind.PLACE else [location.id]
    population = SITE_POPULATION if location.kind is LocationKind.SITE else location.population
    return SearchEntry(location, names.terms(location.name, codes), names.rank(population))
