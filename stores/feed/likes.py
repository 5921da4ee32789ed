"""Stores users' likes, and each post's like count.

Liking writes only the user's own row, which records whether the user likes the post (`wanted`) and whether
the count includes that yet (`counted`). The `likes` worker updates the counts in batches, so users do not
contend for a popular post's row. An event only names a row to check, so it is harmless if it is duplicated,
late, or for a deleted user.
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

# Posts are hashed onto this many locks, because an account may have liked more posts than Postgres can lock
# in one transaction.
LOCK_COUNT = 64
BATCH_SIZE = 500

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


class LikeStatus(NamedTuple):
    """A post's like count, and whether the requesting user likes it."""

    likes: int
    liked_by_user: bool


class LikeChanged(msgspec.Struct, frozen=True):
    post: int
    user: str


LIKES = Topic("likes", msgspec.json.Decoder(list[LikeChanged]))
"""Messages are keyed by post."""

# The parameters are the post (`p`), the user (`u`) and the new value of `counted` (`c`).
_this_like = (likes.c.post == bindparam("p")) & (likes.c.user == bindparam("u"))
# Neither statement overwrites `wanted`, which the user may have changed since it was read.
_MARK_COUNTED = likes.update().where(_this_like).values(counted=bindparam("c"))
_DELETE_WITHDRAWN = likes.delete().where(_this_like, ~likes.c.wanted, ~likes.c.counted)


def record(connection: Connection, log: EventLog, user: str, post: int, liked: bool, now: Millis) -> None:
    """Records a like or its withdrawal. The transaction must have locked the user with `profiles.ensure`."""
    own_row = likes.update().where(likes.c.post == post, likes.c.user == user)
    if not connection.execute(own_row.values(wanted=liked)).rowcount:
        if not liked:
            return
        rows.put_new(connection, likes, [(post, user, True, False, now)])
    log.stage(connection, LIKES.messages(str(post), [LikeChanged(post, user)]))


def update_counts(connection: Connection, events: Iterable[LikeChanged]) -> set[int]:
    """Counts the likes that the events name, and returns the ids of the posts whose count changed."""
    pairs = {(event.post, event.user) for event in events}
    _lock(connection, (post for post, _ in pairs))
    like_rows = rows.get(connection, likes, pairs)
    deltas: Counter[int] = Counter()
    for row in like_rows:
        deltas[row.post] += row.wanted - row.counted
    if marks := [
        {"p": row.post, "u": row.user, "c": row.wanted} for row in like_rows if row.wanted != row.counted
    ]:
        connection.execute(_MARK_COUNTED, marks)
    if withdrawn := [{"p": row.post, "u": row.user} for row in like_rows if not row.wanted]:
        connection.execute(_DELETE_WITHDRAWN, withdrawn)
    _adjust_counts(connection, deltas)
    return {post for post, delta in deltas.items() if delta}


def uncounted(connection: Connection) -> list[LikeChanged]:
    """Returns an event for each like or withdrawal that its post's count does not reflect yet."""
    query = select(likes.c.post, likes.c.user).where(likes.c.wanted != likes.c.counted)
    return [LikeChanged(*row) for row in connection.execute(query)]


def statuses(connection: Connection, ids: Collection[int], user: str | None) -> dict[int, LikeStatus]:
    """Returns each post's status. The count includes the user's own like before the worker has counted it."""
    # One statement reads both the count and the user's row, so that the worker cannot commit in between.
    query = (
        select(posts.c.id, like_counts.c["count"], likes.c.wanted, likes.c.counted)
        .outerjoin_from(posts, like_counts, like_counts.c.post == posts.c.id)
        .outerjoin(likes, (likes.c.post == posts.c.id) & (likes.c.user == user))
        .where(posts.c.id.in_(ids))
    )
    return dict.fromkeys(ids, LikeStatus(0, False)) | {
        post: LikeStatus((total or 0) + bool(wanted) - bool(counted), bool(wanted))
        for post, total, wanted, counted in connection.execute(query).all()
    }


def forget_user(connection: Connection, user: str) -> None:
    """Deletes the user's likes, and subtracts them from the counts."""
    by_user = likes.c.user == user
    _lock(connection, connection.scalars(select(likes.c.post).where(by_user)).all())
    removed = connection.execute(likes.delete().where(by_user).returning(likes.c.post, likes.c.counted)).all()
    _adjust_counts(connection, {post: -1 for post, counted in removed if counted})


def deleted_post_ids(connection: Connection) -> list[int]:
    """Returns a batch of ids of deleted posts that still have a like count."""
    query = select(like_counts.c.post).where(~exists().where(posts.c.id == like_counts.c.post))
    return list(connection.scalars(query.limit(BATCH_SIZE)).all())


def remove_batch(connection: Connection, post: int) -> bool:
    """Deletes a batch of a post's likes, and returns whether more may remain.

    The count is deleted last, because `deleted_post_ids` finds the post by it.
    """
    _lock(connection, [post])
    users = connection.scalars(select(likes.c.user).where(likes.c.post == post).limit(BATCH_SIZE)).all()
    rows.remove(connection, likes, [(post, user) for user in users])
    if len(users) < BATCH_SIZE:
        rows.remove(connection, like_counts, [(post,)])
    return len(users) == BATCH_SIZE


def _lock(connection: Connection, ids: Iterable[int]) -> None:
    rows.lock(connection, "like-counts", {str(id % LOCK_COUNT) for id in ids})


def _adjust_counts(connection: Connection, deltas: Mapping[int, int]) -> None:
    before = {row[0]: row[1] for row in rows.get(connection, like_counts, [(post,) for post in deltas])}
    rows.put(connection, like_counts, [(post, before.get(post, 0) + delta) for post, delta in deltas.items()])
