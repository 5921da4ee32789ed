"""Asks Kafka what its partitions hold and how full its disks are.

It has connections of its own, since on a consumer's a question would wait behind a long poll. It also uses
the protocol directly: aiokafka's consumer retries a missing topic until it times out, and never says so.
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
from core.disks import Disk
from core.log.base import Checkpoint, Extent
from core.log.kafka_admin import client_options, connect_to_broker, outages, start_client
from core.log.offsets import START, Comparison
from core.settings import Settings
from core.tasks import silence_unretrieved

T = TypeVar("T")
Leaders = dict[Any, int]
"""The broker that leads each partition."""

# Long enough for a new topic's partitions to get leaders, or for a leader to be replaced.
RETRY_SECONDS = 3.0
# Well within the time that `status` gives Kafka as a whole.
DISK_SECONDS = 1.5
_PAUSE_SECONDS = 0.1
_LATEST, _EARLIEST = -1, -2


class _Client(AIOKafkaClient):  # type: ignore[misc]
    async def start(self) -> None:
        await self.bootstrap()


class Inspector:
    """Topics are given by their full names. One that does not exist has no partitions."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client: Any = None
        self._connecting = asyncio.Lock()

    async def exists(self, topic: str) -> bool:
        return bool(await self._ask(lambda client: _partitions(client, [topic])))

    async def extents(self, topics: Collection[str], since: Millis) -> dict[str, dict[int, Extent]]:
        async def ask(client: Any) -> dict[str, dict[int, Extent]]:
            leaders = await _leaders(client, topics)
            starts, recent, ends = [
                await _list_offsets(client, leaders, dict.fromkeys(leaders, at))
                for at in (_EARLIEST, since, _LATEST)
            ]
            found: dict[str, dict[int, Extent]] = {topic: {} for topic in topics}
            for part, (end, _) in ends.items():
                first_recent = recent[part][0] if part in recent else end
                found[part.topic][part.partition] = Extent(starts[part][0], first_recent, end)
            return found

        return await self._ask(ask)

    async def compare(self, topic: str, checkpoints: Mapping[int, Checkpoint]) -> dict[int, Comparison]:
        """For each partition that the topic has. Read the checkpoints first, or they may be past its end."""

        async def ask(client: Any) -> dict[int, Comparison]:
            return await _compare(client, await _leaders(client, [topic]), checkpoints)

        return await self._ask(ask)

    async def compare_available(
        self, topic: str, checkpoints: Mapping[int, Checkpoint]
    ) -> dict[int, Comparison | None]:
        """Like `compare`, but a partition without a leader gives None instead of failing them all."""

        async def ask(client: Any) -> dict[int, Comparison | None]:
            partitions = await _partitions(client, [topic])
            leaders = {part: leader for part, leader in partitions.items() if leader is not None}
            compared = await _compare(client, leaders, checkpoints)
            return {part.partition: compared.get(part.partition) for part in partitions}

        return await self._ask(ask)

    async def disks(self) -> list[Disk]:
        """Each broker's fullest log folder. Brokers before 3.3 do not tell, nor do those that deny it."""

        with outages():
            brokers = sorted((await self._connect()).cluster.brokers())
        return [disk for disk in await asyncio.gather(*map(self._disk, brokers)) if disk]

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _disk(self, broker: Any) -> Disk | None:
        """On a new connection: the client opens one at a time, so a silent broker would hold up the rest."""
        name = f"kafka-{broker.nodeId}"
        try:
            async with asyncio.timeout(DISK_SECONDS):
                with closing(await connect_to_broker(self._settings, broker.host, broker.port)) as connection:
                    folders = (await connection.send(_LogDirsRequest())).results
        except (IncompatibleBrokerVersion, NotImplementedError):
            return None
        except (KafkaError, OSError):
            return Disk(name, None, None)  # One broker that is down is no outage.
        sizes = [(usable, total) for *_, total, usable in folders if total > 0]
        return Disk(name, *min(sizes)) if sizes else None

    async def _ask(self, question: Callable[[Any], Awaitable[T]]) -> T:
        deadline = time.monotonic() + RETRY_SECONDS
        with outages():
            while True:
                client = await self._connect()
                try:
                    # A connection does not survive a request that is cancelled, and others share it.
                    asking = asyncio.ensure_future(question(client))
                    silence_unretrieved(asking)
                    return await asyncio.shield(asking)
                except KafkaError as error:
                    # Starting again from the bootstrap servers finds brokers that have moved.
                    if self._client is client:
                        await self.close()
                    if not error.retriable or time.monotonic() > deadline:
                        raise
                await asyncio.sleep(_PAUSE_SECONDS)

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
    """Every partition, with its leader if it has one."""
    request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
    leaders = {}
    for code, topic, _, partitions in (await client.send(client.get_random_node(), request)).topics:
        if code not in (0, UnknownTopicOrPartitionError.errno):
            raise for_code(code)(topic)
        for _, number, leader, *_ in partitions:
            leaders[TopicPartition(topic, number)] = leader if leader >= 0 else None
    return leaders


