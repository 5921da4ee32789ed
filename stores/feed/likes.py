"""Who likes which post, and each post's count.

A like writes only its own row, which says what the user wants and whether the count has it yet. The count,
which all the likers would queue for, moves in batches. An event only names a row to look at, so it does no
harm twice, late, or after its user has gone.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Connection, Table, bindparam, exists, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.log.base import EventLog, Topic
from stores.feed.posts import posts

# Posts share these locks, because an account may have liked more posts than Postgres has locks.
LOCKS = 64
AT_ONCE = 500

likes = Table(
    "likes",
    metadata,
    Column("post", BigInteger, primary_key=True, autoincrement=False),
    Column("user", Key, primary_key=True, index=True),
    Column("wanted", Boolean, nullable=False),
    Column("counted", Boolean, nullable=False),
    Column("liked_at", BigInteger, nullable=False),
)
like_counts = Table(
    "like_counts",
    metadata,
    Column("post", BigInteger, primary_key=True, autoincrement=False),
    Column("count", BigInteger, nullable=False),
)


class Tally(NamedTuple):
    likes: int
    own: bool


class LikeChanged(msgspec.Struct, frozen=True):
    post: int
    user: str


LIKES = Topic("likes", msgspec.json.Decoder(list[LikeChanged]))
"""Keyed by post."""

_row = (likes.c.post == bindparam("p")) & (likes.c.user == bindparam("u"))
# Neither touches what the user wants, which may have changed since it was read.
_MARK = likes.update().where(_row).values(counted=bindparam("c"))
_DROP = likes.delete().where(_row, ~likes.c.wanted, ~likes.c.counted)


def record(connection: Connection, log: EventLog, user: str, post: int, liked: bool, now: Millis) -> None:
    """The write must have begun with `users.ensure`."""
    own = likes.update().where(likes.c.post == post, likes.c.user == user)
    if not connection.execute(own.values(wanted=liked)).rowcount:
        if not liked:
            return
        rows.put_new(connection, likes, [(post, user, True, False, now)])
    log.stage(connection, LIKES.messages(str(post), [LikeChanged(post, user)]))


def count(connection: Connection, events: Iterable[LikeChanged]) -> set[int]:
    """Brings the counts up to date with these rows, and returns the posts whose count moved."""
    pairs = {(event.post, event.user) for event in events}
    _lock(connection, (post for post, _ in pairs))
    found = rows.get(connection, likes, pairs)
    moves: Counter[int] = Counter()
    for row in found:
        moves[row.post] += row.wanted - row.counted
    if marks := [{"p": r.post, "u": r.user, "c": r.wanted} for r in found if r.wanted != r.counted]:
        connection.execute(_MARK, marks)
    if withdrawn := [{"p": row.post, "u": row.user} for row in found if not row.wanted]:
        connection.execute(_DROP, withdrawn)
    _move(connection, moves)
    return {post for post, move in moves.items() if move}


def uncounted(connection: Connection) -> list[LikeChanged]:
    query = select(likes.c.post, likes.c.user).where(likes.c.wanted != likes.c.counted)
    return [LikeChanged(*row) for row in connection.execute(query)]


def counts_and_own(connection: Connection, ids: Collection[int], user: str | None) -> dict[int, Tally]:
    """For every one of the posts. The user's own like is in the count before the worker has come to it."""
    # One statement, so that the worker cannot commit between the count and the row.
    query = (
        select(posts.c.id, like_counts.c["count"], likes.c.wanted, likes.c.counted)
        .outerjoin_from(posts, like_counts, like_counts.c.post == posts.c.id)
        .outerjoin(likes, (likes.c.post == posts.c.id) & (likes.c.user == user))
        .where(posts.c.id.in_(ids))
    )
    return dict.fromkeys(ids, Tally(0, False)) | {
        post: Tally((total or 0) + bool(wanted) - bool(counted), bool(wanted))
        for post, total, wanted, counted in connection.execute(query).all()
    }


def forget_user(connection: Connection, key: str) -> None:
    own = likes.c.user == key
    _lock(connection, connection.scalars(select(likes.c.post).where(own)).all())
    removed = connection.execute(likes.delete().where(own).returning(likes.c.post, likes.c.counted)).all()
    _move(connection, {post: -1 for post, counted in removed if counted})


def of_deleted_posts(connection: Connection) -> list[int]:
    query = select(like_counts.c.post).where(~exists().where(posts.c.id == like_counts.c.post))
    return list(connection.scalars(query.limit(AT_ONCE)).all())


def remove_some(connection: Connection, post: int) -> bool:
    """Returns whether the post may have more. Its count goes last, since that is how it is found."""
    _lock(connection, [post])
    some = connection.scalars(select(likes.c.user).where(likes.c.post == post).limit(AT_ONCE)).all()
    rows.remove(connection, likes, [(post, user) for user in some])
    if len(some) < AT_ONCE:
        rows.remove(connection, like_counts, [(post,)])
    return len(some) == AT_ONCE


def _lock(connection: Connection, ids: Iterable[int]) -> None:
    rows.lock(connection, "like-counts", {str(id % LOCKS) for id in ids})


def _move(connection: Connection, moves: Mapping[int, int]) -> None:
    before = {row[0]: row[1] for row in rows.get(connection, like_counts, [(post,) for post in moves])}
    rows.put(connection, like_counts, [(post, before.get(post, 0) + move) for post, move in moves.items()])
