"""Topics that are made while brokers are down, or that an administrator has made."""

import asyncio
import secrets
from contextlib import aclosing, asynccontextmanager

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from barograph.consumers import every_consumer
from barograph.health import ANSWER_SECONDS
from barograph.jobs.log_trimming import TAILED
from core.connections import Connections
from core.database import migrate
from core.disks import Disk
from core.errors import UnavailableError
from core.log import offsets, topic_settings
from core.log.kafka_admin import admin_client, client_options, create_topic, topic_warnings
from core.log.topic_settings import ExistingTopic
from core.settings import Settings
from core.tasks import keep_running, stop, within
from core.weather.topics import READINGS
from tests.docs.pages import ROOT
from tests.servers import private_servers
from tests.sizes import cluster_only, cluster_settings, eventually
from tests.system.deployment import Deployment

FIRST_OF_THREE = "cluster.id={cluster}\noffsets.topic.replication.factor=3\n"
ANOTHER = """
process.roles=broker
node.id={number}
controller.quorum.voters=1@127.0.0.1:{controller}
listeners=PLAINTEXT://127.0.0.1:{{port}}
"""


async def described(settings, name):
    async with admin_client(settings) as admin:
        topics = [one for one in await admin.describe_topics() if one["topic"] == name]
        [reply] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])
    replicas = {len(part["replicas"]) for topic in topics for part in topic["partitions"]}
    return replicas, {key: value for key, value, *_ in reply.resources[0][-1]}


async def made_by_an_administrator(settings, *names):
    async with admin_client(settings) as admin:
        await admin.create_topics([NewTopic(f"{settings.namespace}.{name}", 1, 1) for name in names])

        async def are_listed():
            return {f"{settings.namespace}.{name}" for name in names} <= set(await admin.list_topics())

        await eventually(are_listed)


@asynccontextmanager
async def reading(connections):
    """Yields the keys that a consumer and a tail have read, and the mismatches found."""
    log, taken, tailed, mismatches, listening = connections.log, [], set(), [], asyncio.Event()

    async def recover(found, _):
        mismatches.extend(found)

    async def consume():
        async with aclosing(log.consume("reader", READINGS, recover)) as batches:
            async for batch in batches:
                await connections.database.write(offsets.take, "reader", READINGS.name, batch)
                taken.extend(record.key for record in batch)

    async def tail():
        async with aclosing(log.tail(READINGS)) as batches:
            async for batch in batches:
                listening.set()
                tailed.update(record.key for record in batch)

    tasks = [asyncio.create_task(keep_running(run.__name__, run)) for run in (consume, tail)]
    try:
        await eventually(listening.is_set)
        yield taken, tailed, mismatches
    finally:
        await stop(*tasks)


async def send(settings, partition, key):
    async with AIOKafkaProducer(**client_options(settings)) as producer:
        await producer.send_and_wait(f"{settings.namespace}.readings", b"[]", key.encode(), partition)


async def check_that_only_a_silent_brokers_disk_is_unknown(log, third):
    assert [(disk.name, bool(disk.total)) for disk in await log.disks()] == [
        (f"kafka-{n}", True) for n in "123"
    ]
    third.freeze("kafka")
    try:
        *answering, silent = await within(ANSWER_SECONDS, "Kafka", log.disks())
    finally:
        third.thaw("kafka")
    assert [bool(disk.total) for disk in answering] == [True, True]
    assert silent == Disk("kafka-3", None, None)


async def check_that_a_partition_without_a_leader_holds_up_no_other(connections, third):
    settings = connections.settings
    async with admin_client(settings) as admin:
        topic = NewTopic(f"{settings.namespace}.readings", -1, -1, replica_assignments={0: [1], 1: [3]})
        await admin.create_topics([topic])
    async with reading(connections) as (taken, _, _):
        await send(settings, 1, "before")
        await eventually(lambda: taken == ["before"], 60)
    await send(settings, 1, "waiting")

    await asyncio.to_thread(third.stop, "kafka")

    async def is_named():
        try:
            await connections.log.extents([READINGS.name], 0)
        except UnavailableError as error:
            return f"partition 1 of {topic.name} has no leader" in str(error)

    await eventually(is_named)
    async with reading(connections) as (taken, tailed, mismatches):
        await send(settings, 0, "during")
        await eventually(lambda: taken == ["during"] and "during" in tailed, 60)

        await asyncio.to_thread(third.start, "kafka")
        await eventually(lambda: taken == ["during", "waiting"] and "waiting" in tailed, 60)
    assert mismatches == []


