"""Stores which users follow which authors. A transaction that changes a follow must lock both users."""

from collections.abc import Collection

from sqlalchemy import Column, Connection, Index, Table, func, select

from core.database import rows
from core.database.base import Key, metadata

MAX_FOLLOWED = 5000

follows = Table(
    "follows",
    metadata,
    Column("user", Key, primary_key=True),
    Column("followed_user", Key, primary_key=True),
    Index(None, "followed_user", "user"),
)


def add(connection: Connection, follower: str, author: str) -> bool:
    """Returns False, and adds nothing, if the follower already follows MAX_FOLLOWED users."""
    if (connection.scalar(select(func.count()).where(follows.c.user == follower)) or 0) >= MAX_FOLLOWED:
        return False
    rows.put_new(connection, follows, [(follower, author)])
    return True


def remove(connection: Connection, follower: str, author: str) -> None:
    rows.remove(connection, follows, [(follower, author)])


def existing_pairs(connection: Connection, pairs: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
    """Returns those of the given (follower, author) pairs that exist."""
    return {(row.user, row.followed_user) for row in rows.get(connection, follows, set(pairs))}


def followers_of(connection: Connection, author: str) -> list[str]:
    return list(connection.scalars(select(follows.c.user).where(follows.c.followed_user == author)))


def followed_by(connection: Connection, follower: str) -> list[str]:
    return list(connection.scalars(select(follows.c.followed_user).where(follows.c.user == follower)))


def follower_counts(connection: Connection, authors: Collection[str]) -> dict[str, int]:
    author = follows.c.followed_user
    query = select(author, func.count()).where(author.in_(authors)).group_by(author)
    return {row[0]: row[1] for row in connection.execute(query)}


def forget_user(connection: Connection, user: str) -> None:
    for column in ("user", "followed_user"):
        rows.remove(connection, follows, [(user,)], by=(column,))
