"""Stores users' posts. Ids increase in commit order, so they also serve as cursors and as Redis scores."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Index, Integer, Select, Table, Text, func, select, text

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.events.changes import tag
from core.events.posts import extract_hashtags
from stores.feed import post_keys, tags
from stores.feed.tags import PostTag, TagChanges, post_tags
from stores.users import profiles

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
    # The hashtags that count towards trending while the post has them, separated by spaces. Removed ones stay
    # listed, which limits how many different hashtags a post's edits can add to the counts.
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

    @property
    def written_at(self) -> Millis:
        """When the current text was written."""
        return self.edited_at or self.created_at


def next_id(connection: Connection) -> int:
    """Allocates an id. Call it as late as possible, because other new posts then wait for the commit."""
    return int(connection.execute(_NEXT_ID).scalar_one())


def put(connection: Connection, records: Sequence[Post]) -> TagChanges:
    """Stores new or edited posts, and indexes them by their hashtags."""
    rows.put(connection, posts, [msgspec.structs.astuple(post) for post in records])
    post_ids = [post.id for post in records]
    return tags.replace(connection, post_ids, (row for post in records for row in _tag_rows(post)))


def remove(connection: Connection, id: int) -> TagChanges:
    rows.remove(connection, posts, [(id,)])
    post_keys.forget_content(connection, id)
    return tags.replace(connection, [id], ())


def highest_id(connection: Connection) -> int:
    """Returns the highest id of a post or of a hashtag's row, or 0 if there is neither."""
    return max(connection.scalar(select(func.max(column))) or 0 for column in (posts.c.id, post_tags.c.post))


def reindex_hashtags(connection: Connection, ids: Collection[int]) -> None:
    """Makes the index of hashtags match these posts' texts, without changing the trending counts."""
    # The posts are read again after their authors' locks are taken, because an edit may commit in between.
    profiles.lock(connection, *{post.author for post in by_ids(connection, ids).values()})
    tags.replace(
        connection, ids, (row for post in by_ids(connection, ids).values() for row in _tag_rows(post))
    )


def by_ids(connection: Connection, ids: Collection[int]) -> dict[int, Post]:
    return {row.id: Post(*row) for row in rows.get(connection, posts, {(id,) for id in ids})}


def by_author(connection: Connection, author: str, limit: int, before: int | None = None) -> list[Post]:
    """Returns the author's posts with ids below `before`, newest first."""
    return _newest(connection, select(posts).where(posts.c.user == author), limit, before)


def by_location(connection: Connection, location: str, limit: int, before: int | None = None) -> list[Post]:
    """Returns the location's posts with ids below `before`, newest first."""
    return _newest(connection, select(posts).where(posts.c.location == location), limit, before)


def by_hashtag(connection: Connection, hashtag: str, limit: int, before: int | None = None) -> list[Post]:
    """Returns the posts that have the hashtag and an id below `before`, newest first."""
    # The page's ids are chosen first, so that no query plan reads more posts than it returns.
    ids = (
        select(post_tags.c.post)
        .where(post_tags.c.tag == hashtag, post_tags.c.post < (before or MAX_POST_ID))
        .order_by(post_tags.c.post.desc())
        .limit(limit)
    )
    return _newest(connection, select(posts).where(posts.c.id.in_(ids)), limit, before)


def latest(connection: Connection, limit: int, before: int | None = None) -> list[Post]:
    """Returns everyone's posts with ids below `before`, newest first."""
    return _newest(connection, select(posts), limit, before)


def locations_by_author(connection: Connection, author: str) -> dict[int, str | None]:
    """Returns the location id of each of an author's posts, by post id."""
    result = connection.execute(select(posts.c.id, posts.c.location).where(posts.c.user == author))
    return {row.id: row.location for row in result}


def change_tags(id: int, author: str, location: str | None) -> list[str]:
    """Returns the cache tags to invalidate when a post is created, edited or deleted."""
    return [tag("post", str(id)), tag("user", author), *([tag("posts", location)] if location else [])]


def forget_user(connection: Connection, user: str) -> None:
    """The transaction must first remove these posts' hashtags, with `tags.replace`."""
    rows.remove(connection, posts, [(user,)], by=("user",))


def _tag_rows(post: Post) -> list[PostTag]:
    counted = post.counted_tags.split()
    return [
        PostTag(hashtag, post.id, post.written_at if hashtag in counted else None)
        for hashtag in extract_hashtags(post.text)
    ]


def _newest(
    connection: Connection, query: Select[*tuple[Any, ...]], limit: int, before: int | None
) -> list[Post]:
    query = query.where(posts.c.id < (before or MAX_POST_ID))
    return [Post(*row) for row in connection.execute(query.order_by(posts.c.id.desc()).limit(limit))]
