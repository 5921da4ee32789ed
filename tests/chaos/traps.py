"""Holds a worker in the middle of real work, so that the kill finds it there."""

import asyncio
from contextlib import asynccontextmanager

from tests.chaos.cases import Case

# A deferred trigger runs within COMMIT, which then waits for as long as the suite holds the lock.
WAIT = """CREATE FUNCTION wait_in_trap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_advisory_xact_lock_shared(0, hashtext(current_setting('application_name'))); RETURN NULL;
END $$"""
TRIGGER = """CREATE CONSTRAINT TRIGGER "{case.name}" AFTER INSERT OR UPDATE OR DELETE ON {case.writing}
INITIALLY DEFERRED FOR EACH ROW WHEN (current_setting('application_name') = '{case.part}')
EXECUTE FUNCTION wait_in_trap()"""
CAUGHT = "SELECT pid FROM pg_stat_activity WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"


async def install(cluster, cases):
    async with cluster.sql() as sql:
        await sql.execute(WAIT)
        for case in cases:
            if isinstance(case, Case) and case.writing:
                await sql.execute(TRIGGER.format(case=case))


@asynccontextmanager
async def trap_for(world, case):
    """Yields a function that returns once the part is caught. Kill it before leaving."""
    doors = {"worker:deliveries": world.outside.webhook_door, "worker:crawlers": world.outside.provider_door}
    if case.writing:
        async with _in_commit(world.cluster, case) as caught:
            yield caught
    elif door := doors.get(case.part):
        async with door.shut():
            yield door.has_waiter.wait
    else:
        # The others are always busy. This puts the errands' first requests in flight, too.
        yield lambda: asyncio.sleep(0.05)


@asynccontextmanager
async def _in_commit(cluster, case):
    async with cluster.sql() as sql:

        async def caught():
            while not await sql.fetch(CAUGHT):  # noqa: ASYNC110
                await asyncio.sleep(0.05)

        await sql.execute("SELECT pg_advisory_lock(0, hashtext($1))", case.part)
        yield caught
        if not case.commits:
            await sql.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM ({CAUGHT}) AS caught")
