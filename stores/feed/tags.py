"""The index of posts by hashtag. `stores.feed.posts` updates it in every transaction that changes a post.

A row also records when the hashtag was added to the trending counts. When the post loses the hashtag, one is
subtracted at that time, so it leaves the same minute, hour and day that it was counted in.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Table

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.events.traffic import tag_messages
from core.log.base import Message
from stores.trending import DAYS

post_tags = Table(
    "post_tags",
    metadata,
    Column("tag", Key, primary_key=True),
    Column("post", BigInteger, primary_key=True, autoincrement=False, index=True),
    Column("counted_at", BigInteger),
    sqlite_with_rowid=False,
)


class PostTag(NamedTuple):
    tag: str
    post: int
    counted_at: Millis | None
    """None if the hashtag is not in the trending counts."""


class TagChanges(NamedTuple):
    added: list[PostTag]
    removed: list[PostTag]

    def trending_messages(self, now: Millis) -> list[Message]:
        """Builds the messages that apply these changes to the trending counts that have not expired."""
        groups = defaultdict(list)
        for changed, count in ((self.added, 1), (self.removed, -1)):
            for tag, post, counted_at in changed:
                if counted_at is not None and counted_at >= now - DAYS.retention:
                    groups[post, counted_at, count].append(tag)
        return [
            message
            for (post, counted_at, count), tags in groups.items()
            for message in tag_messages(str(post), tags, counted_at, count)
        ]


def replace(connection: Connection, post_ids: Collection[int], tags: Iterable[PostTag]) -> TagChanges:
    """Makes `tags` the only hashtags of these posts. One that a post has already keeps its `counted_at`."""
    stored_rows = rows.get(connection, post_tags, [(id,) for id in post_ids], by=("post",))
    stored = {(row.tag, row.post): PostTag(*row) for row in stored_rows}
    wanted = {(tag.tag, tag.post): tag for tag in tags}
    added = [tag for key, tag in wanted.items() if key not in stored]
    removed = [tag for key, tag in stored.items() if key not in wanted]
    rows.put_new(connection, post_tags, added)
    rows.remove(connection, post_tags, [(tag.tag, tag.post) for tag in removed])
    return TagChanges(added, removed)
