"""Tests user accounts in SQL: creating profiles, saving locations, and deleting all of a user's data."""

import asyncio
import re
from itertools import count

import pytest
from sqlalchemy import func, select

from core.events.changes import CHANGES
from core.security.identity import Identity, Profile
from stores.users import accounts, profiles, saved_locations
from tests.stores.tables import whole_schema
from tests.support.fixtures import embedded_only

ANN = Identity("user:ann", 0)
USER_COLUMN = re.compile(r"(.+_)?user")
MISNAMED_USER_COLUMN = re.compile(
    r"(.+_)?(user_(id|key)|(author|owner|follower|followed|subscriber)(_id|_key)?)"
)


def columns(pattern):
    tables = whole_schema().tables.values()
    return [column for table in tables for column in table.columns if pattern.fullmatch(column.name)]


def save(connection, location, now=5):
    profiles.ensure(connection, ANN, now)
    return saved_locations.save(connection, "ann", location, now)


def test_columns_that_name_a_user_follow_the_convention():
    assert [str(column) for column in columns(MISNAMED_USER_COLUMN)] == [], "call it `user` or `…_user`"


async def test_no_table_keeps_a_row_of_a_deleted_user(connections):
    user_columns, numbers = columns(USER_COLUMN), count(1)
    assert {"users.user", "saved_locations.user"} <= set(map(str, user_columns))

    def filler(column):
        kind, number = column.type.python_type, next(numbers)
        return str(number).encode() if kind is bytes else kind(number)

    def fill(connection):
        for column in user_columns:
            for key in ("ann", "bob"):
                row = {other.name: filler(other) for other in column.table.columns}
                connection.execute(column.table.insert().values({**row, column.name: key}))

    def columns_containing(connection, key):
        return [
            str(column)
            for column in user_columns
            if connection.scalar(select(func.count()).where(column == key))
        ]

    await connections.database.write(fill)
    await connections.database.write(accounts.delete, connections.log, "ann")

    assert await connections.database.read(columns_containing, "ann") == [], (
        "list its store in accounts.USER_DATA_DELETERS"
    )
    assert await connections.database.read(columns_containing, "bob") == list(map(str, user_columns))
    batches = connections.log.consume("test", CHANGES)
    (record,) = await anext(batches)
    assert "user:ann" in CHANGES.decoder.decode(record.value)
    await batches.aclose()


async def test_concurrent_saves_create_one_profile_and_stop_at_the_limit(connections):
    database = connections.database
    created = await asyncio.gather(*(database.write(profiles.ensure, ANN, 1) for _ in range(8)))
    assert created.count(True) == 1
    first = [f"early-{number}" for number in range(97, 0, -1)]
    await database.write(lambda connection: [save(connection, location) for location in first])

    accepted = await asyncio.gather(*(database.write(save, f"late-{number}", 1) for number in range(16)))

    saved = (await database.read(saved_locations.by_users, ["ann"]))["ann"]
    assert (accepted.count(True), len(saved), saved[:97]) == (3, 100, first)


async def test_a_save_that_races_a_deletion_leaves_no_saved_location_without_a_profile(connections):
    database = connections.database
    for number in range(10):
        await database.write(save, "first")
        await asyncio.gather(
            database.write(save, f"place-{number}"), database.write(accounts.delete, connections.log, "ann")
        )
        saved = await database.read(saved_locations.by_users, ["ann"])
        assert saved == (
            {"ann": [f"place-{number}"]} if await database.read(profiles.by_keys, ["ann"]) else {}
        )


@embedded_only
@pytest.mark.parametrize(
    ("claims", "kept"),
    [
        (
            Profile(" Ann ", "a@example.org", "https://example.org/a"),
            ("Ann", "a@example.org", "https://example.org/a"),
        ),
        (Profile("a@example.org", "a@example.org"), (None, "a@example.org", None)),
        (Profile("Ann <b@example.org>"), (None, None, None)),
        (Profile("n" * 101, "a\0@example.org", "data:image/png;base64,AA"), (None, None, None)),
    ],
)
async def test_a_new_profile_uses_only_the_valid_token_claims(connections, claims, kept):
    for profile in (claims, Profile("Later")):
        await connections.database.write(profiles.ensure, Identity("user:ann", 0, profile=profile), 1)
    user = (await connections.database.read(profiles.by_keys, ["ann"]))["ann"]
    assert (user.name, user.email, user.avatar_url) == kept
