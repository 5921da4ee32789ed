"""Tests how a process's connections behave while a server or another writer is down, and afterwards."""

import asyncio
import threading

import pytest
from sqlalchemy import text

from core.connections import Connections
from core.database import postgres, postgres_pool, rows
from core.errors import UnavailableError
from core.settings import Settings
from tests.support.fixtures import cluster_only, eventually


def select_one(connection):
    return connection.scalar(text("SELECT 1"))


async def test_no_call_fails_after_the_servers_restart_while_connections_are_idle(own_servers):
    own_servers.start("postgres", "redis")
    connections = Connections(
        Settings(database_url=own_servers.address("postgres"), redis_url=own_servers.address("redis"))
    )

    async def use_each_pool():
        methods = (connections.database.read, connections.database.read_heavy, connections.database.write)
        return [*[await method(select_one) for method in methods], await connections.redis.ping()]

    try:
        await use_each_pool()
        await asyncio.to_thread(own_servers.stop, "postgres", "redis")
        await asyncio.to_thread(own_servers.start, "postgres", "redis")

        assert await use_each_pool() == [1, 1, 1, True]
    finally:
        await connections.close()


async def test_the_watchdog_allows_a_slow_query_but_fails_all_calls_while_postgres_is_frozen(own_servers):
    own_servers.start("postgres")
    connections = Connections(Settings(database_url=own_servers.address("postgres")))
    connections.enable_database_watchdog()
    methods = (connections.database.read, connections.database.read_heavy, connections.database.write)

    async def outcomes():
        return await asyncio.gather(
            *(method(select_one) for method in methods for _ in range(10)), return_exceptions=True
        )

    async def all_succeed():
        return set(await outcomes()) == {1}

    try:
        slow = text("SELECT 1 FROM pg_sleep(3)")
        assert await connections.database.read_heavy(lambda connection: connection.scalar(slow)) == 1

        await asyncio.to_thread(own_servers.freeze, "postgres")
        assert set(map(str, await outcomes())) == {"Postgres has not answered for 1.4 s"}

        await asyncio.to_thread(own_servers.thaw, "postgres")
        await eventually(all_succeed)
    finally:
        await connections.close()


@cluster_only
async def test_a_stalled_writer_loses_its_locks_and_its_write(settings, monkeypatch):
    monkeypatch.setattr(postgres_pool, "ABANDONED_SECONDS", 1)
    has_lock, may_continue = threading.Event(), threading.Event()

    def stall(connection):
        rows.lock(connection, "test", ["key"])
        has_lock.set()
        may_continue.wait(60)
        select_one(connection)

    async def write(change, *arguments):
        database = postgres.PostgresDatabase(settings.database_url)
        try:
            await database.write(change, *arguments)
        finally:
            await database.close()

    stalled_writer = asyncio.create_task(asyncio.to_thread(asyncio.run, write(stall)))
    try:
        assert await asyncio.to_thread(has_lock.wait, 60)
        monkeypatch.undo()
        await write(rows.lock, "test", ["key"])
    finally:
        may_continue.set()

    with pytest.raises(UnavailableError):
        await stalled_writer
