"""Stores each location's latest air quality forecast. It is only a cache, so it bypasses the event log."""

from collections.abc import Collection, Mapping, Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.forecasts import pack, unpack


class AirQualityHour(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The air quality at the start of an hour. Concentrations are in µg/m³."""

    time: Millis
    pm25: float | None = None
    pm10: float | None = None
    ozone: float | None = None
    us_aqi: int | None = None
    european_aqi: int | None = None


air_quality = Table(
    "air_quality",
    metadata,
    Column("location", Key, primary_key=True),
    Column("last_time", BigInteger, nullable=False, index=True),
    Column("hours", LargeBinary, nullable=False),
)


def put(connection: Connection, by_location: Mapping[str, Sequence[AirQualityHour]]) -> None:
    rows.put(
        connection,
        air_quality,
        [(id, hours[-1].time, pack(hours)) for id, hours in by_location.items() if hours],
    )


def by_locations(connection: Connection, ids: Collection[str]) -> dict[str, list[AirQualityHour]]:
    return {
        id: unpack(hours, list[AirQualityHour])
        for id, _, hours in rows.get(connection, air_quality, {(id,) for id in ids})
    }


def trim(connection: Connection, before: Millis) -> None:
    connection.execute(air_quality.delete().where(air_quality.c.last_time < before))
