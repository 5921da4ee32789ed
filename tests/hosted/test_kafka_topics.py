"""Tests Kafka topics that are created while brokers are down, or that an administrator has created with
unsafe settings.
"""

import asyncio
import secrets
from contextlib import aclosing, asynccontextmanager

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from barograph.observability.health import SERVER_TIMEOUT_SECONDS
from core.connections import Connections
from core.database import migrate
from core.database.disks import Disk
from core.errors import UnavailableError
from core.log import offsets
from core.log.kafka import topic_settings
from core.log.kafka.admin import admin_client, client_options, create_topic, topic_warnings
from core.log.kafka.topic_settings import ExistingTopic
from core.runtime.tasks import keep_running, stop, with_timeout
from core.settings import Settings
from core.weather.topics import READINGS
from tests.docs.pages import ROOT
from tests.support.deployment import Deployment
from tests.support.fixtures import cluster_only, cluster_settings, eventually
from tests.support.servers import private_servers
from workers.log_trimming import TAILED_TOPICS
from workers.runtime.registry import all_consumers

FIRST_BROKER = "cluster.id={cluster}\noffsets.topic.replication.factor=3\n"
EXTRA_BROKER = """
process.roles=broker
node.id={number}
controller.quorum.voters=1@127.0.0.1:{controller}
listeners=PLAINTEXT://127.0.0.1:{{port}}
"""


async def describe_topic(settings, name):
    """Returns the replica counts of the topic's partitions, and its configuration."""
    async with admin_client(settings) as admin:
        topics = [topic for topic in await admin.describe_topics() if topic["topic"] == name]
        [response] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])
    replicas = {len(partition["replicas"]) for topic in topics for partition in topic["partitions"]}
    return replicas, {key: value for key, value, *_ in response.resources[0][-1]}


async def create_default_topics(settings, *names):
    """Creates the topics with the broker's default settings, as an administrator might."""
    async with admin_client(settings) as admin:
        await admin.create_topics([NewTopic(f"{settings.namespace}.{name}", 1, 1) for name in names])

        async def are_listed():
            return {f"{settings.namespace}.{name}" for name in names} <= set(await admin.list_topics())

        await eventually(are_listed)


@asynccontextmanager
async def consuming(connections):
    """Runs a consumer and a tail (a reader that stores no offsets). Yields the keys that each has read, and
    any mismatches between the offsets in SQL and Kafka.
    """
    log, consumed, tailed, mismatches, listening = connections.log, [], set(), [], asyncio.Event()

    async def recover(new_mismatches, _):
        mismatches.extend(new_mismatches)

    async def consume():
        async with aclosing(log.consume("reader", READINGS, recover)) as batches:
            async for batch in batches:
                await connections.database.write(offsets.advance, "reader", READINGS.name, batch)
                consumed.extend(record.key for record in batch)

    async def tail():
        async with aclosing(log.tail(READINGS)) as batches:
            async for batch in batches:
                listening.set()
                tailed.update(record.key for record in batch)

    tasks = [asyncio.create_task(keep_running(run.__name__, run)) for run in (consume, tail)]
    try:
        await eventually(listening.is_set)
        yield consumed, tailed, mismatches
    finally:
        await stop(*tasks)


async def send(settings, partition, key):
    async with AIOKafkaProducer(**client_options(settings)) as producer:
        await producer.send_and_wait(f"{settings.namespace}.readings", b"[]", key.encode(), partition)


async def check_that_only_a_frozen_brokers_disk_usage_is_unknown(log, third_broker):
    assert [(disk.name, bool(disk.total)) for disk in await log.disks()] == [
        (f"kafka-{n}", True) for n in "123"
    ]
    third_broker.freeze("kafka")
    try:
        *responsive, silent = await with_timeout(SERVER_TIMEOUT_SECONDS, "Kafka", log.disks())
    finally:
        third_broker.thaw("kafka")
    assert [bool(disk.total) for disk in responsive] == [True, True]
    assert silent == Disk("kafka-3", None, None)


async def check_that_a_leaderless_partition_blocks_no_other(connections, third_broker):
    settings = connections.settings
    async with admin_client(settings) as admin:
        topic = NewTopic(f"{settings.namespace}.readings", -1, -1, replica_assignments={0: [1], 1: [3]})
        await admin.create_topics([topic])
    async with consuming(connections) as (consumed, _, _):
        await send(settings, 1, "before")
        await eventually(lambda: consumed == ["before"], 60)
    await send(settings, 1, "waiting")

    await asyncio.to_thread(third_broker.stop, "kafka")

    async def reports_missing_leader():
        try:
            await connections.log.offset_ranges([READINGS.name], 0)
        except UnavailableError as error:
            return f"partition 1 of {topic.name} has no leader" in str(error)

    await eventually(reports_missing_leader)
    async with consuming(connections) as (consumed, tailed, mismatches):
        await send(settings, 0, "during")
        await eventually(lambda: consumed == ["during"] and "during" in tailed, 60)

        await asyncio.to_thread(third_broker.start, "kafka")
        await eventually(lambda: consumed == ["during", "waiting"] and "waiting" in tailed, 60)
    assert mismatches == []


