"""Times three operations of the social feed on real Postgres, Kafka and Redis, each against a baseline:
fanning a post out to followers, counting likes, and reading a page of a feed.

Usage: eval "$(scripts/servers env)"; python -m benchmarks.feed. It creates its own database and namespace on
those servers, and deletes them afterwards.
"""

import asyncio
import os
import secrets
from collections.abc import Awaitable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import asyncpg
from redis.asyncio import Redis
from sqlalchemy import Connection

from core.connections import Connections
from core.database import migrate, rows
from core.events.posts import POSTS, Posted
from core.log.kafka.admin import admin_client
from core.runtime.tasks import stop
from core.settings import Settings
from stores.feed import follows, likes, posts, timelines
from stores.feed.timelines import FEED_LENGTH
from workers import feeds
from workers import likes as likes_worker
from workers.runtime.runner import Runner

FOLLOWERS = 10_000
LIKES = 100_000
TIMEOUT_SECONDS = 120


async def timed(work: Awaitable[object]) -> float:
    began = perf_counter()
    await asyncio.wait_for(work, TIMEOUT_SECONDS)
    return perf_counter() - began


def publish(connection: Connection, connections: Connections, author: str) -> int:
    id = posts.next_id(connection)
    posts.put(connection, [posts.Post(id, author, "Hail")])
    connections.log.stage(connection, POSTS.messages(author, [Posted(id, author)]))
    return id


async def fan_out(connections: Connections, redis: Redis) -> None:
    database, prefix = connections.database, f"{connections.settings.namespace}:feed:"
    followers = [f"fan{number:05}" for number in range(FOLLOWERS)]
    await database.write(rows.put, follows.follows, [(follower, "star") for follower in followers])
    # Reading a page builds one follower's timeline, a Redis sorted set. It is then copied to the others.
    await timelines.Timelines(connections).page(followers[0], 20)
    async with redis.pipeline(transaction=False) as copies:
        for follower in followers[1:]:
            copies.copy(prefix + followers[0], prefix + follower)
        await copies.execute()

    async def post_and_await_fan_out() -> None:
        id = await database.write(publish, connections, "star")
        waiting = followers
        while waiting:
            while not await redis.zscore(prefix + waiting[-1], id):  # noqa: ASYNC110
                await asyncio.sleep(0.005)
            async with redis.pipeline(transaction=False) as checks:
                for follower in waiting:
                    checks.zscore(prefix + follower, id)
                waiting = [
                    follower
                    for follower, score in zip(waiting, await checks.execute(), strict=True)
                    if not score
                ]

    async def plain_zadds() -> None:
        async with redis.pipeline(transaction=False) as additions:
            for follower in followers:
                additions.zadd(prefix + follower, {"1": 1})
            await additions.execute()

    # The first run is not counted, because it waits for the consumer to join its group.
    await timed(post_and_await_fan_out())
    ours = [await timed(post_and_await_fan_out()) for _ in range(5)]
    baseline = median([await timed(plain_zadds()) for _ in range(3)])
    print(
        f"a post is seen in {FOLLOWERS:,} sets after {median(ours):.2f} s (at worst {max(ours):.2f} s), "
        f"{median(ours) / baseline:.1f} times a bare pipeline of ZADDs"
    )


async def count_likes(connections: Connections) -> None:
    database = connections.database
    post = await database.write(publish, connections, "liked")
    # Each row of `likes` below is (post, user, is liked, is counted, time of the like).
    likers = [f"liker{number}" for number in range(LIKES)]
    baseline = await timed(
        database.write(rows.put, likes.likes, [(post, liker, True, False, 0) for liker in likers])
    )
    # Every tenth like is sent twice, and must be counted once.
    events = [likes.LikeChanged(post, liker) for liker in likers[::10] + likers]

    async def drain() -> None:
        await connections.log.append(likes.LIKES.messages(str(post), events), 60)
        while await connections.log.lag(likes_worker.NAME, likes.LIKES):  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    ours = await timed(drain())
    total = (await database.read(likes.statuses, [post], None))[post].likes
    print(
        f"{LIKES:,} likes, a tenth sent twice, count {total:,} after {ours:.1f} s, "
        f"{ours / baseline:.1f} times their bulk insert"
    )
    if total != LIKES:
        raise SystemExit("the count is wrong")


async def read_pages(connections: Connections) -> None:
    database, reader = connections.database, timelines.Timelines(connections)
    written = [
        posts.Post(1000 + number, f"author{number % 1000}", "Hail") for number in range(100 * FEED_LENGTH)
    ]
    await database.write(posts.put, written)
    followed_counts = {"few": 10, "many": 1000}
    for user, size in followed_counts.items():
        await database.write(rows.put, follows.follows, [(user, f"author{n}") for n in range(size)])
    await database.write(lambda connection: connection.exec_driver_sql("ANALYZE"))
    # Each round reads each user's feed from the Redis timeline, and then from SQL alone.
    rounds = [
        [
            await timed(work)
            for user in followed_counts
            for work in (reader.page(user, 21), database.read(timelines.feed_ids, user))
        ]
        for _ in range(100)
    ]
    few, few_sql, many, many_sql = (median(times) * 1000 for times in zip(*rounds, strict=True))
    print(
        f"a page takes {few:.2f} ms following 10 and {many:.2f} ms following 1,000 ({many / few:.2f} times); "
        f"from SQL alone, {few_sql:.2f} and {many_sql:.2f} ms"
    )


async def main(folder: Path) -> None:
    name, postgres = f"bench{secrets.token_hex(4)}", os.environ["BAROGRAPH_DATABASE_URL"]
    redis_url = os.environ["BAROGRAPH_REDIS_URL"]
    settings = Settings(
        data=folder,
        namespace=name,
        database_url=f"{postgres.rpartition('/')[0]}/{name}",
        kafka=os.environ["BAROGRAPH_KAFKA"],
        kafka_partitions=2,
        redis_url=redis_url,
    )
    admin_connection, redis, connections = (
        await asyncpg.connect(postgres),
        Redis.from_url(redis_url),
        Connections(settings),
    )
    await admin_connection.execute(f"CREATE DATABASE {name}")
    try:
        await connections.database.write(migrate.upgrade)
        worker_tasks = [*feeds.tasks(connections), *likes_worker.tasks(connections)]
        workers = asyncio.create_task(Runner(connections.database, connections.log).run(worker_tasks))
        try:
            await fan_out(connections, redis)
            await count_likes(connections)
        finally:
            await stop(workers)
        await read_pages(connections)
    finally:
        await connections.close()
        await admin_connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
        await admin_connection.close()
        if keys := await redis.keys(f"{name}:*"):
            await redis.delete(*keys)
        await redis.aclose()
        async with admin_client(settings) as admin:
            await admin.delete_topics(
                [topic for topic in await admin.list_topics() if topic.startswith(name)]
            )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
