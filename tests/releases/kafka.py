"""Restores saved Kafka messages to the real broker, with their original offsets and timestamps."""

import json
import lzma

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from core.log.kafka import topic_settings
from core.log.kafka.admin import admin_client, client_options, delete_records, topic_warnings
from tests.support.fixtures import eventually

# These settings make the broker keep the producer's timestamps, even if they are ahead of this machine's
# clock.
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
            [
                NewTopic(name, len(topic_partitions), 1, topic_configs=WHILE_RESTORING)
                for name, topic_partitions in topics.items()
            ]
        )
        partitions = {
            TopicPartition(name, saved_partition["partition"]): saved_partition
            for name, topic_partitions in topics.items()
            for saved_partition in topic_partitions
        }
        async with AIOKafkaProducer(**client_options(settings), enable_idempotence=True) as producer:
            for partition, saved_partition in partitions.items():
                await _produce(producer, partition, saved_partition["start"], saved_partition["messages"])
        await delete_records(
            settings,
            {partition: saved_partition["start"] for partition, saved_partition in partitions.items()},
        )
        normal_config = topic_settings.required(replicas=1) | topic_settings.PREFERRED
        await admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, name, normal_config) for name in topics]
        )

    async def has_normal_config():
        return not await topic_warnings(settings)

    await eventually(has_normal_config)


async def _produce(producer, partition, start, messages):
    """Sends the messages at their saved offsets. Placeholders fill the offsets before `start`, whose messages
    had already been deleted.
    """
    topic, number = partition
    for _ in range(start):
        await producer.send(topic, b"[]", partition=number, timestamp_ms=1)
    sent = [
        await producer.send(
            topic, message["value"].encode(), message["key"].encode(), number, message["timestamp"]
        )
        for message in messages
    ]
    assert [(await message).offset for message in sent] == [message["offset"] for message in messages]
