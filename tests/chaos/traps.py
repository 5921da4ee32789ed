"""Pauses a worker in the middle of a commit or an HTTP request, so that the chaos suite can kill it at that
exact point.
"""

import asyncio
from contextlib import asynccontextmanager

from tests.chaos.cases import Case

# A deferred trigger runs inside COMMIT. This one blocks the commit for as long as the suite holds the
# worker's advisory lock.
WAIT = """CREATE FUNCTION wait_in_trap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_advisory_xact_lock_shared(0, hashtext(current_setting('application_name'))); RETURN NULL;
END $$"""
TRIGGER = """CREATE CONSTRAINT TRIGGER "{case.name}" AFTER INSERT OR UPDATE OR DELETE ON {case.writing_table}
INITIALLY DEFERRED FOR EACH ROW WHEN (current_setting('application_name') = '{case.component}')
EXECUTE FUNCTION wait_in_trap()"""
BLOCKED_SESSIONS = "SELECT pid FROM pg_stat_activity WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"


async def install(cluster, cases):
    async with cluster.sql() as sql:
        await sql.execute(WAIT)
        for case in cases:
            if isinstance(case, Case) and case.writing_table:
                await sql.execute(TRIGGER.format(case=case))


@asynccontextmanager
async def trap_for(environment, case):
    """Yields a function that waits until the case's component is paused. Kill the component before leaving
    the context.
    """
    gates = {
        "worker:deliveries": environment.external.webhook_gate,
        "worker:crawlers": environment.external.provider_gate,
    }
    if case.writing_table:
        async with _pause_in_commit(environment.cluster, case) as wait_until_paused:
            yield wait_until_paused
    elif gate := gates.get(case.component):
        async with gate.closed():
            yield gate.has_waiter.wait
    else:
        # The other components are always busy, so they need no trap. The short wait also lets the scenarios'
        # first requests get in flight.
        yield lambda: asyncio.sleep(0.05)


@asynccontextmanager
async def _pause_in_commit(cluster, case):
    async with cluster.sql() as sql:

        async def wait_until_paused():
            while not await sql.fetch(BLOCKED_SESSIONS):  # noqa: ASYNC110
                await asyncio.sleep(0.05)

        await sql.execute("SELECT pg_advisory_lock(0, hashtext($1))", case.component)
        yield wait_until_paused
        if not case.commits:
            await sql.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM ({BLOCKED_SESSIONS}) AS caught")