async def _leaders(client: Any, topics: Collection[str]) -> Leaders:
    leaders = {}
    for part, leader in (await _partitions(client, topics)).items():
        if leader is None:
            raise LeaderNotAvailableError(f"partition {part.partition} of {part.topic} has no leader")
        leaders[part] = leader
    return leaders


async def _compare(
    client: Any, leaders: Leaders, checkpoints: Mapping[int, Checkpoint]
) -> dict[int, Comparison]:
    own = {part: checkpoints.get(part.partition, START) for part in leaders}
    starts = await _list_offsets(client, leaders, dict.fromkeys(leaders, _EARLIEST))
    ends = await _list_offsets(client, leaders, dict.fromkeys(leaders, _LATEST))
    newer = await _list_offsets(client, leaders, {part: own[part].appended_at + 1 for part in own})
    return {
        part.partition: Comparison(own[part], starts[part][0], end, *newer.get(part, (end, None)))
        for part, (end, _) in ends.items()
    }


async def _list_offsets(
    client: Any, leaders: Leaders, times: Mapping[Any, int]
) -> dict[Any, tuple[int, Millis]]:
    """The offset and time of the first record at or after each time, for the partitions that have one."""
    by_broker: defaultdict[int, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for part, at in times.items():
        by_broker[leaders[part]][part.topic].append((part.partition, at))
    found = {}
    for broker, topics in by_broker.items():
        for topic, partitions in (await client.send(broker, OffsetRequest(-1, 0, [*topics.items()]))).topics:
            for number, code, at, offset in partitions:
                if code:
                    raise for_code(code)(topic)
                if offset >= 0:
                    found[TopicPartition(topic, number)] = (offset, at)
    return found


# aiokafka lacks DescribeLogDirs. Version 4 is the first that gives the size of the disk.
_TEXT = CompactString("utf-8")


def _structs(*fields: tuple[str, Any]) -> Any:
    return CompactArray(*fields, tagged_fields=())


class _LogDirsResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 35, 4
    _PARTITIONS = _structs(("index", Int32), ("size", Int64), ("lag", Int64), ("is_future", Boolean))
    _FOLDERS = _structs(
        ("error_code", Int16),
        ("folder", _TEXT),
        ("topics", _structs(("name", _TEXT), ("partitions", _PARTITIONS))),
        ("total_bytes", Int64),
        ("usable_bytes", Int64),
    )
    SCHEMA = Schema(("throttle_ms", Int32), ("error_code", Int16), ("results", _FOLDERS), tagged_fields=())


class _LogDirsStruct(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION = 35, 4
    RESPONSE_TYPE = _LogDirsResponse
    SCHEMA = Schema(("topics", _structs(("name", _TEXT), ("indexes", CompactArray(Int32)))), tagged_fields=())


class _LogDirsRequest(Request[_LogDirsStruct]):  # type: ignore[misc]
    API_KEY = 35

    def build(self, struct: Any) -> Any:
        return struct([])  # No topics: only the folders are of interest.
