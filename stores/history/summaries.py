"""Each source's hours, days and months. They may outlive the raw readings, and then cannot be rebuilt."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, TypedDict

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Connection, Integer, LargeBinary, Table

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.events import Condition
from core.weather.summary import Stats, Summary
from stores.history import spans
from stores.history.spans import Limits, Origin, Span

Names = tuple[str, ...]
HourKey = tuple[str, str, Millis]
"""Location, source and start."""
DayKey = tuple[str, str, int]
"""Location, source and the date's ordinal."""


def _table(name: str, *key: Column[int]) -> Table:
    return Table(
        name,
        metadata,
        Column("location", Key, primary_key=True),
        Column("source", Key, primary_key=True),
        *key,
        Column("starts_at", BigInteger, primary_key=not key, nullable=False),
        Column("ends_at", BigInteger, nullable=False),
        Column("summary", LargeBinary, nullable=False),
        Column("trimmed", Boolean, nullable=False),
    )


hours = _table("reading_hours")
days = _table("reading_days", Column("ordinal", Integer, primary_key=True))
months = _table("reading_months", Column("ordinal", Integer, primary_key=True))
"""By the first day. A row is dropped whenever one of its days changes."""
origins = Table(
    "history_sources",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
)

_encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Summary).decode


class Hour(msgspec.Struct, frozen=True, gc=False):
    start: Millis
    end: Millis
    summary: Summary
    trimmed: bool = False
    """Some of the raw readings that it sums up are gone, so a correction of one would look new."""


class Day(msgspec.Struct, frozen=True, gc=False):
    date: date
    start: Millis
    end: Millis
    summary: Summary
    trimmed: bool = False
    """The hours that it sums up are gone."""


def get_hours(connection: Connection, keys: Collection[HourKey]) -> dict[HourKey, Hour]:
    return {
        (location, source, start): Hour(start, end, _decode(summary), bool(trimmed))
        for location, source, start, end, summary, trimmed in rows.get(connection, hours, keys)
    }


def put_hours(connection: Connection, by_key: Mapping[HourKey, Hour]) -> None:
    values = [(*key, hour.end, _encode(hour.summary), hour.trimmed) for key, hour in by_key.items()]
    rows.put(connection, hours, values)


def remove_hours(connection: Connection, keys: Collection[HourKey]) -> None:
    rows.remove(connection, hours, keys)


def hours_within(
    connection: Connection, wanted: Sequence[Span], limits: Limits | None = None, names: Names | None = None
) -> list[list[Hour]]:
    """The hours that start in each span. With `names`, their summaries hold only those measurements."""
    decode = _decoder(names)
    return [
        [Hour(start, end, decode(summary), bool(trimmed)) for start, end, summary, trimmed in own]
        for own in spans.read(connection, hours, wanted, limits=limits)
    ]


def get_days(connection: Connection, keys: Collection[DayKey]) -> dict[DayKey, Day]:
    return {row[:3]: _day(_decode, *row[2:]) for row in rows.get(connection, days, keys)}


def put_days(connection: Connection, by_key: Mapping[DayKey, Day], table: Table = days) -> None:
    values = [(*key, day.start, day.end, _encode(day.summary), day.trimmed) for key, day in by_key.items()]
    rows.put(connection, table, values)
    if table is days:
        _remove_months(connection, by_key)


def remove_days(connection: Connection, keys: Collection[DayKey]) -> None:
    """A source that is left with none has no history there any more."""
    rows.remove(connection, days, keys)
    _remove_months(connection, keys)
    losers = [Span(*origin, 0, spans.FOREVER) for origin in {key[:2] for key in keys}]
    left = days_within(connection, losers, Limits(each=1, total=spans.FOREVER))
    rows.remove(connection, origins, [span[:2] for span, own in zip(losers, left, strict=True) if not own])


def days_within(
    connection: Connection,
    wanted: Sequence[Span],
    limits: Limits | None = None,
    names: Names | None = None,
    table: Table = days,
) -> list[list[Day]]:
    """These spans are of date ordinals."""
    decode, found = _decoder(names), spans.read(connection, table, wanted, limits=limits)
    return [[_day(decode, *row) for row in own] for own in found]


def add_origins(connection: Connection, new: Collection[Origin]) -> None:
    rows.put_new(connection, origins, new)


def origins_of(connection: Connection, locations: Collection[str]) -> dict[str, list[Origin]]:
    """The sources that have history at each location, by name."""
    found = rows.get(connection, origins, {(location,) for location in locations}, by=("location",))
    grouped: dict[str, list[Origin]] = {}
    for origin in sorted(Origin(*row) for row in found):
        grouped.setdefault(origin.location, []).append(origin)
    return grouped


def _remove_months(connection: Connection, keys: Collection[DayKey]) -> None:
    firsts = {(*key[:2], key[2] + 1 - date.fromordinal(key[2]).day) for key in keys}
    rows.remove(connection, months, firsts)


def _day(
    decode: Callable[[bytes], Summary], ordinal: int, start: Millis, end: Millis, summary: bytes, trimmed: int
) -> Day:
    return Day(date.fromordinal(ordinal), start, end, decode(summary), bool(trimmed))


@lru_cache(maxsize=256)
def _decoder(names: Names | None) -> Callable[[bytes], Summary]:
    """Skips the other names, which for a station with dozens of sensors saves most time and memory."""
    if names is None:
        return _decode
    chosen: Any = TypedDict("chosen", dict.fromkeys(names, Stats), total=False)  # type: ignore[misc]
    decode: Any = msgspec.msgpack.Decoder(tuple[int, Condition | None, chosen]).decode
    return lambda stored: Summary(*decode(stored))
