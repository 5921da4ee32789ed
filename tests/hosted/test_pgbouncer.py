"""Tests against a real PgBouncer in transaction mode, configured to expose any state that Barograph leaves in
a Postgres session.
"""

import asyncio
import re

import pytest
from sqlalchemy import text

from core.connections import Connections
from core.database import rows
from core.errors import UnavailableError
from core.settings import Settings
from tests.support import seeded_locations
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import cluster_settings, eventually, postgres_connection
from tests.support.servers import private_servers

# The pool has fewer sessions than there are clients, and gives each transaction a different session.
POOL = "default_pool_size = 5\nserver_round_robin = 1\nserver_login_retry = 1\n"
SHOW_IDLE_TIMEOUT = "SHOW idle_in_transaction_session_timeout"


@pytest.fixture(scope="module")
def servers():
    with private_servers() as servers:
        servers.start("postgres")
        servers.configure("pgbouncer", POOL)
        servers.start("pgbouncer")
        yield servers


@pytest.fixture
async def database(servers):
    connections = Connections(Settings(database_url=servers.address("pgbouncer")))
    yield connections.database
    await connections.close()


def scalar(connection, statement, **values):
    return connection.scalar(text(statement), values)


async def test_statements_work_in_whichever_session_they_get(database):
    def count(connection, number):
        length = scalar(connection, "SELECT cardinality(CAST(:all AS float8[]))", all=[0.5] * number)
        return length, scalar(connection, "SELECT pg_backend_pid() FROM pg_sleep(0.002)")

    calls = [database.read, database.read_heavy, database.write] * 60
    results = await asyncio.gather(*(call(count, number) for number, call in enumerate(calls)))

    assert [length for length, _ in results] == list(range(len(calls)))
    assert len({session for _, session in results}) > 1
    # asyncpg's type introspection would turn JIT off in one session and back on in a different one.
    assert {await database.read(scalar, "SHOW jit") for _ in range(10)} == {"on"}


async def test_a_lock_keeps_other_writers_out_and_ends_with_its_write(database):
    await database.write(lambda connection: connection.execute(text("CREATE TABLE counter AS SELECT 0 AS n")))

    def increment(connection):
        rows.lock(connection, "test", ["counter"])
        seen = scalar(connection, "SELECT n FROM counter")
        connection.execute(text("UPDATE counter SET n = :n"), {"n": seen + 1})

    await asyncio.gather(*(database.write(increment) for _ in range(50)))

    assert await database.read(scalar, "SELECT n FROM counter") == 50
    assert await database.read(scalar, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == 0


async def test_every_write_sets_its_idle_timeout_without_leaking_it_to_other_clients(database, servers):
    assert set(await asyncio.gather(*(database.write(scalar, SHOW_IDLE_TIMEOUT) for _ in range(20)))) == {
        "20s"
    }

    async with postgres_connection(servers.address("pgbouncer")) as other:
        for _ in range(10):
            is_set = "SELECT WHERE current_setting('idle_in_transaction_session_timeout') <> '0'"
            assert await other.execute(is_set) == "SELECT 0"


async def test_a_direct_connection_keeps_its_prepared_statements(servers):
    connections = Connections(Settings(database_url=servers.address("postgres")))
    try:
        assert await connections.database.write(scalar, SHOW_IDLE_TIMEOUT) == "20s"
        assert await connections.database.write(scalar, "SELECT count(*) FROM pg_prepared_statements") > 0
    finally:
        await connections.close()


@pytest.mark.parametrize("name", ["pgbouncer", "postgres"])
async def test_a_crash_of_either_server_is_reported_as_an_outage_and_recovered_from(database, servers, name):
    await database.write(scalar, "SELECT 1")
    sleeping = asyncio.create_task(database.write(scalar, "SELECT pg_sleep(15)"))
    await eventually(
        lambda: database.read(scalar, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    )

    await asyncio.to_thread(servers.kill, name)
    with pytest.raises(UnavailableError):
        await sleeping
    await asyncio.to_thread(servers.start, name)

    async def is_available():
        try:
            return await database.write(scalar, "SELECT 1")
        except UnavailableError:
            return None

    await eventually(is_available)


QUERY = """{ location(id: "pier") { current { windGust } alerts { kind } } }"""


async def test_a_cluster_is_migrated_and_raises_an_alert_through_pgbouncer(servers, request, tmp_path):
    with cluster_settings(request, tmp_path) as direct:
        overrides = {"database_url": servers.address("pgbouncer"), "min_population": 5_000_000}
        with Deployment(direct.model_copy(update=overrides), tmp_path) as deployment:
            await asyncio.gather(*(asyncio.to_thread(deployment.run, "migrate") for _ in range(2)))
            await seeded_locations.keep_large_cities(deployment.settings)
            key = deployment.add_site("pier")
            deployment.start()
            async with open_client(deployment.url) as client:
                assert (await client.report(key, {"windGust": 40})).status == 202
                data = await client.until(QUERY, lambda data: all(data["location"].values()))
            assert data["location"]["current"] == {"windGust": 40}
            for view in ("current", "history"):
                deployment.run("rebuild", view)
            for name in deployment.roles:
                assert not re.search("ERROR|prepared statement", deployment.log_of(name))
