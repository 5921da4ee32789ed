"""Fixtures that give each test an empty installation of its own, and helpers to run workers on it and wait
for results.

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
from core.log.kafka_admin import admin_client
from core.settings import Settings
from core.tasks import stop
from stores import jobs
from tests import places
from workers.runner import Runner


@contextlib.asynccontextmanager
async def postgres_connection(url):
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        await connection.close()


async def _create_database(url, name, with_places):
    async with postgres_connection(url) as connection:
        if with_places:
            await places.copy_to_postgres(connection, url.rpartition("/")[0], name)
        else:
            await connection.execute(f"CREATE DATABASE {name}")


def embedded_with_places(folder, **overrides):
    """Returns embedded-mode settings for a database that is seeded with the built-in locations."""
    run_apart(places.copy_to_sqlite(folder))
    return Settings(data=folder, **overrides)


@contextlib.contextmanager
def cluster_settings(request, folder, with_places=False):
    """Yields settings for a new database and namespace on the shared servers, and deletes their data
    afterwards.
    """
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
    run_apart(_create_database(postgres, name, with_places))
    try:
        yield settings
    finally:
        run_apart(_clear_cluster(postgres, settings))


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


def run_apart(coroutine):
    """Runs the coroutine on a new event loop in another thread, so that the test's own loop is
    not affected.
    """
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
def settings_with_places(request, tmp_path):
    if request.param == "embedded":
        yield embedded_with_places(tmp_path)
    else:
        with cluster_settings(request, tmp_path, with_places=True) as cluster:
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
        for worker_task in (worker.parts(connections) if inspect.ismodule(worker) else [worker])
    ]
    task = asyncio.create_task(Runner(connections.database, connections.log).run(worker_tasks))
    try:
        yield
    finally:
        await stop(task)


def set_job_due(connection, name, at):
    rows.put(connection, jobs.jobs, [(name, at, None)])


async def eventually(check, seconds=30):
    """Polls `check` until it returns a true value, and returns that value. `check` may be async, and a failed
    assertion in it counts as "not yet" until the timeout.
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
