"""Stores the hourly, daily and monthly weather summaries of each origin.

An origin is a location and one of its sources (a station or a weather provider), and a span is a time range
of one origin. Summaries may be retained for longer than the raw readings, and then they cannot be rebuilt.
"""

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
from stores.history.spans import Origin, RowLimits, Span

MeasurementNames = tuple[str, ...]
HourKey = tuple[str, str, Millis]
"""The location, the source and the hour's start time."""
DayKey = tuple[str, str, int]
"""Location, source and the date's ordinal."""


def _summary_table(name: str, *key: Column[int]) -> Table:
    """Defines a table keyed by location, source and `key` or, without `key`, by the start time."""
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


hours = _summary_table("reading_hours")
days = _summary_table("reading_days", Column("ordinal", Integer, primary_key=True))
months = _summary_table("reading_months", Column("ordinal", Integer, primary_key=True))
"""Keyed by the ordinal of the month's first day. A row is deleted whenever one of its days changes."""
# The origins that have any history.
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
    """Whether retention has deleted some of the hour's raw readings.

    Readings cannot simply be added to a trimmed hour: a correction of a deleted reading would look like a new
    reading, and be counted twice.
    """


class Day(msgspec.Struct, frozen=True, gc=False):
    date: date
    start: Millis
    end: Millis
    summary: Summary
    trimmed: bool = False
    """Whether retention has deleted the day's hourly summaries."""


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
    connection: Connection,
    ranges: Sequence[Span],
    limits: RowLimits | None = None,
    names: MeasurementNames | None = None,
) -> list[list[Hour]]:
    """Returns the hours that start in each span. `names` limits the measurements that are decoded."""
    decode = _decoder(names)
    return [
        [Hour(start, end, decode(summary), bool(trimmed)) for start, end, summary, trimmed in span_rows]
        for span_rows in spans.read(connection, hours, ranges, limits=limits)
    ]


def get_days(connection: Connection, keys: Collection[DayKey]) -> dict[DayKey, Day]:
    return {row[:3]: _decode_day(_decode, *row[2:]) for row in rows.get(connection, days, keys)}


def put_days(connection: Connection, by_key: Mapping[DayKey, Day], table: Table = days) -> None:
    """Stores the days, and deletes their months. With `table=months`, it stores months."""
    values = [(*key, day.start, day.end, _encode(day.summary), day.trimmed) for key, day in by_key.items()]
    rows.put(connection, table, values)
    if table is days:
        _remove_months(connection, by_key)


def remove_days(connection: Connection, keys: Collection[DayKey]) -> None:
    """Deletes the days and their months. A source with no days left is removed from `origins`."""
    rows.remove(connection, days, keys)
    _remove_months(connection, keys)
    affected_origins = {(location, source) for location, source, _ in keys}
    affected = [Span(*origin, 0, spans.UNBOUNDED) for origin in affected_origins]
    remaining = days_within(connection, affected, RowLimits(per_span=1, total=spans.UNBOUNDED))
    rows.remove(
        connection,
        origins,
        [
            (span.location, span.source)
            for span, span_days in zip(affected, remaining, strict=True)
            if not span_days
        ],
    )


def days_within(
    connection: Connection,
    ranges: Sequence[Span],
    limits: RowLimits | None = None,
    names: MeasurementNames | None = None,
    table: Table = days,
) -> list[list[Day]]:
    """Returns the days in each span or, with `table=months`, the months. The spans are in date ordinals."""
    decode, rows_by_span = _decoder(names), spans.read(connection, table, ranges, limits=limits)
    return [[_decode_day(decode, *row) for row in span_rows] for span_rows in rows_by_span]


def add_origins(connection: Connection, new: Collection[Origin]) -> None:
    rows.put_new(connection, origins, new)


def origins_of(connection: Connection, locations: Collection[str]) -> dict[str, list[Origin]]:
    """Returns the sources that have history at each location, sorted by name."""
    origin_rows = rows.get(connection, origins, {(location,) for location in locations}, by=("location",))
    grouped: dict[str, list[Origin]] = {}
    for origin in sorted(Origin(*row) for row in origin_rows):
        grouped.setdefault(origin.location, []).append(origin)
    return grouped


def _remove_months(connection: Connection, keys: Collection[DayKey]) -> None:
    month_keys = {
        (location, source, date.fromordinal(ordinal).replace(day=1).toordinal())
        for location, source, ordinal in keys
    }
    rows.remove(connection, months, month_keys)


def _decode_day(
    decode: Callable[[bytes], Summary], ordinal: int, start: Millis, end: Millis, summary: bytes, trimmed: int
) -> Day:
    return Day(date.fromordinal(ordinal), start, end, decode(summary), bool(trimmed))


@lru_cache(maxsize=256)
def _decoder(names: MeasurementNames | None) -> Callable[[bytes], Summary]:
    """Returns a decoder that skips all measurements except `names`.

    For a station with dozens of sensors, that saves most of the time and memory.
    """
    if names is None:
        return _decode
    selected: Any = TypedDict("selected", dict.fromkeys(names, Stats), total=False)  # type: ignore[misc]
    # A stored `Summary` is an array of the reading count, the condition, and the statistics by name.
    decode: Any = msgspec.msgpack.Decoder(tuple[int, Condition | None, selected]).decode
    return lambda stored: Summary(*decode(stored))
