"""Puts saved Kafka messages back on the real broker, at the offsets and times that they had."""

import json
import lzma

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from core.log import topic_settings
from core.log.kafka_admin import admin_client, client_options, delete_records, topic_warnings
from tests.sizes import eventually

# The broker keeps the producer's times, even where this machine's clock is behind them.
WHILE_RESTORING = {
    "retention.ms": "-1",
    "message.timestamp.type": "CreateTime",
    "message.timestamp.after.max.ms": str(2**62),
}


async def restore_topics(settings, file):
    saved = json.loads(lzma.decompress(file.read_bytes()))
    topics = {f"{settings.namespace}.{name}": partitions for name, partitions in saved.items()}
    async with admin_client(settings) as admin:
        await admin.create_topics(
            [NewTopic(name, len(own), 1, topic_configs=WHILE_RESTORING) for name, own in topics.items()]
        )
        partitions = {
            TopicPartition(name, one["partition"]): one for name, own in topics.items() for one in own
        }
        async with AIOKafkaProducer(**client_options(settings), enable_idempotence=True) as producer:
            for partition, one in partitions.items():
                await _produce(producer, partition, one["start"], one["messages"])
        await delete_records(settings, {partition: one["start"] for partition, one in partitions.items()})
        usual = topic_settings.required(replicas=1) | topic_settings.PREFERRED
        await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, usual) for name in topics])

    async def has_usual_settings():
        return not await topic_warnings(settings)

    await eventually(has_usual_settings)


async def _produce(producer, partition, start, messages):
    """Placeholders fill the offsets before `start`, which had been trimmed."""
    topic, number = partition
    for _ in range(start):
        await producer.send(topic, b"[]", partition=number, timestamp_ms=1)
    sent = [
        await producer.send(topic, one["value"].encode(), one["key"].encode(), number, one["timestamp"])
        for one in messages
    ]
    assert [(await one).offset for one in sent] == [one["offset"] for one in messages]
