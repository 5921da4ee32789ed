"""Stores alert subscriptions: which kinds and severities of alerts each user wants for which locations."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Index, Row, Table, Text, case, select

from core import clock
from core.database import rows
from core.database.base import Key, metadata
from core.weather.alerts import AlertKind, Severity
from stores.alerts import events
from stores.locations import points

MAX_SUBSCRIPTIONS = 100
"""The limit for each user."""
# SQLite and Postgres both allow about 32,000 parameters in a statement.
USERS_PER_QUERY = 5000

subscriptions = Table(
    "alert_subscriptions",
    metadata,
    Column("user", Key, primary_key=True),
    Column("location", Key, primary_key=True),
    Column("min_severity", Text, nullable=False),
    Column("kinds", Text, nullable=False),
    Column("since_position", BigInteger, nullable=False),
    Index(None, "location", "user"),
)


class Subscription(NamedTuple):
    user: str
    location: str
    min_severity: Severity
    kinds: frozenset[AlertKind]
    since_position: int
    """The newest alert event's position when the user subscribed. The user receives only later events."""

    def wants(self, position: int, kind: AlertKind, filter_rank: int) -> bool:
        """Returns whether the subscription selects such an event of a public alert at its location."""
        return position > self.since_position and kind in self.kinds and filter_rank >= self.min_severity.rank


def wanting(
    position: ColumnElement[int], kind: ColumnElement[str], filter_rank: ColumnElement[int]
) -> ColumnElement[bool]:
    """Returns `Subscription.wants` as a SQL condition."""
    column = subscriptions.c
    min_rank = case({severity.value: severity.rank for severity in Severity}, value=column.min_severity)
    has_kind = (" " + column.kinds + " ").contains(" " + kind + " ")
    return (position > column.since_position) & has_kind & (filter_rank >= min_rank)


def subscribe(
    connection: Connection, user: str, location: str, min_severity: Severity, kinds: Collection[AlertKind]
) -> bool:
    """Adds or replaces a subscription. Returns False if the user already has `MAX_SUBSCRIPTIONS`.

    The transaction must hold the user's lock, which `profiles.ensure` takes.
    """
    start_positions = {
        subscription.location: subscription.since_position for subscription in of_users(connection, [user])
    }
    if location not in start_positions and len(start_positions) >= MAX_SUBSCRIPTIONS:
        return False
    # A replaced subscription keeps its start position, or events that are not yet delivered would be lost.
    start = start_positions[location] if location in start_positions else events.head(connection)
    rows.put(
        connection, subscriptions, [(user, location, min_severity.value, " ".join(sorted(kinds)), start)]
    )
    points.mark_id_used(connection, location, clock.now())
    return True


def unsubscribe(connection: Connection, user: str, location: str) -> None:
    rows.remove(connection, subscriptions, [(user, location)])


def all_locations(connection: Connection) -> set[str]:
    return set(connection.scalars(select(subscriptions.c.location).distinct()))


def subscribed_among(connection: Connection, ids: Collection[str]) -> set[str]:
    """Returns those of the locations that have a subscriber."""
    location = subscriptions.c.location
    return set(connection.scalars(select(location).distinct().where(location.in_(ids))))


def of_users(connection: Connection, users: Collection[str]) -> list[Subscription]:
    return _decode_rows(rows.get(connection, subscriptions, {(user,) for user in users}, by=("user",)))


def of_users_at_locations(
    connection: Connection, users: Sequence[str], locations: Collection[str]
) -> list[Subscription]:
    """Returns these users' subscriptions to these locations, which may have millions of other subscribers."""
    at_these_locations = select(subscriptions).where(subscriptions.c.location.in_(list(locations)))
    batches = (users[start : start + USERS_PER_QUERY] for start in range(0, len(users), USERS_PER_QUERY))
    return _decode_rows(
        row
        for batch in batches
        for row in connection.execute(at_these_locations.where(subscriptions.c.user.in_(batch)))
    )


def forget_user(connection: Connection, user: str) -> None:
    rows.remove(connection, subscriptions, [(user,)], by=("user",))


def _decode_rows(subscription_rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Subscription]:
    """Returns the subscriptions sorted by user and then by location."""
    return sorted(
        Subscription(user, location, Severity(severity), frozenset(map(AlertKind, kinds.split())), since)
        for user, location, severity, kinds, since in subscription_rows
    )
