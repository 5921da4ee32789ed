"""Tests the KEDA configuration that scales workers on consumer lag.

KEDA computes lag from the offsets committed to Kafka, while the workers' source of truth is the offsets in
SQL. The two must agree.
"""

import asyncio

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition

from core.log.kafka.admin import admin_client, client_options
from core.settings import Settings
from tests.support.fixtures import cluster_only, eventually, running
from workers.runtime.registry import all_consumers

DEFAULT_NAMESPACE = Settings.model_fields["namespace"].default


@pytest.fixture
def scaling(resources):
    return resources["ScaledObject"]["workers"]["spec"]


def test_workers_scale_from_2_to_20_on_a_lag_of_500(resources, scaling):
    assert (scaling["minReplicaCount"], scaling["maxReplicaCount"]) == (2, 20)
    workers = resources["Deployment"][scaling["scaleTargetRef"]["name"]]["spec"]
    assert "replicas" not in workers
    variables = [variable["name"] for variable in workers["template"]["spec"]["containers"][0]["env"]]
    for trigger in scaling["triggers"]:
        assert (trigger["type"], trigger["metadata"]["lagThreshold"]) == ("kafka", "500")
        assert trigger["metadata"]["bootstrapServersFromEnv"] in variables


async def append_to_each_partition(settings, topics, count):
    """Appends messages that hold no events, which any consumer can decode. Returns each partition's end
    offset.
    """
    async with AIOKafkaProducer(**client_options(settings), linger_ms=50) as producer:
        sends = [
            await producer.send(topic, b"[]", b"key", partition)
            for topic in topics
            for partition in range(settings.kafka_partitions)
            for _ in range(count)
        ]
        return {(sent.topic, sent.partition): sent.offset + 1 for sent in await asyncio.gather(*sends)}


async def lags_as_keda_reads_them(settings, watched, ends):
    """Returns each group's lag: the end offset minus the committed offset, summed over partitions. KEDA
    counts 1 for a partition with no committed offset.
    """
    lags = {}
    async with admin_client(settings) as admin:
        for group, topic in watched:
            partitions = [TopicPartition(topic, number) for number in range(settings.kafka_partitions)]
            committed = await admin.list_consumer_group_offsets(group, partitions=partitions)
            lags[group] = sum(
                ends[partition] - position.offset if position.offset >= 0 else 1
                for partition, position in committed.items()
            )
    return lags


@cluster_only
async def test_each_live_consumer_has_a_trigger_whose_lag_rises_and_falls_with_the_real_one(
    scaling, connections
):
    settings, log = connections.settings, connections.log
    watched = [
        [
            trigger["metadata"][key].replace(DEFAULT_NAMESPACE, settings.namespace, 1)
            for key in ("consumerGroup", "topic")
        ]
        for trigger in scaling["triggers"]
    ]
    topics = {topic for _, topic in watched}
    consumers = [consumer for consumer in all_consumers(connections) if not consumer.topic.backfill]
    assert len({group for group, _ in watched}) == len(consumers)
    await log.prepare([consumer.topic for consumer in consumers])

    async def keda_lag_equals(lag):
        await asyncio.sleep(0.2)
        lags = await lags_as_keda_reads_them(settings, watched, ends)
        assert lags == dict.fromkeys(lags, lag)
        return True

    async def real_lags():
        return {await log.lag(consumer.name, consumer.topic) for consumer in consumers}

    ends = await append_to_each_partition(settings, topics, 1)
    async with running(connections, *consumers):
        await eventually(lambda: keda_lag_equals(0), 60)

    ends = await append_to_each_partition(settings, topics, 300)
    assert await keda_lag_equals(600)
    assert await real_lags() == {600}

    async with running(connections, *consumers):
        await eventually(lambda: keda_lag_equals(0), 60)
        assert await real_lags() == {0}
