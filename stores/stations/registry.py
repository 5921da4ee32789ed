"""The station registry: each station's name, location, key hash and settings, and its last known status.

A station's code is its id without the `station:` prefix, and its key is the secret that it authenticates
with.
"""

import secrets
from collections.abc import Collection
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, Row, Table, Text, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, is_postgres, metadata

# The number of seconds that a station is asked to wait between reports in calm weather.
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
# Only the `alerts` worker writes this table.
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
    """The seconds between reports that the `alerts` worker chose for the current weather."""


_NO_STATUS = Status()
_SELECT_WITH_STATUS = (
    "SELECT s.code, s.name, s.location, s.key_hash, s.expect_every, s.report_every_override, s.elevation,"
    " t.last_seen_at, t.battery_voltage, t.report_every"
)
_BY_KEY_HASH_IN_SQLITE = (
    f"{_SELECT_WITH_STATUS} FROM json_each(?) AS k CROSS JOIN stations AS s ON s.key_hash = k.value"
    " LEFT JOIN station_statuses AS t ON t.code = s.code"
)
# `OFFSET 0` forces an index look-up for each key, even while the planner's statistics for a growing table are
# stale.
_BY_KEY_HASH_IN_POSTGRES = (
    f"{_SELECT_WITH_STATUS} FROM unnest($1::text[]) AS k(hash)"
    " CROSS JOIN LATERAL (SELECT * FROM stations WHERE key_hash = k.hash OFFSET 0) AS s"
    " LEFT JOIN LATERAL (SELECT * FROM station_statuses WHERE code = s.code OFFSET 0) AS t ON true"
)


class Station(msgspec.Struct, frozen=True):
    code: str
    name: str | None
    location: str
    key_hash: str | None
    expect_every: int | None
    """The expected number of seconds between the station's reports, if an administrator has set it."""
    status: Status
    report_every_override: int | None = None
    elevation: float | None = None
    """The elevation of the station's barometer, in metres above sea level."""

    @property
    def revoked(self) -> bool:
        return self.key_hash is None

    @property
    def report_every(self) -> int:
        """The number of seconds that the station is asked to wait between reports."""
        return self.report_every_override or self.status.report_every


def new_key() -> str:
    # 32 letters and digits fit the password field of consumer stations.
    return secrets.token_hex(16)


def hash_key(key: str) -> str:
    # A key is 128 random bits, so a slow password hash would add no security.
    return sha256(key.encode()).hexdigest()


def add_station(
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


def stations_by_code(connection: Connection, codes: Collection[str]) -> dict[str, Station]:
    return {station.code: station for station in _find(connection, "code", codes)}


def stations_by_key_hash(connection: Connection, hashes: Collection[str]) -> dict[str | None, Station]:
    """Looks up stations by the hashes of their keys.

    Authenticating readings depends on this lookup, so it uses a single raw SQL statement for speed.
    """
    if is_postgres(connection):
        station_rows = connection.exec_driver_sql(_BY_KEY_HASH_IN_POSTGRES, [(list(hashes),)]).all()
    else:
        # SQLAlchemy's result processing would take several times as long as the query, so it is bypassed.
        driver: Any = connection.connection.driver_connection
        station_rows = driver.execute(
            _BY_KEY_HASH_IN_SQLITE, (msgspec.json.encode(list(hashes)).decode(),)
        ).fetchall()
    by_hash = {}
    for (
        code,
        name,
        location,
        key_hash,
        expect_every,
        override,
        elevation,
        last_seen_at,
        voltage,
        report_every,
    ) in station_rows:
        status = _NO_STATUS if report_every is None else Status(last_seen_at, voltage, report_every)
        by_hash[key_hash] = Station(code, name, location, key_hash, expect_every, status, override, elevation)
    return by_hash


def stations_by_location(connection: Connection, locations: Collection[str]) -> dict[str, list[Station]]:
    grouped: dict[str, list[Station]] = {}
    for station in sorted(_find(connection, "location", locations), key=lambda station: station.code):
        grouped.setdefault(station.location, []).append(station)
    return grouped


def list_stations(connection: Connection, after: str = "", limit: int | None = None) -> list[Station]:
    query = select(stations).where(stations.c.code > after).order_by(stations.c.code).limit(limit)
    return _with_statuses(connection, connection.execute(query).all())


def _find(connection: Connection, column: str, values: Collection[str]) -> list[Station]:
    return _with_statuses(
        connection, rows.get(connection, stations, {(value,) for value in values}, by=(column,))
    )


def _with_statuses(connection: Connection, station_rows: Collection[Row[*tuple[Any, ...]]]) -> list[Station]:
    status_rows = rows.get(connection, statuses, [row[:1] for row in station_rows])
    by_code = {code: Status(*rest) for code, *rest in status_rows}
    return [
        Station(
            code, name, location, key_hash, expect_every, by_code.get(code, _NO_STATUS), override, elevation
        )
        for code, name, location, key_hash, expect_every, override, elevation in station_rows
    ]
