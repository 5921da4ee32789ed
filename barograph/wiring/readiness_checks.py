"""Builds the readiness checks for `/readyz`, and decides which of them a process requires.

That depends on its roles: the gateway and subgraphs serve queries, ingest receives readings, and workers
consume events. A failing required check makes the process unavailable. A failing optional check only marks it
as degraded.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from functools import partial

from sqlalchemy import Connection, text

from barograph.observability import findings
from barograph.observability.findings import Finding, Level
from barograph.observability.health import CachedHealth, CachedValue, Health, ping_elasticsearch
from barograph.serving.readiness import FRESH_SECONDS, Check
from barograph.wiring.roles import Roles
from core.connections import Connections
from core.database.disks import database_disk
from core.errors import UnavailableError
from core.runtime.tasks import with_timeout
from core.settings import Settings

# How long each check in `data_checks` waits for fresh data on the installation's health or its disk, before
# it uses the previous data. This is less than the time that `/readyz` allows an optional check. An
# unresponsive server therefore fails only its own check, and does not make the data checks time out too.
SNAPSHOT_WAIT_SECONDS = 0.4
# After this time, workers that still have no Kafka partitions no longer keep the process unready.
GROUP_JOIN_TIMEOUT_SECONDS = 30.0
PING_TIMEOUT_SECONDS = 1.5


def server_checks(connections: Connections, roles: Roles) -> Iterator[Check]:
    """Yields a check for each backing server (SQL, Kafka, Elasticsearch, Redis) that the process uses.

    If a process has several roles, only the most important one decides which servers are required: serving
    queries comes first, then ingest, then the workers.
    """
    settings = connections.settings
    serves_queries = roles.gateway or bool(roles.subgraphs)
    # The ingest role caches the station keys that it has verified, so with Kafka it accepts readings even
    # while SQL is down.
    needs_sql = serves_queries or not roles.ingest or not settings.kafka
    sql_server = "postgres" if settings.database_url else "sqlite"
    yield Check(sql_server, partial(connections.database.read, _ping_sql), needs_sql)
    if settings.kafka:
        yield Check("kafka", partial(_ping_kafka, settings), required=not serves_queries)
    # A gateway without `subgraph_url` runs the subgraphs in its own process.
    uses_search = roles.subgraphs or roles.workers or (roles.gateway and not settings.subgraph_url)
    if uses_search and settings.elasticsearch_url:
        yield Check("elasticsearch", partial(ping_elasticsearch, connections))
    if (redis := connections.redis) is not None:
        yield Check("redis", partial(redis.execute_command, "PING"))


def data_checks(health: CachedHealth, roles: Roles, resources: AsyncExitStack) -> Iterator[Check]:
    """Yields checks of the database's disk, and of the flow of readings through the whole installation."""
    settings = health.connections.settings
    disk = CachedValue(partial(database_disk, settings, health.connections.database), FRESH_SECONDS / 2)
    resources.push_async_callback(disk.close)

    async def check_disk() -> None:
        if snapshot := await disk.latest(SNAPSHOT_WAIT_SECONDS):
            _raise_on_faults([findings.disk_finding(snapshot)])

    async def check(evaluate: Callable[[Health], Iterable[Finding]]) -> None:
        if snapshot := await health.latest(SNAPSHOT_WAIT_SECONDS):
            _raise_on_faults(evaluate(snapshot))

    # With a full disk, queries still work, and readings are still accepted if they go to Kafka.
    has_only_workers = not (roles.gateway or roles.ingest or roles.subgraphs)
    yield Check("disk", check_disk, required=has_only_workers or (roles.ingest and not settings.kafka))
    # These fail on accepted readings that queries still cannot see, on messages that are stuck in SQL on
    # their way to Kafka, and on consumers' offsets that disagree with Kafka.
    for name, evaluate in (
        ("readings", findings.reading_findings),
        ("outbox", findings.outbox_findings),
        ("offsets", findings.offset_findings),
    ):
        yield Check(name, partial(check, evaluate))


def partitions_check(settings: Settings, lacks_partitions: Callable[[], bool]) -> Check:
    """Keeps a starting process unready until its workers have their partitions, unless Kafka is down."""
    deadline = time.monotonic() + GROUP_JOIN_TIMEOUT_SECONDS

    async def check() -> None:
        nonlocal deadline
        if time.monotonic() > deadline or not lacks_partitions():
            # From here on the check always passes, so a later rebalance cannot make the process unready.
            deadline = 0
            return
        try:
            await with_timeout(PING_TIMEOUT_SECONDS, "Kafka", _ping_kafka(settings))
        except UnavailableError:
            return
        raise UnavailableError("the workers are joining their groups")

    return Check("partitions", check, required=True)


def _raise_on_faults(reported: Iterable[Finding]) -> None:
    if faults := [finding.text for finding in reported if finding.level is Level.FAULT]:
        raise UnavailableError("; ".join(faults))


def _ping_sql(connection: Connection) -> None:
    # Any revision is accepted. Otherwise `barograph migrate` would make every process of the older version
    # unready at once.
    connection.execute(text("SELECT version_num FROM alembic_version")).one()


async def _ping_kafka(settings: Settings) -> None:
    from core.log.kafka.admin import admin_client

    async with admin_client(settings) as admin:
        await admin.describe_cluster()
