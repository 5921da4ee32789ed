"""Stores the measurement names that each station has sent, to enforce the limit on names per station.

A station, identified by its `code`, claims a name by sending a reading that has it. A name is released once
no stored reading uses it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import BigInteger, Column, Connection, Table

from core.clock import HOUR, Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from core.weather.measurements import MAX_MEASUREMENT_NAMES

CLAIM_TTL = HOUR
"""A name is not released until this long after its last claim, so processes may cache claims that long."""

station_sensors = Table(
    "station_sensors",
    metadata,
    Column("code", Key, primary_key=True),
    Column("name", Key, primary_key=True),
    Column("added_at", BigInteger, nullable=False),  # Renewed by each claim.
)


class TooManyNamesError(BadInputError):
    def __init__(self, excess: Sequence[str]) -> None:
        more = f" and {len(excess) - 1:,} more" if len(excess) > 1 else ""
        super().__init__(
            f"{excess[0]}{more} would exceed the limit of {MAX_MEASUREMENT_NAMES} measurement names "
            "for a station"
        )
        self.excess = excess


def beyond_limit(known: Collection[str], names: Collection[str]) -> list[str]:
    """Returns the new names that exceed the limit.

    `names` must be distinct. If only some of them fit, the first ones are accepted.
    """
    return [name for name in names if name not in known][max(0, MAX_MEASUREMENT_NAMES - len(known)) :]


def claimed_by(connection: Connection, code: str) -> set[str]:
    return {name for _, name, _ in rows.get(connection, station_sensors, [(code,)], by=("code",))}


def claim(connection: Connection, code: str, names: Collection[str], now: Millis) -> None:
    """Records all of the distinct names, or raises TooManyNamesError and records none."""
    [excess] = claim_each(connection, [(code, names)], now)
    if excess:
        raise TooManyNamesError(excess)


def claim_each(
    connection: Connection, claims: Sequence[tuple[str, Collection[str]]], now: Millis
) -> list[list[str]]:
    """Processes pairs of a station code and names, and returns each pair's names that exceed the limit.

    If a pair has any such name, none of its names is recorded.
    """
    codes = {code for code, _ in claims}
    rows.lock(connection, station_sensors.name, codes)
    known: defaultdict[str, set[str]] = defaultdict(set)
    for code, name, _ in rows.get(connection, station_sensors, [(code,) for code in codes], by=("code",)):
        known[code].add(name)
    excesses, granted = [], set[tuple[str, str, Millis]]()
    for code, names in claims:
        excesses.append(beyond_limit(known[code], names))
        if not excesses[-1]:
            known[code].update(names)
            granted.update((code, name, now) for name in names)
    rows.put(connection, station_sensors, granted)
    return excesses


def release_unused(connection: Connection, code: str, in_use: Collection[str], now: Millis) -> None:
    """Releases the names that are not in `in_use`.

    A recently claimed name is not released, because its readings may still be waiting in the event log.
    """
    rows.lock(connection, station_sensors.name, [code])
    claimed = rows.get(connection, station_sensors, [(code,)], by=("code",))
    unused = [
        (code, name) for _, name, added_at in claimed if name not in in_use and added_at < now - CLAIM_TTL
    ]
    rows.remove(connection, station_sensors, unused)