async def test_topics_wait_for_three_brokers_and_readers_go_on_without_one(own_servers, request, tmp_path):
    """One test, since three brokers are slow to start."""
    first = FIRST_OF_THREE.format(cluster=secrets.token_hex(11))
    own_servers.configure("kafka", first)
    own_servers.start("kafka")
    settings = Settings(kafka=own_servers.address("kafka"), kafka_partitions=2)

    with pytest.raises(UnavailableError, match="start 3 brokers, or set BAROGRAPH_KAFKA_REPLICAS"):
        await create_topic(settings, "barograph.readings")
    await create_topic(settings.model_copy(update={"kafka_replicas": 1}), "barograph.posts")

    with private_servers() as second, private_servers() as third:
        for number, servers in enumerate((second, third), 2):
            controller = own_servers.ports("kafka")[1]
            servers.configure("kafka", first + ANOTHER.format(number=number, controller=controller))
        await asyncio.gather(*(asyncio.to_thread(servers.start, "kafka") for servers in (second, third)))
        await create_topic(settings, "barograph.readings")

        async def is_safe():
            replicas, config = await described(settings, "barograph.readings")
            return replicas == {3} and config.get("min.insync.replicas") == "2"

        await eventually(is_safe)
        [warning] = await topic_warnings(settings)

        with cluster_settings(request, tmp_path) as shared:
            connections = Connections(shared.model_copy(update={"kafka": settings.kafka}))
            try:
                await connections.database.write(migrate.upgrade)
                await check_that_only_a_silent_brokers_disk_is_unknown(connections.log, third)
                await check_that_a_partition_without_a_leader_holds_up_no_other(connections, third)
            finally:
                await connections.close()

    assert warning.startswith("Kafka topic barograph.posts has a replication factor of 1 where 3 is expected")


@cluster_only
async def test_more_replicas_than_brokers_are_refused_by_name(settings):
    with pytest.raises(UnavailableError, match=r"InvalidReplicationFactorError.*start 2 brokers"):
        await create_topic(settings.model_copy(update={"kafka_replicas": 2}), f"{settings.namespace}.posts")


@cluster_only
async def test_our_own_topics_raise_no_warning(connections, settings):
    await connections.log.prepare([READINGS])

    assert await topic_warnings(settings) == []


@cluster_only
async def test_an_administrators_topic_is_logged_and_the_suggested_fixes_work(connections, settings, caplog):
    name = f"{settings.namespace}.readings"
    await made_by_an_administrator(settings, "readings")

    await connections.log.prepare([READINGS])

    warnings = await topic_warnings(settings)
    assert warnings[0] == (
        f"Kafka topic {name} has retention.ms=604800000, "
        "so Kafka deletes even unread records after 7 days; set retention.ms=-1."
    )
    assert [one.message for one in caplog.records if one.name == "core.log.kafka_admin"] == warnings

    fixes = dict(warning.rpartition("; set ")[2].rstrip(".").split("=") for warning in warnings)
    async with admin_client(settings) as admin:
        await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, fixes)])

    async def is_safe():
        return not await topic_warnings(settings)

    await eventually(is_safe)


async def test_migrate_warns_once_for_all_topics_with_one_problem(request, tmp_path):
    with cluster_settings(request, tmp_path, with_places=True) as settings:
        await made_by_an_administrator(settings, "readings", "warnings")
        done = Deployment(settings, tmp_path).attempt("migrate")

    [line] = [line for line in done.stderr.splitlines() if "retention.ms" in line]
    assert done.returncode == 0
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
def test_the_manual_has_every_topic_and_its_settings(connections):
    section = (ROOT / "docs/deploying.md").read_text().partition("### Kafka topics")[2].partition("\n#")[0]

    for topic in {*TAILED, *(consumer.topic for consumer in every_consumer(connections))}:
        assert f"`{topic.name}`" in section
    for config in (topic_settings.required(1), topic_settings.required(3), topic_settings.PREFERRED):
        for name, value in config.items():
            assert f"`{name}={value}`" in section
