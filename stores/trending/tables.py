"""Each bucket keeps every name, since a bucket's own top 100 would lose the steady ones."""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Table

from core.clock import DAY, HOUR, MINUTE, Millis
from core.database.base import Key, metadata


class Grain(NamedTuple):
    """One bucket size (minute, hour or day), with its table. `longest_window` is the most buckets that a
    ranking may cover.
    """

    table: Table
    span: Millis
    keep: Millis
    longest_window: int

    def bucket_of(self, time: Millis) -> Millis:
        return time - time % self.span

    def window_start(self, length: int, now: Millis) -> Millis:
        """Returns the start of `length` complete buckets before the current one, so a window is never shorter
        than requested.
        """
        return self.bucket_of(now) - length * self.span


def _counts_table(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("kind", Key, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("name", Key, primary_key=True),
        Column("total", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )


MINUTES = Grain(_counts_table("trending_minutes"), MINUTE, 61 * MINUTE, 59)
HOURS = Grain(_counts_table("trending_hours"), HOUR, 25 * HOUR, 23)
DAYS = Grain(_counts_table("trending_days"), DAY, 31 * DAY, 30)
GRAINS = (MINUTES, HOURS, DAYS)

# The digests of the events that have been counted, for deduplication.
counted = Table(
    "trending_counted",
    metadata,
    Column("digest", Key, primary_key=True),
    Column("counted_at", BigInteger, nullable=False, index=True),
    sqlite_with_rowid=False,
)
