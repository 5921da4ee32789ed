"""Records Barograph's own uptime, so that its outages do not count as a station's silence.

Two components record heartbeats here: the ingest endpoints, and the job that detects silent stations.
"""

from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import MINUTE, SECOND, Millis
from core.database import rows
from core.database.base import Key, metadata

HEARTBEAT_EVERY = 30 * SECOND
# A longer gap between two heartbeats counts as an outage.
MAX_HEARTBEAT_GAP = 2 * MINUTE

uptime = Table(
    "uptime",
    metadata,
    # The component's name. The ingest endpoints are stored as "doors".
    Column("part", Key, primary_key=True),
    Column("since", BigInteger, nullable=False),
    Column("until", BigInteger, nullable=False),
)


def record_heartbeat(connection: Connection, component: str, now: Millis) -> None:
    running_since = (
        row.since
        for row in rows.get(connection, uptime, [(component,)])
        if now - row.until <= MAX_HEARTBEAT_GAP
    )
    rows.put(connection, uptime, [(component, next(running_since, now), now)])


def interrupt(connection: Connection, now: Millis) -> None:
    """Restarts every component's uptime, because readings sent before `now` may have been lost."""
    connection.execute(uptime.update().values(since=now))


def up_since(connection: Connection, now: Millis) -> Millis:
    """Returns the time since which all known components have been up, or `now` if one of them is down."""
    spans = connection.execute(select(uptime.c.since, uptime.c.until))
    return max((since if now - until <= MAX_HEARTBEAT_GAP else now for since, until in spans), default=now)
