"""The `likes` worker, which keeps each post's like count."""

import asyncio
import random

from sqlalchemy import select

from core.security.identity import Identity
from stores.feed import likes
from stores.feed.likes import LikeChanged
from stores.users import accounts, profiles
from tests.support.fixtures import eventually, running
from tests.workers.feeds.helpers import delete, post
from workers import likes as worker

USERS = ["ann", "bob", "cy", "di"]


async def like(connections, user, id, liked):
    def write(connection):
        profiles.ensure(connection, Identity(f"user:{user}", 0), 1)
        likes.record(connection, connections.log, user, id, liked, 1)

    await connections.database.write(write)


async def test_counts_are_exact_despite_duplicates_late_events_and_deleted_accounts(connections):
    rng, database = random.Random(8), connections.database
    await database.write(post, "author", 2)
    expected_likes, events = set(), []
    for step in range(60):
        user, id, liked = rng.choice(USERS), rng.choice([1, 2]), rng.random() < 0.65
        await like(connections, user, id, liked)
        events.append(LikeChanged(id, user))
        (expected_likes.add if liked else expected_likes.discard)((id, user))
        assert (await database.read(likes.statuses, [id], user))[id].liked_by_user == (
            (id, user) in expected_likes
        )
        if step in (30, 45, 59):
            await database.write(accounts.delete, connections.log, user)
            expected_likes -= {(1, user), (2, user)}
        await database.write(worker.apply, rng.choices(events, k=2))
    await database.write(worker.apply, events)

    expected = {id: (sum(liked == id for liked, _ in expected_likes), False) for id in (1, 2)}
    assert expected_likes
    assert await database.read(likes.statuses, [1, 2], None) == expected
    assert (
        await database.read(lambda c: {row[:2] for row in c.execute(select(likes.likes))}) == expected_likes
    )


async def test_a_user_sees_their_own_like_at_once_and_others_see_it_once_it_is_counted(connections):
    database = connections.database
    await database.write(post, "author", 2)

    async def sees(user, *status):
        return (await database.read(likes.statuses, [1], user))[1] == status

    for liked in (True, False, True, True):
        await like(connections, "ann", 1, liked)
        assert await sees("ann", int(liked), liked)
    assert await sees("bob", 0, False)
    async with running(connections, worker):
        await asyncio.gather(*(like(connections, user, 1, True) for user in ["cy", "di"] * 3))
        await eventually(lambda: sees("bob", 3, False))
    assert await sees("ann", 3, True)
    await like(connections, "ann", 1, False)
    assert await sees("ann", 2, False)


async def test_the_sweep_removes_only_the_likes_of_deleted_posts(connections, monkeypatch):
    monkeypatch.setattr(likes, "BATCH_SIZE", 2)
    database = connections.database
    await database.write(post, "author", 2)
    events = [LikeChanged(id, user) for id in (1, 2) for user in USERS]
    for event in events:
        await like(connections, event.user, event.post, True)
    await database.write(delete, [1])
    await database.write(worker.apply, events)

    await worker.sweep(connections, 2)

    for table, left in ((likes.likes, [2] * 4), (likes.like_counts, [2])):
        assert await database.read(lambda c, t: c.scalars(select(t.c.post)).all(), table) == left