async def test_topic_creation_needs_three_brokers_and_consumers_survive_losing_one(
    own_servers, request, tmp_path
):
    """Several checks share this test, because three brokers are slow to start."""
    first = FIRST_BROKER.format(cluster=secrets.token_hex(11))
    own_servers.configure("kafka", first)
    own_servers.start("kafka")
    settings = Settings(kafka=own_servers.address("kafka"), kafka_partitions=2)

    with pytest.raises(UnavailableError, match="start 3 brokers, or set BAROGRAPH_KAFKA_REPLICAS"):
        await create_topic(settings, "barograph.readings")
    await create_topic(settings.model_copy(update={"kafka_replicas": 1}), "barograph.posts")

    with private_servers() as second, private_servers() as third_broker:
        for number, servers in enumerate((second, third_broker), 2):
            controller = own_servers.ports("kafka")[1]
            servers.configure("kafka", first + EXTRA_BROKER.format(number=number, controller=controller))
        await asyncio.gather(
            *(asyncio.to_thread(servers.start, "kafka") for servers in (second, third_broker))
        )
        await create_topic(settings, "barograph.readings")

        async def is_safe():
            replicas, config = await describe_topic(settings, "barograph.readings")
            return replicas == {3} and config.get("min.insync.replicas") == "2"

        await eventually(is_safe)
        [warning] = await topic_warnings(settings)

        with cluster_settings(request, tmp_path) as shared:
            connections = Connections(shared.model_copy(update={"kafka": settings.kafka}))
            try:
                await connections.database.write(migrate.upgrade)
                await check_that_only_a_frozen_brokers_disk_usage_is_unknown(connections.log, third_broker)
                await check_that_a_leaderless_partition_blocks_no_other(connections, third_broker)
            finally:
                await connections.close()

    assert warning.startswith("Kafka topic barograph.posts has a replication factor of 1 where 3 is expected")


@cluster_only
async def test_more_replicas_than_brokers_are_rejected_with_the_cause(settings):
    with pytest.raises(UnavailableError, match=r"InvalidReplicationFactorError.*start 2 brokers"):
        await create_topic(settings.model_copy(update={"kafka_replicas": 2}), f"{settings.namespace}.posts")


@cluster_only
async def test_our_own_topics_raise_no_warning(connections, settings):
    await connections.log.prepare([READINGS])

    assert await topic_warnings(settings) == []


@cluster_only
async def test_an_administrators_topic_is_logged_and_the_suggested_fixes_work(connections, settings, caplog):
    name = f"{settings.namespace}.readings"
    await create_default_topics(settings, "readings")

    await connections.log.prepare([READINGS])

    warnings = await topic_warnings(settings)
    assert warnings[0] == (
        f"Kafka topic {name} has retention.ms=604800000, "
        "so Kafka deletes even unread records after 7 days; set retention.ms=-1."
    )
    assert [record.message for record in caplog.records if record.name == "core.log.kafka.admin"] == warnings

    fixes = dict(warning.rpartition("; set ")[2].rstrip(".").split("=") for warning in warnings)
    async with admin_client(settings) as admin:
        await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, fixes)])

    async def is_safe():
        return not await topic_warnings(settings)

    await eventually(is_safe)


async def test_migrate_warns_once_for_all_topics_with_one_problem(request, tmp_path):
    with cluster_settings(request, tmp_path, seeded=True) as settings:
        await create_default_topics(settings, "readings", "warnings")
        result = Deployment(settings, tmp_path).try_run("migrate")

    [line] = [line for line in result.stderr.splitlines() if "retention.ms" in line]
    assert result.returncode == 0
    assert f"{settings.namespace}.readings, {settings.namespace}.warnings have retention.ms=604800000" in line


@pytest.mark.parametrize(
    ("replicas", "name", "value"),
    [
        (3, "retention.ms", "3600000"),
        (3, "retention.bytes", "1000000"),
        (3, "cleanup.policy", "compact,delete"),
        (3, "min.insync.replicas", "1"),
        (2, "flush.messages", "1000"),
        (3, "unclean.leader.election.enable", "true"),
        (3, "message.timestamp.type", "CreateTime"),
        (3, "max.message.bytes", "500000"),
        (3, "compression.type", "zstd"),
    ],
)
def test_each_unsafe_setting_is_named(replicas, name, value):
    safe = {"flush.messages": str(2**63 - 1)} | topic_settings.required(replicas)

    assert topic_settings.warnings([ExistingTopic("a", replicas, safe)], replicas) == []
    [warning] = topic_settings.warnings([ExistingTopic("a", replicas, safe | {name: value})], replicas)
    assert warning.startswith(f"Kafka topic a has {name}={value}, so ")


@cluster_only
def test_the_docs_list_every_topic_and_its_settings(connections):
    section = (
        (ROOT / "docs/reference/deploying.md")
        .read_text()
        .partition("### Kafka topics")[2]
        .partition("\n#")[0]
    )

    for topic in {*TAILED_TOPICS, *(consumer.topic for consumer in all_consumers(connections))}:
        assert f"`{topic.name}`" in section
    for config in (topic_settings.required(1), topic_settings.required(3), topic_settings.PREFERRED):
        for name, value in config.items():
            assert f"`{name}={value}`" in section
