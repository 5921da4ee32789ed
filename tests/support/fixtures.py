"""Fixtures that give each test an empty installation, and helpers to run workers and wait for results.

A test that uses `settings` or `connections` runs twice: in embedded mode (SQLite only) and in cluster mode
(real Postgres, Kafka, Redis and Elasticsearch).
"""

import asyncio
import contextlib
import inspect
import secrets
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest
from elasticsearch import AsyncElasticsearch

from core.connections import Connections
from core.database import migrate, rows
from core.log.kafka.admin import admin_client
from core.runtime.tasks import stop
from core.settings import Settings
from stores.bookkeeping import jobs
from tests.support import seeded_locations
from workers.runtime.runner import Runner


@contextlib.asynccontextmanager
async def postgres_connection(url):
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        await connection.close()


async def _create_database(url, name, seeded):
    async with postgres_connection(url) as connection:
        if seeded:
            await seeded_locations.copy_to_postgres(connection, url.rpartition("/")[0], name)
        else:
            await connection.execute(f"CREATE DATABASE {name}")


def seeded_embedded_settings(folder, **overrides):
    """Returns embedded-mode settings for a database that is seeded with the built-in locations."""
    run_in_new_loop(seeded_locations.copy_to_sqlite(folder))
    return Settings(data=folder, **overrides)


@contextlib.contextmanager
def cluster_settings(request, folder, seeded=False):
    """Yields settings for a new database and namespace on the shared servers, and deletes them afterwards."""
    name = f"t{secrets.token_hex(6)}"
    postgres = request.getfixturevalue("postgres_url")
    settings = Settings(
        data=folder,
        namespace=name,
        database_url=f"{postgres.rpartition('/')[0]}/{name}",
        kafka=request.getfixturevalue("kafka_address"),
        kafka_partitions=2,
        redis_url=request.getfixturevalue("redis_url"),
        elasticsearch_url=request.getfixturevalue("elasticsearch_url"),
    )
    run_in_new_loop(_create_database(postgres, name, seeded))
    try:
        yield settings
    finally:
        run_in_new_loop(_clear_cluster(postgres, settings))


async def _clear_cluster(postgres, settings):
    prefix = settings.namespace
    async with postgres_connection(postgres) as connection:
        await connection.execute(f"DROP DATABASE {prefix} WITH (FORCE)")
    async with admin_client(settings) as admin:
        if topics := [topic for topic in await admin.list_topics() if topic.startswith(prefix)]:
            await admin.delete_topics(topics)
    async with AsyncElasticsearch(settings.elasticsearch_url, request_timeout=30) as search:
        for index in (await search.indices.get_alias(index=f"{prefix}*")).body:
            await search.indices.delete(index=index)


def run_in_new_loop(coroutine):
    """Runs the coroutine on a new event loop in another thread, leaving the test's own loop unaffected."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


@pytest.fixture(params=["embedded", "cluster"])
def settings(request, tmp_path):
    if request.param == "embedded":
        yield Settings(data=tmp_path)
    else:
        with cluster_settings(request, tmp_path) as cluster:
            yield cluster


@pytest.fixture(params=["embedded", "cluster"])
def seeded_settings(request, tmp_path):
    if request.param == "embedded":
        yield seeded_embedded_settings(tmp_path)
    else:
        with cluster_settings(request, tmp_path, seeded=True) as cluster:
            yield cluster


embedded_only = pytest.mark.parametrize("settings", ["embedded"], indirect=True)
cluster_only = pytest.mark.parametrize("settings", ["cluster"], indirect=True)


@pytest.fixture
async def connections(settings):
    """Connections to a database that is migrated but has no locations."""
    opened = Connections(settings)
    await opened.database.write(migrate.upgrade)
    yield opened
    await opened.close()


@contextlib.asynccontextmanager
async def running(connections, *workers):
    """Runs the given worker modules, or individual worker tasks, in the background."""
    worker_tasks = [
        worker_task
        for worker in workers
        for worker_task in (worker.tasks(connections) if inspect.ismodule(worker) else [worker])
    ]
    task = asyncio.create_task(Runner(connections.database, connections.log).run(worker_tasks))
    try:
        yield
    finally:
        await stop(task)


def set_job_due(connection, name, at):
    rows.put(connection, jobs.jobs, [(name, at, None)])


async def eventually(check, seconds=30):
    """Polls `check` until it returns a true value, and returns that value.

    `check` may be async. A failed assertion in it counts as "not yet" until the timeout.
    """
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        try:
            result = check()
            result = await result if inspect.isawaitable(result) else result
            assert result, f"still {result!r} after {seconds} s"
            return result
        except AssertionError:
            if asyncio.get_running_loop().time() > deadline:
                raise
        await asyncio.sleep(0.05)
