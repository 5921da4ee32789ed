"""Queries Kafka for the offsets that its partitions hold, and for the free space on its disks.

The inspector has its own connections, because on a consumer's connection a request would wait behind a long
poll. It uses the Kafka protocol directly, because aiokafka's consumer retries a missing topic until it times
out and never reports that the topic is missing.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import closing
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.errors import (
    IncompatibleBrokerVersion,
    KafkaError,
    LeaderNotAvailableError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema

from core.clock import Millis
from core.database.disks import Disk
from core.log.base import Checkpoint, OffsetRange
from core.log.kafka.admin import client_options, connect_to_broker, start_client, translate_kafka_errors
from core.log.offsets import INITIAL_CHECKPOINT, Comparison
from core.runtime.tasks import silence_unretrieved
from core.settings import Settings

T = TypeVar("T")
Leaders = dict[Any, int]
"""The broker that leads each partition."""

# How long a failing request is retried. It is long enough for a new topic's partitions to get leaders, or for
# a leader to be replaced.
RETRY_SECONDS = 3.0
# This is well within the time that `barograph status` waits for Kafka.
DISK_TIMEOUT_SECONDS = 1.5
_RETRY_PAUSE_SECONDS = 0.1
# The special timestamps with which a ListOffsets request selects the end or the start of a partition.
_LATEST, _EARLIEST = -1, -2


class _Client(AIOKafkaClient):  # type: ignore[misc]
    async def start(self) -> None:
        await self.bootstrap()


class Inspector:
    """Reads offsets and disk sizes from the brokers.

    The topic names that it takes include the installation's prefix. A topic that does not exist is reported
    as having no partitions.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client: Any = None
        self._connecting = asyncio.Lock()

    async def exists(self, topic: str) -> bool:
        return bool(await self._with_retries(lambda client: _partitions(client, [topic])))

    async def offset_ranges(
        self, topics: Collection[str], since: Millis
    ) -> dict[str, dict[int, OffsetRange]]:
        """Returns each partition's start, its first offset appended at or after `since`, and its end."""

        async def query(client: Any) -> dict[str, dict[int, OffsetRange]]:
            leaders = await _leaders(client, topics)
            starts, recent, ends = [
                await _list_offsets(client, leaders, dict.fromkeys(leaders, timestamp))
                for timestamp in (_EARLIEST, since, _LATEST)
            ]
            result: dict[str, dict[int, OffsetRange]] = {topic: {} for topic in topics}
            for tp, (end, _) in ends.items():
                first_recent = recent[tp][0] if tp in recent else end
                result[tp.topic][tp.partition] = OffsetRange(starts[tp][0], first_recent, end)
            return result

        return await self._with_retries(query)

    async def compare(self, topic: str, checkpoints: Mapping[int, Checkpoint]) -> dict[int, Comparison]:
        """Returns, for each partition of the topic, a consumer's checkpoint with the offsets that Kafka
        holds.

        A checkpoint is the consumer's next offset, and the latest append time (`appended_at`) of the records
        that it has processed. Read the checkpoints before calling this, or they could be newer than the end
        offsets.
        """

        async def query(client: Any) -> dict[int, Comparison]:
            return await _compare(client, await _leaders(client, [topic]), checkpoints)

        return await self._with_retries(query)

    async def compare_available(
        self, topic: str, checkpoints: Mapping[int, Checkpoint]
    ) -> dict[int, Comparison | None]:
        """Like `compare`, but returns None for a partition without a leader instead of raising an error."""

        async def query(client: Any) -> dict[int, Comparison | None]:
            partitions = await _partitions(client, [topic])
            leaders = {tp: leader for tp, leader in partitions.items() if leader is not None}
            comparisons = await _compare(client, leaders, checkpoints)
            return {tp.partition: comparisons.get(tp.partition) for tp in partitions}

        return await self._with_retries(query)

    async def disks(self) -> list[Disk]:
        """Returns each broker's log directory with the least free space.

        Brokers that are older than Kafka 3.3 or that deny the request are omitted.
        """

        with translate_kafka_errors():
            brokers = sorted((await self._connect()).cluster.brokers())
        return [disk for disk in await asyncio.gather(*map(self._disk, brokers)) if disk]

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _disk(self, broker: Any) -> Disk | None:
        """Reads one broker's disk size on a new connection.

        The shared client opens one connection at a time, so an unresponsive broker would delay the others.
        """
        name = f"kafka-{broker.nodeId}"
        try:
            async with asyncio.timeout(DISK_TIMEOUT_SECONDS):
                with closing(await connect_to_broker(self._settings, broker.host, broker.port)) as connection:
                    log_dirs = (await connection.send(_LogDirsRequest())).results
        except (IncompatibleBrokerVersion, NotImplementedError):
            return None
        except (KafkaError, OSError):
            # One broker being down does not make Kafka unavailable, so only its size is unknown.
            return Disk(name, None, None)
        sizes = [(usable, total) for *_, total, usable in log_dirs if total > 0]
        return Disk(name, *min(sizes)) if sizes else None

    async def _with_retries(self, query: Callable[[Any], Awaitable[T]]) -> T:
        deadline = time.monotonic() + RETRY_SECONDS
        with translate_kafka_errors():
            while True:
                client = await self._connect()
                try:
                    # The request is shielded, because cancelling it would close a shared connection.
                    request_task = asyncio.ensure_future(query(client))
                    silence_unretrieved(request_task)
                    return await asyncio.shield(request_task)
                except KafkaError as error:
                    # A new client starts from the bootstrap servers, and so finds brokers whose addresses
                    # have changed.
                    if self._client is client:
                        await self.close()
                    if not error.retriable or time.monotonic() > deadline:
                        raise
                await asyncio.sleep(_RETRY_PAUSE_SECONDS)

    async def _connect(self) -> Any:
        async with self._connecting:
            if self._client is None:
                client = _Client(**client_options(self._settings))
                try:
                    await start_client(client, self._settings)
                except BaseException:
                    await client.close()
                    raise
                self._client = client
            return self._client


