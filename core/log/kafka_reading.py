"""Reading from Kafka, without trusting that it or SQL still holds what it held a moment ago."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from core.database.base import Database
from core.errors import UnavailableError
from core.log import offsets
from core.log.base import BATCH_MESSAGES, Cause, Checkpoint, Mismatch, Record, Recover, SaveIn, Topic, batches
from core.log.kafka_admin import client_options, outages, start_client
from core.log.kafka_inspector import Inspector
from core.log.offsets import START, Comparison
from core.settings import Settings
from core.tasks import silence_unretrieved, until_available

# The offsets in SQL say where to read. Kafka's own show the lag to other tools, and reveal a restore of SQL.
COMMIT_SECONDS = 1.0
CLOSE_SECONDS = 2.0
# A group that forms before the brokers know its new topic gets no partitions until it asks again.
METADATA_MS = 5_000
# Kafka cannot lose a topic and fill a new one this quickly, so records that come so soon need no new check.
TRUST_SECONDS = 1.0
IDLE_CHECK_SECONDS = 5.0
# aiokafka waits without end for a group's coordinator. This is well over the time that a rebalance takes.
GROUP_SECONDS = 15.0
_END_OF_TIME = 2**62


class TopicLostError(UnavailableError):
    def __init__(self, name: str) -> None:
        super().__init__(f"Kafka has lost the topic {name}")


class _Rebalances(ConsumerRebalanceListener):  # type: ignore[misc]
    count = 0

    def on_partitions_revoked(self, revoked: object) -> None:
        """A batch in hand may still be committed: the offsets in SQL keep it from counting twice."""

    def on_partitions_assigned(self, assigned: object) -> None:
        self.count += 1


class GroupMember:
    """One process's part in a consumer's group. It outlasts a client, to remember what SQL had committed."""

    def __init__(
        self, settings: Settings, database: Database, inspector: Inspector, consumer: str, topic: Topic[Any]
    ) -> None:
        self._settings, self._database, self._inspector = settings, database, inspector
        self._consumer, self._topic = consumer, topic
        self._name = f"{settings.namespace}.{topic.name}"
        self._reached: dict[int, Checkpoint] = {}
        """What the consumer has taken in SQL."""
        self._leaderless: set[int] = set()
        """The partitions that the last comparison had to leave out. They are aligned before they are read."""
        self.has_partitions = False

    async def consume(self, recover: Recover | None, save_in: SaveIn) -> AsyncGenerator[list[Record], None]:
        group = f"{self._settings.namespace}.{self._consumer}.{self._topic.name}"
        rebalances, aligned = _Rebalances(), 0
        async with consumer_client(self._settings, group_id=group, metadata_max_age_ms=METADATA_MS) as client:
            client.subscribe([self._name], listener=rebalances)
            began = checked_at = committed_at = time.monotonic()
            uncommitted: set[int] = set()
            unsaved: dict[int, Checkpoint] = {}
            was_behind = False
            try:
                while True:
                    fetched, must_save = await self._fetch(client, save_in())
                    now, was_behind = time.monotonic(), was_behind and not fetched
                    must_align = aligned != rebalances.count or any(
                        one.partition in self._leaderless for one in fetched
                    )
                    if must_save or (must_align and save_in() is not None):
                        yield []
                        uncommitted |= self._note_saved(unsaved)
                    if must_align:
                        aligned, fetched, checked_at = rebalances.count, {}, now
                        await self._align(client, recover)
                    elif recover and now - checked_at > (TRUST_SECONDS if fetched else IDLE_CHECK_SECONDS):
                        checked_at, leaderless = now, self._leaderless
                        compared, mismatches = await self._compare(_owned(client), {})
                        if mismatches or leaderless != self._leaderless:
                            aligned, fetched, was_behind = -1, {}, False
                        elif not (fetched or unsaved):
                            was_behind = self._check_for_stall(compared, was_behind)
                    # A member gets no partitions if the group has more members than those.
                    if aligned > 0 and (client.assignment() or now - began > METADATA_MS / 1000 + 1):
                        self.has_partitions = True
                    for batch in batches(self._in_sequence(fetched, unsaved), self._topic.batch_bytes):
                        yield batch
                        self._note_given(batch if recover else (), unsaved)
                        uncommitted |= self._note_saved(unsaved if save_in() is None else {})
                    client.resume(*client.paused())
                    if uncommitted and now - committed_at >= COMMIT_SECONDS:
                        await self._commit(client, uncommitted)
                        uncommitted, committed_at = set(), now
            finally:
                self.has_partitions = False

    async def _fetch(self, client: Any, save_in: float | None) -> tuple[dict[Any, list[Any]], bool]:
        """Also returns whether the consumer's wait for more records has run out."""
        usual = COMMIT_SECONDS if self.has_partitions else 0.05
        seconds = usual if save_in is None else min(usual, save_in)
        async with asyncio.timeout(GROUP_SECONDS):
            fetched = await client.getmany(timeout_ms=1000 * seconds, max_records=BATCH_MESSAGES)
        if fetched:
            # Left to fetch ahead, it would bring the first record to come and not all that wait.
            client.pause(*client.assignment())
        return fetched, not fetched and seconds == save_in

    def _note_given(self, records: Iterable[Record], unsaved: dict[int, Checkpoint]) -> None:
        for record in records:
            number = record.partition
            unsaved[number] = unsaved.get(number, self._reached[number]).after(record)

    def _note_saved(self, unsaved: dict[int, Checkpoint]) -> set[int]:
        """Returns the partitions that have moved."""
        moved = set(unsaved)
        self._reached |= unsaved
        unsaved.clear()
        return moved

    def _check_for_stall(self, compared: Mapping[int, Comparison], was_behind: bool) -> bool:
        """Whether records wait. If they did at the last idle check too, only a new client will get them."""
        is_behind = any(
            one.end > self._reached.get(number, START).next_offset for number, one in compared.items()
        )
        if is_behind and was_behind:
            raise UnavailableError(f"its Kafka client has stopped fetching {self._name}, and is replaced")
        return is_behind

    def _in_sequence(
        self, fetched: Mapping[Any, list[Any]], unsaved: Mapping[int, Checkpoint]
    ) -> list[Record]:
        records = []
        for part, found in fetched.items():
            position = unsaved.get(part.partition, self._reached[part.partition]).next_offset
            for one in found:
                records.append(to_record(one, follows=position))
                position = one.offset + 1
        return records

    async def _align(self, client: Any, recover: Recover | None) -> None:
        """Moves to the offsets in SQL, once any disagreement with Kafka has been dealt with."""
        if not (owned := _owned(client)):
            return
        committed = await self._committed(client) if recover else {}
        compared, mismatches = await self._compare(owned, committed)
        if recover and mismatches:
            resumed = await self._resume_at(compared, mismatches)
            found = {number: compared[number].checkpoint for number in resumed}
            save = partial(
                offsets.move, consumer=self._consumer, topic=self._topic.name, old=found, new=resumed
            )
            await recover(list(mismatches.values()), save)
        known = await self._checkpoints()
        self._reached |= {number: known.get(number, START) for number in owned}
        for number in owned & _owned(client):
            client.seek(TopicPartition(self._name, number), self._reached[number].next_offset)
        if recover:
            # Kafka's own offset may be the only sign of a restore, so it stays until it has been compared.
            await self._commit(client, owned - self._leaderless)

    async def _compare(
        self, owned: set[int], committed: Mapping[int, int]
    ) -> tuple[dict[int, Comparison], dict[int, Mismatch]]:
        known = await self._checkpoints()
        existing = await self._inspector.compare_available(self._name, known)
        if not existing or owned - existing.keys():
            raise TopicLostError(self._name)
        self._leaderless = {number for number in owned if existing[number] is None}
        # A new topic may have fewer partitions than the old. The owner of the first looks after the others.
        gone = offsets.without_partition(known, existing) if 0 in owned else {}
        compared = {number: one for number in owned if (one := existing[number])} | gone
        mismatches = {}
        for number, one in compared.items():
            ahead = committed.get(number, 0) > one.checkpoint.next_offset
            if mismatch := one.mismatch():
                mismatches[number] = mismatch
            elif ahead or one.checkpoint.is_before(self._reached.get(number, START)):
                mismatches[number] = Mismatch(Cause.REWOUND)
        return compared, mismatches

    async def _resume_at(
        self, compared: Mapping[int, Comparison], mismatches: Mapping[int, Mismatch]
    ) -> dict[int, Checkpoint]:
        resumed = {number: compared[number].resumed() for number in mismatches}
        if self._topic.republished and any(one.cause is not Cause.RESET for one in mismatches.values()):
            ends = {number: one.end - 1 for number, one in compared.items() if one.end > one.start}
            for last in await read_at(self._settings, self._name, ends):
                resumed[last.partition] = compared[last.partition].checkpoint.after(last)
        return resumed

    async def _checkpoints(self) -> dict[int, Checkpoint]:
        read = partial(self._database.read, offsets.checkpoints, self._consumer, self._topic.name)
        return await until_available(self._consumer, read)

    async def _committed(self, client: Any) -> dict[int, int]:
        owned = list(client.assignment())
        async with asyncio.timeout(GROUP_SECONDS):
            found = await asyncio.gather(*map(client.committed, owned))
        return {part.partition: offset or 0 for part, offset in zip(owned, found, strict=True)}

    async def _commit(self, client: Any, numbers: set[int]) -> None:
        parts = [TopicPartition(self._name, number) for number in numbers & _owned(client)]
        # This fails during a rebalance, which is harmless: the next owner starts from the offsets in SQL.
        with suppress(KafkaError):
            async with asyncio.timeout(GROUP_SECONDS):
                await client.commit({part: self._reached[part.partition].next_offset for part in parts})


