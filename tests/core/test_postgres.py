import asyncio
import subprocess
import sys

import pytest
from sqlalchemy import select

from core.database.postgres import PostgresDatabase
from core.database.postgres_pool import Pool, Server
from core.errors import UnavailableError
from tests.support.fixtures import cluster_only

# The failure is a segmentation fault, so this script runs in a subprocess. To reproduce it, a task must
# resume at a different depth of the C stack than it started at, as happens in a busy server.
LARGE_TEMPORARIES = """
import asyncio, functools, operator, random, sys, types, numpy, uvloop
from core.database.postgres import PostgresDatabase

def sum_up(connection):
    connection.exec_driver_sql("SELECT 1")
    return int((numpy.ones(100_000) * 2).sum())

chance = random.Random(1)

def beneath(frames, step):
    if not frames:
        return step(None)
    if chance.random() < 0.5:
        return operator.call(beneath, frames - 1, step)
    return functools.reduce(beneath, [step], frames - 1)

@types.coroutine
def resumed_at_any_depth(coroutine):
    try:
        while True:
            yield beneath(chance.randrange(8), coroutine.send)
    except StopIteration as end:
        return end.value

async def main():
    database = PostgresDatabase(sys.argv[1])
    for call in (database.read, database.read_heavy, database.write):
        for _ in range(100):
            print(await resumed_at_any_depth(call(sum_up)))
    await database.close()

uvloop.run(main())
"""


@cluster_only
def test_numpy_can_reuse_a_large_array_within_a_read_or_write(settings):
    command = [sys.executable, "-c", LARGE_TEMPORARIES, settings.database_url]

    assert subprocess.check_output(command, text=True).split() == ["200000"] * 300


@cluster_only
@pytest.mark.parametrize("method", ["read", "read_heavy", "write"])
async def test_callers_that_keep_coming_back_do_not_overtake_one_that_waits(settings, method):
    callers, rounds = 40, 5
    completed = []

    async def query_repeatedly(call, caller):
        for _ in range(rounds):
            await call(lambda connection: connection.exec_driver_sql("SELECT 1").scalar())
            completed.append(caller)

    database = PostgresDatabase(settings.database_url)
    try:
        await asyncio.gather(*(query_repeatedly(getattr(database, method), n) for n in range(callers)))
    finally:
        await database.close()

    # No caller gets a second turn until the last has started its first, and at most 8 run at once.
    first = completed[: callers - 8]
    assert len(set(first)) == len(first)


@cluster_only
async def test_a_caller_that_times_out_or_is_cancelled_does_not_use_up_a_connection(settings):
    pool = Pool(Server(settings.database_url), size=2, timeout_seconds=2)

    async def use_one():
        async with pool.connect():
            pass

    try:
        async with pool.connect(), pool.connect():
            with pytest.raises(UnavailableError, match="all 2 connections were busy for 2 s"):
                await use_one()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(use_one(), 0.05)
        async with pool.connect() as first, pool.connect() as second:
            assert [await connection.scalar(select(1)) for connection in (first, second)] == [1, 1]
    finally:
        await pool.engine.dispose()
