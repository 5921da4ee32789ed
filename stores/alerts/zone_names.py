"""Stores the names of warning zones, so that users can find their zone without knowing its code.

Weather services publish no common list of zones, so the names are learnt from the messages that use them.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table, Text, case, func, select

from core.clock import DAY, Millis
from core.database import rows
from core.database.base import Database, Key, metadata
from core.weather.warnings.bulletins import qualify_zone_code
from core.weather.warnings.zones import NamedZone
from stores.locations.names import normalize

# Beyond this many, the zones that have gone unmentioned the longest are forgotten.
MAX_ZONES = 50_000
MAX_NAMES_PER_ZONE = 12
MAX_NAME_LENGTH = 100
# A zone whose names are unchanged is written again only this often.
REFRESH_INTERVAL = DAY
# This is small, because on SQLite a write blocks the event loop.
ZONES_PER_WRITE = 500

zone_names = Table(
    "warning_zone_names",
    metadata,
    Column("code", Key, primary_key=True),
    Column("name", Key, nullable=False),
    Column("source", Text, nullable=False),
    # A JSON list of the zone's names in every language, the most recently seen first.
    Column("names", Text, nullable=False),
    # The normalized names and code, as "| liege | luik | be004 |". A word always follows a space.
    Column("terms", Key, nullable=False),
    Column("seen_at", BigInteger, nullable=False, index=True),
)


class ZoneName(NamedTuple):
    code: str
    name: str
    source: str
    """The name of the weather service that uses the zone."""


async def learn_in_batches(database: Database, zones: Sequence[NamedZone], now: Millis) -> None:
    distinct = list(dict.fromkeys(zones))
    for start in range(0, len(distinct), ZONES_PER_WRITE):
        await database.write(learn, distinct[start : start + ZONES_PER_WRITE], now)


def learn(connection: Connection, zones: Iterable[NamedZone], now: Millis) -> None:
    """Stores the zones' names. A zone keeps its earlier names, by which it can still be found."""
    rows.lock(connection, zone_names.name, [""])
    mentions: dict[str, list[NamedZone]] = {}
    for zone in zones:
        mentions.setdefault(zone.code, []).append(zone)
    stored = {row.code: row for row in rows.get(connection, zone_names, [(code,) for code in mentions])}
    changed = []
    for code, mentioned in mentions.items():
        row = stored.get(code)
        known = msgspec.json.decode(row.names, type=list[str]) if row else []
        given = [name[:MAX_NAME_LENGTH] for zone in mentioned for name in zone.names]
        names = list(dict.fromkeys([*given, *known]))[:MAX_NAMES_PER_ZONE]
        if row is None or names != known or row.seen_at <= now - REFRESH_INTERVAL:
            terms = f"| {' | '.join(map(normalize, [*names, code]))} |"
            source = mentioned[0].source[:MAX_NAME_LENGTH]
            changed.append((code, names[0], source, msgspec.json.encode(names).decode(), terms, now))
    rows.put(connection, zone_names, changed)
    if len(stored) < len(mentions):
        _forget_excess(connection)


def search(connection: Connection, text: str, limit: int) -> list[ZoneName]:
    """Finds the zones whose names or code have a word that starts with each word of `text`.

    Case, accents and punctuation are ignored. Whole names come first, and then names that start with `text`.
    """
    if not (wanted := normalize(text)):
        return []
    # Normalized text has no punctuation, so it has none of LIKE's wildcards.
    terms = zone_names.c.terms
    rank = case((terms.like(f"%| {wanted} |%"), 0), (terms.like(f"%| {wanted}%"), 1), else_=2)
    query = (
        select(zone_names.c.code, zone_names.c.name, zone_names.c.source)
        .where(*(terms.like(f"% {word}%") for word in dict.fromkeys(wanted.split())))
        .order_by(rank, zone_names.c.name, zone_names.c.code)
    )
    return [ZoneName(*row) for row in connection.execute(query.limit(limit))]


def by_codes(connection: Connection, codes: Collection[str]) -> dict[str, ZoneName]:
    """Returns the names of those codes that have one. A bare NWS zone code is named as its forecast zone."""
    stored_codes = {code: qualify_zone_code(code, fire=False) for code in codes}
    found = {row.code: row for row in rows.get(connection, zone_names, {(c,) for c in stored_codes.values()})}
    return {
        code: ZoneName(code, row.name, row.source)
        for code, stored_code in stored_codes.items()
        if (row := found.get(stored_code))
    }


def _forget_excess(connection: Connection) -> None:
    count = connection.scalar(select(func.count()).select_from(zone_names)) or 0
    if count > MAX_ZONES:
        oldest = select(zone_names.c.code).order_by(zone_names.c.seen_at, zone_names.c.code)
        connection.execute(zone_names.delete().where(zone_names.c.code.in_(oldest.limit(count - MAX_ZONES))))