async def tail(settings: Settings, inspector: Inspector, name: str) -> AsyncGenerator[list[Record], None]:
    if not (compared := await inspector.compare_available(name, {})):
        raise TopicLostError(name)
    # The end of a partition without a leader is unknown. Repeating its records is safer than missing one.
    starts = {number: one.end if one else 0 for number, one in compared.items()}
    reached = {number: Checkpoint(start, _END_OF_TIME) for number, start in starts.items()}
    async with consumer_client(settings) as client:
        _read_from(client, name, starts)
        yield []
        checked_at = time.monotonic()
        while True:
            fetched = await client.getmany(timeout_ms=IDLE_CHECK_SECONDS * 1000, max_records=BATCH_MESSAGES)
            if time.monotonic() - checked_at > IDLE_CHECK_SECONDS:
                checked_at = time.monotonic()
                compared = await inspector.compare_available(name, reached)
                if compared.keys() != reached.keys() or any(
                    one and one.is_reset for one in compared.values()
                ):
                    raise TopicLostError(name)
            for part, found in fetched.items():
                if found[0].offset < reached[part.partition].next_offset:
                    raise TopicLostError(name)
                reached[part.partition] = Checkpoint(found[-1].offset + 1, max(r.timestamp for r in found))
            if fetched:
                yield [to_record(one) for found in fetched.values() for one in found]


