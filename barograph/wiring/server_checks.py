"""Tells `/readyz` what to check, and which of that a process's roles cannot do without."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from functools import partial

from sqlalchemy import Connection, text

from barograph import findings
from barograph.findings import Finding, Level
from barograph.health import Health, Latest, LatestHealth, ping_elasticsearch
from barograph.roles import Roles
from barograph.serving.readiness import FRESH_SECONDS, Part
from core.connections import Connections
from core.disks import database_disk
from core.errors import UnavailableError
from core.settings import Settings
from core.tasks import within

# Less than a probe waits, so that a silent server fails its own check and not these as well.
GLANCE_SECONDS = 0.4
# Past this, workers that still lack their partitions no longer keep the process's other roles from serving.
JOIN_SECONDS = 30.0
PING_SECONDS = 1.5


def server_checks(connections: Connections, roles: Roles) -> Iterator[Part]:
    """Of roles that share a process, queries decide before the doors, and the doors before the workers."""
    settings = connections.settings
    answers_queries = roles.gateway or bool(roles.subgraphs)
    # A door knows the keys that it has verified, so it takes readings for as long as Kafka does.
    needs_sql = answers_queries or not roles.ingest or not settings.kafka
    sql = "postgres" if settings.database_url else "sqlite"
    yield Part(sql, partial(connections.database.read, _ping_sql), needs_sql)
    if settings.kafka:
        yield Part("kafka", partial(_ping_kafka, settings), needed=not answers_queries)
    runs_stores = roles.subgraphs or roles.workers or (roles.gateway and not settings.subgraph_url)
    if runs_stores and settings.elasticsearch_url:
        yield Part("elasticsearch", partial(ping_elasticsearch, connections))
    if (redis := connections.redis) is not None:
        yield Part("redis", partial(redis.execute_command, "PING"))


def data_checks(health: LatestHealth, roles: Roles, resources: AsyncExitStack) -> Iterator[Part]:
    """The database's disk, and what `status` says of a reading's way through the whole installation."""
    settings = health.connections.settings
    disk = Latest(partial(database_disk, settings, health.connections.database), FRESH_SECONDS / 2)
    resources.push_async_callback(disk.close)

    async def check_disk() -> None:
        if found := await disk.known(GLANCE_SECONDS):
            _raise_faults([findings.disk(found)])

    async def check(judge: Callable[[Health], Iterable[Finding]]) -> None:
        if found := await health.known(GLANCE_SECONDS):
            _raise_faults(judge(found))

    # Queries are still answered from a full disk, and readings that go to Kafka are still accepted.
    only_works = not (roles.gateway or roles.ingest or roles.subgraphs)
    yield Part("disk", check_disk, needed=only_works or (roles.ingest and not settings.kafka))
    for judge in (findings.readings, findings.outbox, findings.offsets):
        yield Part(judge.__name__, partial(check, judge))


def partitions_check(settings: Settings, are_lacking: Callable[[], bool]) -> Part:
    """Keeps a starting process unready until its workers have their partitions, unless Kafka is down."""
    deadline = time.monotonic() + JOIN_SECONDS

    async def check() -> None:
        nonlocal deadline
        if time.monotonic() > deadline or not are_lacking():
            deadline = 0
            return
        try:
            await within(PING_SECONDS, "Kafka", _ping_kafka(settings))
        except UnavailableError:
            return
        raise UnavailableError("the workers are joining their groups")

    return Part("partitions", check, needed=True)


def _raise_faults(found: Iterable[Finding]) -> None:
    if faults := [one.text for one in found if one.level is Level.FAULT]:
        raise UnavailableError("; ".join(faults))


def _ping_sql(connection: Connection) -> None:
    # Any revision will do, or `barograph migrate` would take every older process out at once.
    connection.execute(text("SELECT version_num FROM alembic_version")).one()


async def _ping_kafka(settings: Settings) -> None:
    from core.log.kafka_admin import admin_client

    async with admin_client(settings) as admin:
        await admin.describe_cluster()
