"""The tables of locations and of their names."""

from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Column, Connection, Double, Index, Integer, Row, Table, Text, select

from core.database import rows
from core.database.base import Key, metadata
from stores.locations import geometry, names

# A site has no population, so it is ranked as if it had that of a small town.
SITE_RANKS_AS = 14_000
BANDS = range(8, 2, -1)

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
    # The remaining columns are derived for search. `standing` is the rank (see `names.rank`), `strip` and
    # `cell` are grid positions, and x, y and z are the unit vector (see `geometry`).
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
# The search terms. A band groups the scores of one power of ten of population. A search reads the highest
# band first and stops once it has enough results, so a one-letter prefix never scans the many small towns.
location_terms = Table(
    "location_terms",
    metadata,
    Column("band", Integer, primary_key=True),
    Column("term", Key, primary_key=True),
    Column("location", Key, primary_key=True),
    Column("score", Integer, nullable=False),
    sqlite_with_rowid=False,
)


class Kind(StrEnum):
    PLACE = "PLACE"
    AIRPORT = "AIRPORT"
    SITE = "SITE"


class Location(msgspec.Struct, frozen=True, gc=False):
    id: str
    name: str
    kind: Kind
    country: str | None
    region: str | None
    latitude: float
    longitude: float
    time_zone: str
    population: int = 0

    @property
    def point(self) -> tuple[float, float]:
        return self.latitude, self.longitude


class Entry(NamedTuple):
    """A location with its search terms and rank."""

    location: Location
    terms: names.Terms
    standing: int

    def row(self) -> rows.Values:
        point = self.location.point
        search_values = (self.standing, "\n".join(self.terms.own), "\n".join(self.terms.other))
        geometry_values = (geometry.strip(point[0]), geometry.cell(*point), *geometry.unit_vector(*point))
        return msgspec.structs.astuple(self.location) + search_values + geometry_values

    def term_rows(self) -> Iterator[rows.Values]:
        for terms, bonus in ((self.terms.own, names.OWN_NAME), (self.terms.other, 0)):
            score = self.standing + bonus
            band = min(max(score // names.TENFOLD, BANDS[-1]), BANDS[0])
            for term in terms:
                yield band, term, self.location.id, score


def add(connection: Connection, new: Iterable[Location]) -> None:
    """Adds the locations, skipping any whose id already exists."""
    by_id = {location.id: location for location in new}
    rows.lock(connection, "locations", by_id)
    existing = by_ids(connection, by_id)
    added = [_entry(location) for location in by_id.values() if location.id not in existing]
    rows.put_new(connection, locations, [entry.row() for entry in added])
    rows.put_new(connection, location_terms, [row for entry in added for row in entry.term_rows()])


def by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Location]:
    return {row[0]: location_of(row) for row in rows.get(connection, locations, {(id,) for id in ids})}


def time_zones(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    return {id: location.time_zone for id, location in by_ids(connection, ids).items()}


def entries(connection: Connection, ids: Collection[str]) -> list[Entry]:
    return [entry_of(row) for row in rows.get(connection, locations, {(id,) for id in ids})]


def ids_after(connection: Connection, after: str, limit: int) -> list[str]:
    query = select(locations.c.id).where(locations.c.id > after).order_by(locations.c.id).limit(limit)
    return list(connection.scalars(query).all())


def location_of(row: Row[*tuple[Any, ...]]) -> Location:
    return Location(row[0], row[1], Kind(row[2]), *row[3:9])


def entry_of(row: Row[*tuple[Any, ...]]) -> Entry:
    rank, own, other = row[9:12]
    return Entry(location_of(row), names.Terms(own.splitlines(), other.splitlines()), rank)


def _entry(location: Location) -> Entry:
    codes = [] if location.kind is Kind.PLACE else [location.id]
    population = SITE_RANKS_AS if location.kind is Kind.SITE else location.population
    return Entry(location, names.terms(location.name, codes), names.standing(population))
