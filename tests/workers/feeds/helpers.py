"""Helpers that change posts and follows directly in SQL. They publish no events, so a test decides when and
in what order the worker gets them.
"""

from sqlalchemy import text

from core.events.posts import Posted
from stores.feed import follows, posts, timelines
from stores.feed.posts import Post

REFERENCE_QUERY = text(
    'SELECT id FROM posts WHERE "user" = :me OR "user" IN'
    ' (SELECT followed_user FROM follows WHERE "user" = :me) ORDER BY id DESC LIMIT 500'
)


def post(connection, author, count=1):
    ids = [posts.next_id(connection) for _ in range(count)]
    posts.put(connection, [Post(id, author, "Hail") for id in ids])
    return [Posted(id, author) for id in ids]


def delete(connection, ids):
    for id in ids:
        posts.remove(connection, id)


def follow(connection, follower, author, wanted=True):
    (follows.add if wanted else follows.remove)(connection, follower, author)
    timelines.invalidate(connection, follower)


def plain_feed(connection, user):
    """Returns the expected feed, computed by a simple SQL query."""
    return list(connection.scalars(REFERENCE_QUERY, {"me": user}))


async def whole_feed(reader, user, size=120):
    ids = []
    while page := await reader.page(user, size, ids[-1] if ids else None):
        ids += page
        assert len(ids) <= 500
    return ids


async def delete_redis_keys(connections):
    if redis := connections.redis:
        for key in await redis.keys(f"{connections.settings.namespace}:*"):
            await redis.delete(key)
