"""Users' feeds, and the `feeds` worker, which adds new posts to the sorted sets that cache them in Redis."""

import asyncio
import random

from core.connections import Connections
from core.database import migrate
from core.events.posts import POSTS
from core.settings import Settings
from stores.feed import timelines
from stores.feed.timelines import SET_TTL_SECONDS, TimelineCache, Timelines
from tests.support.fixtures import cluster_only, eventually, running
from tests.workers.feeds.helpers import delete, delete_redis_keys, follow, plain_feed, post, whole_feed
from workers import feeds

USERS = ["ann", "bob", "cy", "di"]


async def test_feeds_equal_plain_sql_despite_duplicates_late_events_restarts_and_lost_keys(connections):
    rng, database = random.Random(8), connections.database
    reader, waiting, delivered, longest = Timelines(connections), [], [], 0

    async def compare(user):
        expected = await database.read(plain_feed, user)
        assert await whole_feed(reader, user, rng.choice([70, 250])) == expected
        return len(expected)

    for _ in range(12):
        for _ in range(10):
            user, other = rng.sample(USERS, 2)
            match rng.choice(["post", "post", "delete", "follow", "read", "deliver", "restart"]):
                case "post":
                    waiting += await database.write(post, user, rng.choice([1, 3, 220]))
                case "delete":
                    ids = await database.read(plain_feed, user)
                    await database.write(delete, rng.sample(ids[:60], min(len(ids), rng.choice([1, 25]))))
                case "follow":
                    await database.write(follow, user, other, rng.random() < 0.75)
                case "read":
                    assert set(await reader.page(user, 20)) <= set(await database.read(plain_feed, user))
                case "deliver":
                    events = waiting + delivered
                    await feeds.deliver(connections, rng.sample(events, min(len(events), 30)))
                case "restart":
                    reader = Timelines(connections)
        rng.shuffle(waiting)
        await feeds.deliver(connections, waiting)
        delivered, waiting = delivered + waiting, []
        longest = max(longest, *[await compare(user) for user in USERS])
    await delete_redis_keys(connections)
    for user in USERS:
        await compare(user)
    assert longest == 500


@cluster_only
async def test_a_post_is_added_only_to_recent_readers_sets_and_does_not_extend_their_expiry(
    connections, monkeypatch
):
    database, redis, reader = connections.database, connections.redis, Timelines(connections)
    ann, cy = (f"{connections.settings.namespace}:feed:{user}" for user in ("ann", "cy"))
    for user in ("ann", "cy"):
        await database.write(follow, user, "bob")
    await database.write(post, "bob", 500)
    await eventually(lambda: _has_set(reader, redis, ann))
    await redis.expire(ann, 1000)

    async with running(connections, feeds):
        await database.write(lambda c: connections.log.stage(c, POSTS.messages("bob", post(c, "bob"))))
        await eventually(lambda: redis.zscore(ann, 501))

    assert await redis.zcount(ann, 0, "+inf") == 500
    assert 0 < await redis.ttl(ann) <= 1000
    assert not await redis.exists(cy)
    monkeypatch.delattr(timelines, "feed_ids")
    assert await reader.page("ann", 2) == [501, 500]
    assert await redis.ttl(ann) > SET_TTL_SECONDS - 1000


async def _has_set(reader, redis, key):
    await reader.page("ann", 1)
    return await redis.zcard(key) > 1


@cluster_only
async def test_a_users_own_changes_and_deleted_posts_are_reflected_without_the_worker(connections):
    database, reader = connections.database, Timelines(connections)
    await database.write(post, "bob", 510)
    assert await reader.page("ann", 20) == []
    await database.write(post, "ann")
    assert await reader.page("ann", 20) == [511]
    await database.write(follow, "ann", "bob")
    assert await whole_feed(reader, "ann") == list(range(511, 11, -1))
    await database.write(delete, [510, 509])
    assert await whole_feed(reader, "ann") == [511, *range(508, 9, -1)]
    await database.write(follow, "ann", "bob", False)
    assert await reader.page("ann", 20) == [511]


@cluster_only
async def test_a_post_made_during_a_rebuild_is_kept(connections, monkeypatch):
    database, reader, fill = connections.database, Timelines(connections), TimelineCache.fill
    await database.write(follow, "ann", "bob")

    async def post_then_fill(*arguments):
        monkeypatch.undo()
        await feeds.deliver(connections, await database.write(post, "bob"))
        await fill(*arguments)

    monkeypatch.setattr(TimelineCache, "fill", post_then_fill)
    assert await reader.page("ann", 20) == []
    assert await reader.page("ann", 20) == [1]


async def test_sets_that_missed_posts_are_not_trusted_when_redis_returns(tmp_path, own_servers):
    await asyncio.to_thread(own_servers.start, "redis")
    connections = Connections(Settings(data=tmp_path, redis_url=own_servers.address("redis")))
    database, redis = connections.database, connections.redis
    key = f"{connections.settings.namespace}:feed:ann"

    async def feed():
        return await Timelines(connections).page("ann", 20)

    try:
        await database.write(migrate.upgrade)
        await database.write(follow, "ann", "bob")
        await database.write(post, "bob")
        await eventually(lambda: _has_set(Timelines(connections), redis, key))

        await asyncio.to_thread(own_servers.freeze, "redis")
        await feeds.deliver(connections, await database.write(post, "bob"))
        assert await feed() == [2, 1]
        await asyncio.to_thread(own_servers.thaw, "redis")
        # After it is unfrozen, the server may still run the commands that it was sent.
        await redis.zrem(key, 2)
        assert await feed() == [2, 1]

        snapshot = await redis.dump(key)
        await feeds.deliver(connections, await database.write(post, "bob"))
        await asyncio.to_thread(own_servers.kill, "redis")
        assert await feed() == [3, 2, 1]
        await asyncio.to_thread(own_servers.start, "redis")
        await redis.restore(key, 0, snapshot, replace=True)
        assert await feed() == [3, 2, 1]
    finally:
        await connections.close()