async def read_at(settings: Settings, name: str, wanted: Mapping[int, int]) -> list[Record]:
    """The record at an offset of each partition, or the next that is still there."""
    records: list[Record] = []
    if wanted:
        async with consumer_client(settings, max_partition_fetch_bytes=1) as client, asyncio.timeout(15):
            _read_from(client, name, wanted)
            while len(records) < len(wanted):
                for part, found in (await client.getmany(timeout_ms=1000, max_records=1)).items():
                    client.pause(part)
                    records.append(to_record(found[0]))
    return records


@asynccontextmanager
async def consumer_client(settings: Settings, **options: Any) -> AsyncIterator[Any]:
    client = AIOKafkaConsumer(
        **client_options(settings),
        **options,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        # A killed worker's partitions lie idle for this long.
        session_timeout_ms=8_000,
        heartbeat_interval_ms=1_000,
        fetch_max_bytes=4 * 2**20,
    )
    with outages():
        try:
            await start_client(client, settings)
            yield client
        finally:
            await stop_client(client)


async def stop_client(client: Any) -> None:
    """Stopping flushes and says goodbye, which never ends while the broker is away.

    aiokafka may then also let the cancellation of a task of its own escape, and leave its connections open.
    """
    stopping = asyncio.ensure_future(client.stop())
    try:
        await asyncio.wait([stopping], timeout=CLOSE_SECONDS)
    finally:
        stopping.cancel()
        silence_unretrieved(stopping)
    await (client._client if isinstance(client, AIOKafkaConsumer) else client.client).close()


def to_record(found: Any, follows: int = 0) -> Record:
    key = (found.key or b"").decode(errors="replace")
    return Record(found.partition, found.offset, found.timestamp, key, found.value or b"", follows)


def _owned(client: Any) -> set[int]:
    return {part.partition for part in client.assignment()}


def _read_from(client: Any, name: str, starts: Mapping[int, int]) -> None:
    client.assign([TopicPartition(name, number) for number in starts])
    for number, offset in starts.items():
        client.seek(TopicPartition(name, number), offset)
