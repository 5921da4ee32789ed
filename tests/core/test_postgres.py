import subprocess
import sys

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
