"""Stores the time ranges that `barograph backfill` has fetched, so that a later run can skip them.

The readings themselves cannot show this, because they wait in the event log until a server is running.
"""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Table

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

backfilled_ranges = Table(
    "backfilled_ranges",
    metadata,
    Column("location", Key, primary_key=True),
    Column("starts_at", BigInteger, primary_key=True),
    Column("ends_at", BigInteger, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
)


class FetchedRange(NamedTuple):
    start: Millis
    end: Millis
    received_at: Millis
    """The same as on the range's readings, so that it shows whether a deletion came before or after them."""


def add(connection: Connection, location: str, fetched: FetchedRange) -> None:
    rows.put(connection, backfilled_ranges, [(location, *fetched)])


def of_location(connection: Connection, location: str) -> list[FetchedRange]:
    stored = rows.get(connection, backfilled_ranges, [(location,)], by=("location",))
    return [FetchedRange(*row[1:]) for row in stored]
