"""The registry of stations, and what is known of each one's state."""

import secrets
from collections.abc import Collection
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, Row, Table, Text, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, is_postgres, metadata

CALM_REPORT_EVERY = 60

stations = Table(
    "stations",
    metadata,
    Column("code", Key, primary_key=True),
    Column("name", Text),
    Column("location", Key, nullable=False, index=True),
    Column("key_hash", Key, index=True, unique=True),  # Null once the station is revoked.
    Column("expect_every", Integer),
    Column("report_every_override", Integer),
    Column("elevation", Double),
)
# Written by the alerts worker alone.
statuses = Table(
    "station_statuses",
    metadata,
    Column("code", Key, primary_key=True),
    Column("last_seen_at", BigInteger),
    Column("battery_voltage", Double),
    Column("report_every", Integer, nullable=False),
)


class Status(NamedTuple):
    last_seen_at: Millis | None = None
    battery_voltage: float | None = None
    report_every: int = CALM_REPORT_EVERY


_UNHEARD = Status()
_WITH_STATUS = (
    "SELECT s.code, s.name, s.location, s.key_hash, s.expect_every, s.report_every_override, s.elevation,"
    " t.last_seen_at, t.battery_voltage, t.report_every"
)
_BY_KEY_IN_SQLITE = (
    f"{_WITH_STATUS} FROM json_each(?) AS k CROSS JOIN stations AS s ON s.key_hash = k.value"
    " LEFT JOIN station_statuses AS t ON t.code = s.code"
)
# OFFSET keeps each a look-up, also while a growing table's statistics are stale.
_BY_KEY_IN_POSTGRES = (
    f"{_WITH_STATUS} FROM unnest($1::text[]) AS k(hash)"
    " CROSS JOIN LATERAL (SELECT * FROM stations WHERE key_hash = k.hash OFFSET 0) AS s"
    " LEFT JOIN LATERAL (SELECT * FROM station_statuses WHERE code = s.code OFFSET 0) AS t ON true"
)


class Station(msgspec.Struct, frozen=True):
    code: str
    name: str | None
    location: str
    key_hash: str | None
    expect_every: int | None
    """The seconds between its reports, where the operator has said."""
    status: Status
    report_every_override: int | None = None
    elevation: float | None = None
    """The barometer's, in metres above sea level."""

    @property
    def revoked(self) -> bool:
        return self.key_hash is None

    @property
    def report_every(self) -> int:
        return self.report_every_override or self.status.report_every


def new_key() -> str:
    # 32 letters and digits fit the password field of consumer stations.
    return secrets.token_hex(16)


def hash_key(key: str) -> str:
    # A key is 128 random bits, so a slow hash would add nothing.
    return sha256(key.encode()).hexdigest()


def add(
    connection: Connection,
    code: str,
    name: str | None,
    location: str,
    key: str,
    expect_every: int | None,
    elevation: float | None = None,
) -> None:
    rows.put_new(connection, stations, [(code, name, location, hash_key(key), expect_every, None, elevation)])


def set_key(connection: Connection, code: str, key: str | None) -> None:
    key_hash = hash_key(key) if key else None
    connection.execute(stations.update().where(stations.c.code == code).values(key_hash=key_hash))


def override_report_every(connection: Connection, code: str, seconds: int | None) -> None:
    connection.execute(stations.update().where(stations.c.code == code).values(report_every_override=seconds))


def set_statuses(connection: Connection, by_code: dict[str, Status]) -> None:
    rows.put(connection, statuses, [(code, *status) for code, status in by_code.items()])


def by_codes(connection: Connection, codes: Collection[str]) -> dict[str, Station]:
    return {station.code: station for station in _find(connection, "code", codes)}


def by_key_hashes(connection: Connection, hashes: Collection[str]) -> dict[str | None, Station]:
    """Every reading waits for this, so it is a single statement, and plain SQL."""
    if is_postgres(connection):
        found = connection.exec_driver_sql(_BY_KEY_IN_POSTGRES, [(list(hashes),)]).all()
    else:
        # SQLAlchemy would take several times as long to describe the columns as SQLite takes to answer.
        driver: Any = connection.connection.driver_connection
        found = driver.execute(_BY_KEY_IN_SQLITE, (msgspec.json.encode(list(hashes)).decode(),)).fetchall()
    by_hash = {}
    for code, name, location, key_hash, expected, override, elevation, seen, volts, every in found:
        status = _UNHEARD if every is None else Status(seen, volts, every)
        by_hash[key_hash] = Station(code, name, location, key_hash, expected, status, override, elevation)
    return by_hash


def by_locations(connection: Connection, locations: Collection[str]) -> dict[str, list[Station]]:
    grouped: dict[str, list[Station]] = {}
    for station in sorted(_find(connection, "location", locations), key=lambda station: station.code):
        grouped.setdefault(station.location, []).append(station)
    return grouped


def page(connection: Connection, after: str = "", limit: int | None = None) -> list[Station]:
    query = select(stations).where(stations.c.code > after).order_by(stations.c.code).limit(limit)
    return _with_statuses(connection, connection.execute(query).all())


def _find(connection: Connection, column: str, values: Collection[str]) -> list[Station]:
    return _with_statuses(connection, rows.get(connection, stations, {(v,) for v in values}, by=(column,)))


def _with_statuses(connection: Connection, found: Collection[Row[*tuple[Any, ...]]]) -> list[Station]:
    known = rows.get(connection, statuses, [row[:1] for row in found])
    by_code = {code: Status(*rest) for code, *rest in known}
    return [
        Station(
            code, name, location, key_hash, expect_every, by_code.get(code, _UNHEARD), override, elevation
        )
        for code, name, location, key_hash, expect_every, override, elevation in found
    ]
