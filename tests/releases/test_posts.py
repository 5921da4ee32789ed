"""Tests that the posts, names and logged tag counts of data format 4 keep working in format 5."""

from contextlib import asynccontextmanager

import msgspec

from barograph.admin.backups import restore_backup, write_backup
from core import clock
from core.connections import Connections
from core.database import migrate, rows
from core.events.traffic import REQUESTS, Totals, TrendKind
from core.security.identity import Identity
from stores import trending
from stores.feed import posts
from stores.users import profiles
from subgraphs.feed.mutations import FeedWriter
from tests.support.fixtures import eventually, running
from workers import trending as worker
from workers.maintenance.view_rebuilds import VIEWS


@asynccontextmanager
async def connected(settings):
    connections = Connections(settings)
    try:
        yield connections
    finally:
        await connections.close()


def put_as_format_4(connection, *records):
    """Stores posts without indexing their tags."""
    rows.put(connection, posts.posts, [msgspec.structs.astuple(post) for post in records])


async def tagged(connections, tag):
    return [post.id for post in await connections.database.read(posts.by_hashtag, tag, 3)]


async def test_the_posts_of_format_4_are_found_by_tag_and_leave_trending_when_deleted(
    settings, tmp_path_factory
):
    now = clock.now()
    # The migration reads 2,000 posts at a time.
    old = [posts.Post(id, "ann", "#Old", created_at=1, counted_tags="old") for id in range(1, 2002)]
    recent = [
        posts.Post(2002, "ann", "\uff03Hail", created_at=now, counted_tags="hail"),
        posts.Post(2003, "ann", "#hail #gale", created_at=now, counted_tags="hail gale"),
    ]

    def write_format_4(connection, log):
        put_as_format_4(connection, *old, *recent)
        rows.put(connection, profiles.users, [("ann", "\u200b", None, None, None, 1)])
        for post in recent:
            tags = post.counted_tags.split()
            events = [Totals(f"{post.id}#{tag}", now, TrendKind.TAG, {tag: 1}) for tag in tags]
            log.stage(connection, REQUESTS.messages(str(post.id), events))

    # On Postgres too the log is in SQL, so that its unread events go through the migration.
    settings = settings.model_copy(update={"kafka": None})
    async with connected(settings) as connections:
        await connections.database.write(migrate.upgrade, "0004")
        await connections.database.write(write_format_4, connections.log)
    if not settings.database_url:
        folder = tmp_path_factory.mktemp("restored")
        write_backup(settings, folder / "backup.zip", now)
        restore_backup(folder / "backup.zip", folder / "data", now)
        settings = settings.model_copy(update={"data": folder / "data"})

    async with connected(settings) as connections:
        read, write = connections.database.read, connections.database.write
        assert await read(migrate.revision) == "0004"
        await write(migrate.upgrade)

        async def has_counts(**expected):
            ranking = await read(trending.top, TrendKind.TAG, trending.MINUTES, 0, now, 10)
            return {trend.name: trend.count for trend in ranking} == expected

        assert await tagged(connections, "old") == [2001, 2000, 1999]
        assert await tagged(connections, "hail") == [2003, 2002]
        assert (await read(profiles.by_keys, ["ann"]))["ann"].name is None
        async with running(connections, worker):
            await eventually(lambda: has_counts(hail=2, gale=1))
            await write(
                lambda sql: FeedWriter(sql, connections.log, Identity("user:ann", now), now).delete("2003")
            )
            await eventually(lambda: has_counts(hail=1))


async def test_a_rebuild_indexes_what_an_old_process_changed_after_the_migration(connections):
    def change_as_format_4(connection):
        put_as_format_4(connection, posts.Post(1, "ann", "#sleet"), posts.Post(201, "bob", "#hail"))
        rows.remove(connection, posts.posts, [(id,) for id in deleted])

    deleted = (399, 400, 401)
    await connections.database.write(posts.put, [posts.Post(id, "ann", "#hail") for id in (1, *deleted)])
    await connections.database.write(change_as_format_4)

    await VIEWS["tags"](connections)

    assert (await tagged(connections, "hail"), await tagged(connections, "sleet")) == ([201], [1])
