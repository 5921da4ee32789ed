"""Stores users' posts. Ids increase in commit order, so they also serve as cursors and as Redis scores."""

from collections.abc import Collection, Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Index, Integer, Table, Text, select, text

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.events.changes import tag

# A Redis score is a double, which is exact for integers up to this.
MAX_POST_ID = 2**53

posts = Table(
    "posts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("user", Key, nullable=False),
    Column("text", Text, nullable=False),
    Column("location", Key),
    Column("sharing", BigInteger),
    Column("created_at", BigInteger, nullable=False),
    Column("edited_at", BigInteger),
    # Every hashtag that the post has ever had, separated by spaces. Removing a hashtag and adding it again
    # therefore does not count it twice in the trending hashtags.
    Column("counted_tags", Text, nullable=False),
    Index(None, "user", "id"),
    Index(None, "location", "id"),
)
# The counter's single row holds the last allocated id (`head`), and stays locked until the writer commits.
# Ids therefore commit in order, and a new post never appears behind a reader's cursor.
counter = Table(
    "post_counter",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("head", BigInteger, nullable=False),
)

_NEXT_ID = text(
    "INSERT INTO post_counter (id, head) VALUES (1, 1)"
    " ON CONFLICT (id) DO UPDATE SET head = post_counter.head + 1 RETURNING head"
)


class Post(msgspec.Struct, frozen=True):
    id: int
    author: str
    text: str
    location: str | None = None
    sharing: int | None = None
    """The id of the post that this one shares."""
    created_at: Millis = 0
    edited_at: Millis | None = None
    counted_tags: str = ""


def next_id(connection: Connection) -> int:
    """Allocates an id. Call it as late as possible, because other new posts then wait for the commit."""
    return int(connection.execute(_NEXT_ID).scalar_one())


def put(connection: Connection, records: Sequence[Post]) -> None:
    rows.put(connection, posts, [msgspec.structs.astuple(post) for post in records])


def remove(connection: Connection, id: int) -> None:
    rows.remove(connection, posts, [(id,)])


def by_ids(connection: Connection, ids: Collection[int]) -> dict[int, Post]:
    return {row.id: Post(*row) for row in rows.get(connection, posts, {(id,) for id in ids})}


def by_author(connection: Connection, author: str, limit: int, before: int | None = None) -> list[Post]:
    """Returns the author's posts with ids below `before`, newest first."""
    return _newest(connection, "user", author, limit, before)


def by_location(connection: Connection, location: str, limit: int, before: int | None = None) -> list[Post]:
    """Returns the location's posts with ids below `before`, newest first."""
    return _newest(connection, "location", location, limit, before)


def locations_by_author(connection: Connection, author: str) -> dict[int, str | None]:
    """Returns the location id of each of an author's posts, by post id."""
    result = connection.execute(select(posts.c.id, posts.c.location).where(posts.c.user == author))
    return {row.id: row.location for row in result}


def change_tags(id: int, author: str, location: str | None) -> list[str]:
    """Returns the cache tags to invalidate when a post is created, edited or deleted."""
    return [tag("post", str(id)), tag("user", author), *([tag("posts", location)] if location else [])]


def forget_user(connection: Connection, user: str) -> None:
    rows.remove(connection, posts, [(user,)], by=("user",))


def _newest(connection: Connection, column: str, value: str, limit: int, before: int | None) -> list[Post]:
    query = select(posts).where(posts.c[column] == value, posts.c.id < (before or MAX_POST_ID))
    return [Post(*row) for row in connection.execute(query.order_by(posts.c.id.desc()).limit(limit))]
