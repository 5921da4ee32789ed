"""Stores the locations that users have saved."""

from collections.abc import Collection
from operator import attrgetter

from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from stores.locations import points

MAX_SAVED = 100

saved_locations = Table(
    "saved_locations",
    metadata,
    Column("user", Key, primary_key=True),
    Column("location", Key, primary_key=True, index=True),
    Column("saved_at", BigInteger, nullable=False),
)


def all_ids(connection: Connection) -> list[str]:
    """Returns the distinct ids of all locations that any user has saved."""
    location = saved_locations.c.location
    return list(connection.scalars(select(location).distinct().order_by(location)))


def saved_among(connection: Connection, ids: Collection[str]) -> set[str]:
    """Returns those of the locations that any user has saved."""
    location = saved_locations.c.location
    return set(connection.scalars(select(location).distinct().where(location.in_(ids))))


def save(connection: Connection, user: str, location: str, now: Millis) -> bool:
    """Saves the location, or returns False if the user already has MAX_SAVED locations.

    The transaction must hold the user's lock, which `profiles.ensure` takes.
    """
    saved = {
        row.location: row.saved_at for row in rows.get(connection, saved_locations, [(user,)], by=("user",))
    }
    if location in saved:
        return True
    if len(saved) >= MAX_SAVED:
        return False
    # Timestamps strictly increase, which preserves the order within one millisecond and across processes
    # whose clocks differ.
    saved_at = max(now, max(saved.values(), default=0) + 1)
    rows.put_new(connection, saved_locations, [(user, location, saved_at)])
    points.mark_id_used(connection, location, now)
    return True


def remove(connection: Connection, user: str, location: str) -> None:
    rows.remove(connection, saved_locations, [(user, location)])


def by_users(connection: Connection, users: Collection[str]) -> dict[str, list[str]]:
    """Returns each user's location ids, in the order in which they were saved."""
    saved_rows = rows.get(connection, saved_locations, {(user,) for user in users}, by=("user",))
    grouped: dict[str, list[str]] = {}
    for row in sorted(saved_rows, key=attrgetter("saved_at")):
        grouped.setdefault(row.user, []).append(row.location)
    return grouped


def forget_user(connection: Connection, user: str) -> None:
    rows.remove(connection, saved_locations, [(user,)], by=("user",))
