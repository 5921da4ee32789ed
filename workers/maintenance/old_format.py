"""The tables and decoders of the old storage formats 1 and 2, which only `format_upgrade` reads.

Migration 0003 gave these tables the prefix `old_`.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Column, Connection, MetaData, Row, Table, select, tuple_

from core.database import rows
from core.database.base import Key
from core.weather.events import Condition, Reading
from core.weather.summary import Stats, Summary, as_extreme
from core.weather.topics import WeatherEvent

_metadata = MetaData()
# The measurements in an old summary's `sums` and `counts`, in their stored order.
_AVERAGED_NAMES = ("temperature", "humidity", "pressure", "windSpeed", "uvIndex", "batteryVoltage")


def _table(name: str, key: Sequence[str], *others: str) -> Table:
    """Declares an old table. `others` are the columns outside its primary key.

    They are never written, so they are all declared with the text type `Key`, whatever their real type.
    """
    keys = (
        Column[Any](column, Key if column in ("location", "source") else BigInteger, primary_key=True)
        for column in key
    )
    return Table(f"old_{name}", _metadata, *keys, *(Column[Any](column, Key) for column in others))


events = _table("events", ("location", "version"), "id", "event")
snapshots = _table("snapshots", ("location",), "events")
current = _table("current_sources", ("location", "source"))
readings = _table("history_readings", ("location", "source", "time"), "events")
rain_counts = _table("history_rain_counts", ("location", "source", "time"), "total")
# `trimmed` is true if some of the period's readings have expired and been deleted.
hours = _table("history_hours", ("location", "source", "starts_at"), "ends_at", "summary", "trimmed")
days = _table("history_days", ("location", "source", "ordinal"), "starts_at", "ends_at", "summary", "trimmed")

decode_event = msgspec.json.Decoder(WeatherEvent).decode
decode_events = msgspec.json.Decoder(list[WeatherEvent]).decode
decode_readings = msgspec.json.Decoder(list[Reading]).decode


class _OldSummary(msgspec.Struct, array_like=True):
    readings: int
    high: float | None
    low: float | None
    gust: float | None
    condition: Condition | None
    rain: int | None
    sums: tuple[int, ...]
    counts: tuple[int, ...]
    wind_east: int
    wind_north: int


_decode_summary = msgspec.msgpack.Decoder(_OldSummary).decode


def decode_summary(stored: bytes) -> Summary:
    """Decodes an hourly or daily summary.

    The old formats stored extremes only for temperature and gusts, and no sample counts for rain and wind
    direction.
    """
    old = _decode_summary(stored)
    averaged = zip(_AVERAGED_NAMES, old.counts, old.sums, strict=True)
    # The arguments of `Stats` are the count, the sum, the minimum and the maximum. For a direction, the sum
    # is of the eastward components, and a fifth argument is that of the northward ones.
    stats = {name: Stats(count, total, None, None) for name, count, total in averaged if count}
    if temperature := stats.get("temperature"):
        stats["temperature"] = Stats(
            temperature.count, temperature.total, as_extreme(old.low), as_extreme(old.high)
        )
    if old.gust is not None:
        stats["windGust"] = Stats(0, 0, None, as_extreme(old.gust))
    if old.rain is not None:
        stats["precipitation"] = Stats(1, old.rain, None, None)
    if old.wind_east or old.wind_north:
        stats["windDirection"] = Stats(1, old.wind_east, None, None, old.wind_north)
    return Summary(old.readings, old.condition, dict(sorted(stats.items())))


def pop_rows(
    connection: Connection, table: Table, after: rows.Values, limit: int
) -> tuple[Sequence[Row[*tuple[Any, ...]]], rows.Values]:
    """Deletes the first `limit` rows after the key `after`, and returns them with the last one's key.

    Continuing from that key saves Postgres from scanning the deleted rows that it has not vacuumed yet.
    """
    key = list(table.primary_key)
    query = select(table).order_by(*key).limit(limit)
    batch = connection.execute(query.where(tuple_(*key) > after) if after else query).all()
    keys = [row[: len(key)] for row in batch]
    rows.remove(connection, table, keys)
    return batch, keys[-1] if keys else after


def drop_tables(connection: Connection) -> None:
    _metadata.drop_all(connection)
