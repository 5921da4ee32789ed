"""Since when each part that hears stations has worked without a break. Only that time counts as silence."""

from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import MINUTE, SECOND, Millis
from core.database import rows
from core.database.base import Key, metadata

BEAT_EVERY = 30 * SECOND
BREAK = 2 * MINUTE

uptime = Table(
    "uptime",
    metadata,
    Column("part", Key, primary_key=True),
    Column("since", BigInteger, nullable=False),
    Column("until", BigInteger, nullable=False),
)


def beat(connection: Connection, part: str, now: Millis) -> None:
    unbroken = (row.since for row in rows.get(connection, uptime, [(part,)]) if now - row.until <= BREAK)
    rows.put(connection, uptime, [(part, next(unbroken, now), now)])


def interrupt(connection: Connection, now: Millis) -> None:
    """Reports may have been lost up to now, so the time before does not count as silence."""
    connection.execute(uptime.update().values(since=now))


def unbroken_since(connection: Connection, now: Millis) -> Millis:
    """For all the parts that have ever run. It is now while one of them is away."""
    spans = connection.execute(select(uptime.c.since, uptime.c.until))
    return max((since if now - until <= BREAK else now for since, until in spans), default=now)