async def _partitions(client: Any, topics: Collection[str]) -> dict[Any, int | None]:
    """Returns every partition of the topics, with its leader's broker id or None."""
    request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
    leaders = {}
    for code, topic, _, partitions in (await client.send(client.get_random_node(), request)).topics:
        if code not in (0, UnknownTopicOrPartitionError.errno):
            raise for_code(code)(topic)
        for _, partition, leader, *_ in partitions:
            leaders[TopicPartition(topic, partition)] = leader if leader >= 0 else None
    return leaders


async def _leaders(client: Any, topics: Collection[str]) -> Leaders:
    leaders = {}
    for tp, leader in (await _partitions(client, topics)).items():
        if leader is None:
            raise LeaderNotAvailableError(f"partition {tp.partition} of {tp.topic} has no leader")
        leaders[tp] = leader
    return leaders


async def _compare(
    client: Any, leaders: Leaders, checkpoints: Mapping[int, Checkpoint]
) -> dict[int, Comparison]:
    """Looks up each partition's start and end, and its first record that is newer than the checkpoint."""
    tp_checkpoints = {tp: checkpoints.get(tp.partition, INITIAL_CHECKPOINT) for tp in leaders}
    starts = await _list_offsets(client, leaders, dict.fromkeys(leaders, _EARLIEST))
    ends = await _list_offsets(client, leaders, dict.fromkeys(leaders, _LATEST))
    newer = await _list_offsets(
        client,
        leaders,
        {tp: tp_checkpoints[tp].appended_at + 1 for tp in tp_checkpoints},
    )
    return {
        tp.partition: Comparison(
            tp_checkpoints[tp],
            starts[tp][0],
            end,
            *newer.get(tp, (end, None)),
        )
        for tp, (end, _) in ends.items()
    }


async def _list_offsets(
    client: Any, leaders: Leaders, times: Mapping[Any, int]
) -> dict[Any, tuple[int, Millis]]:
    """Returns (offset, timestamp) of each partition's first record at or after the given time, if any."""
    by_broker: defaultdict[int, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for tp, timestamp in times.items():
        by_broker[leaders[tp]][tp.topic].append((tp.partition, timestamp))
    result = {}
    for broker, topics in by_broker.items():
        # The arguments -1 and 0 mean "not a replica" and "read uncommitted".
        for topic, partitions in (await client.send(broker, OffsetRequest(-1, 0, [*topics.items()]))).topics:
            for partition, code, timestamp, offset in partitions:
                if code:
                    raise for_code(code)(topic)
                if offset >= 0:
                    result[TopicPartition(topic, partition)] = (offset, timestamp)
    return result


# aiokafka does not implement the DescribeLogDirs request, so it is defined here. Version 4 is the first that
# reports the size of the disk.
_TEXT = CompactString("utf-8")


def _struct_array(*fields: tuple[str, Any]) -> Any:
    return CompactArray(*fields, tagged_fields=())


class _LogDirsResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 35, 4
    _PARTITIONS = _struct_array(("index", Int32), ("size", Int64), ("lag", Int64), ("is_future", Boolean))
    _LOG_DIRS = _struct_array(
        ("error_code", Int16),
        ("folder", _TEXT),
        ("topics", _struct_array(("name", _TEXT), ("partitions", _PARTITIONS))),
        ("total_bytes", Int64),
        ("usable_bytes", Int64),
    )
    SCHEMA = Schema(("throttle_ms", Int32), ("error_code", Int16), ("results", _LOG_DIRS), tagged_fields=())


class _LogDirsStruct(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION = 35, 4
    RESPONSE_TYPE = _LogDirsResponse
    SCHEMA = Schema(
        ("topics", _struct_array(("name", _TEXT), ("indexes", CompactArray(Int32)))), tagged_fields=()
    )


class _LogDirsRequest(Request[_LogDirsStruct]):  # type: ignore[misc]
    API_KEY = 35

    def build(self, struct: Any) -> Any:
        # An empty list of topics, since only the directories' sizes are needed.
        return struct([])
