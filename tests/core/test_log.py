"""Tests both implementations of the event log with the same cases, and the SQL log on Postgres too."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from operator import attrgetter

import msgspec
import pytest
import uvloop
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from core import clock
from core.connections import Connections
from core.errors import BadInputError, UnavailableError
from core.log import offsets
from core.log.base import MAX_MERGED_BYTES, MAX_MESSAGE_BYTES, Message, Record, Topic
from core.log.kafka import log
from core.log.kafka.admin import admin_client, create_topic
from core.log.outbox import Outbox, outbox
from core.settings import Settings
from tests.support.fixtures import cluster_settings, eventually

NUMBERS = Topic("numbers", msgspec.json.Decoder(list[int]))


@pytest.fixture(params=["sqlite", "postgres", "kafka"])
def settings(request, tmp_path):
    if request.param == "sqlite":
        yield Settings(data=tmp_path)
        return
    with cluster_settings(request, tmp_path) as cluster:
        yield cluster if request.param == "kafka" else cluster.model_copy(update={"kafka": None})


async def read_numbers(batches, count):
    """The first `count` numbers, by key."""
    numbers_by_key = {}
    async with aclosing(batches), asyncio.timeout(30):
        async for batch in batches:
            for record in batch:
                numbers_by_key.setdefault(record.key, []).extend(NUMBERS.decoder.decode(record.value))
            if sum(map(len, numbers_by_key.values())) >= count:
                break
    return numbers_by_key


async def test_small_messages_share_records_and_each_key_keeps_its_order_and_partition(connections):
    def messages(numbers):
        return [Message(NUMBERS.name, str(n % 7), b"[%d]" % n, mergeable=n % 1000 != 0) for n in numbers]

    for message in messages(range(7)):
        await connections.log.append([message], 30)
    await connections.log.append(messages(range(7, 20_000)), 30)
    await connections.database.write(connections.log.stage, messages(range(20_000, 20_100)))

    records, by_key = [], {}
    async with aclosing(connections.log.consume("one", NUMBERS)) as batches, asyncio.timeout(30):
        while len(NUMBERS.events_of(records)) < 20_100:
            records += await anext(batches)
    for record in records:
        for number in NUMBERS.decoder.decode(record.value):
            by_key.setdefault((number % 7, record.partition), []).append(number)
    assert sorted(by_key.values()) == [list(range(key, 20_100, 7)) for key in range(7)]
    assert len(records) < 100
    assert max(len(record.value) for record in records) <= MAX_MERGED_BYTES


async def test_messages_of_one_key_keep_their_order(connections):
    for start in range(0, 2400, 1200):
        numbers = list(range(start, start + 1200))
        await asyncio.gather(*(connections.log.append(NUMBERS.messages(key, numbers), 30) for key in "abc"))

    assert await read_numbers(connections.log.consume("one", NUMBERS), 7200) == {
        key: list(range(2400)) for key in "abc"
    }


async def test_each_consumer_has_its_own_offset_and_lag(connections):
    log = connections.log
    await log.append(NUMBERS.messages("a", [1]) + NUMBERS.messages("a", [2]), 30)
    async with aclosing(log.consume("quick", NUMBERS)) as batches:
        await connections.database.write(offsets.advance, "quick", NUMBERS.name, await anext(batches))

    assert (await log.lag("quick", NUMBERS), await log.lag("slow", NUMBERS)) == (0, 2)
    assert await read_numbers(log.consume("slow", NUMBERS), 2) == {"a": [1, 2]}


async def test_staged_messages_are_published_only_if_the_write_commits(connections):
    def fail(connection):
        connections.log.stage(connection, NUMBERS.messages("a", [1]))
        raise ValueError("changed my mind")

    failed, _ = await asyncio.gather(
        connections.database.write(fail),
        connections.database.write(connections.log.stage, NUMBERS.messages("a", [2])),
        return_exceptions=True,
    )

    assert isinstance(failed, ValueError)
    assert await read_numbers(connections.log.consume("one", NUMBERS), 1) == {"a": [2]}


async def test_a_tail_receives_what_another_process_appends_after_it_starts(connections, settings):
    other = Connections(settings)
    await other.log.append(NUMBERS.messages("a", [1]), 30)
    tail = connections.log.tail(NUMBERS)
    assert await anext(tail) == []

    await other.log.append([message for key in "abcdef" for message in NUMBERS.messages(key, [2])], 30)
    await other.close()

    assert await read_numbers(tail, 6) == {key: [2] for key in "abcdef"}


@pytest.mark.parametrize("settings", ["kafka"], indirect=True)
async def test_what_a_dead_process_left_in_the_outbox_goes_out_before_later_messages(connections):
    abandoned = [{"staged_at": 0, **NUMBERS.messages(key, [1])[0]._asdict()} for key in "ab"]
    await connections.database.write(lambda connection: connection.execute(outbox.insert(), abandoned))

    await connections.database.write(connections.log.stage, NUMBERS.messages("a", [2]))

    async def is_outbox_empty():
        return not await connections.database.read(
            lambda connection: connection.execute(outbox.select()).all()
        )

    await eventually(is_outbox_empty)
    assert await read_numbers(connections.log.consume("one", NUMBERS), 3) == {"a": [1, 2], "b": [1]}


async def test_a_record_is_processed_once_unless_its_topic_was_recreated(connections):
    def advance(*records):
        return connections.database.write(offsets.advance, "one", "numbers", records)

    old = [Record(0, offset, 1000, "a", b"[]") for offset in range(3)]
    recreated = Record(0, 0, 2000, "a", b"[]")

    assert await advance(*old[:2]) == old[:2]
    assert await advance(*old) == old[2:]
    assert await advance(recreated) == [recreated]
    assert await advance(recreated) == []


async def count_records(log):
    ranges = await log.offset_ranges([NUMBERS.name], 0)
    return sum(offset_range.end - offset_range.start for offset_range in ranges[NUMBERS.name].values())


async def test_trimming_keeps_recent_and_unprocessed_records(connections):
    log, database, later = connections.log, connections.database, clock.now() + clock.HOUR
    await log.trim(NUMBERS.name, [], later)  # It does not exist yet.
    await log.append([message for number in range(5) for message in NUMBERS.messages("a", [number])], 30)
    async with aclosing(log.consume("quick", NUMBERS)) as batches:
        records = await anext(batches)
    await database.write(offsets.advance, "quick", NUMBERS.name, records)
    await database.write(offsets.advance, "slow", NUMBERS.name, records[:2])

    await log.trim(NUMBERS.name, ["quick"], later - 2 * clock.HOUR)
    await log.trim(NUMBERS.name, ["quick", "slow", "unstarted"], later)
    assert await count_records(log) == 5

    await log.trim(NUMBERS.name, ["quick", "slow"], later)
    assert (await log.lag("slow", NUMBERS), await log.lag("newcomer", NUMBERS)) == (3, 3)
    assert await read_numbers(log.consume("newcomer", NUMBERS), 3) == {"a": [2, 3, 4]}

    await log.trim(NUMBERS.name, [], later)
    assert await count_records(log) == 0


@pytest.mark.parametrize("settings", ["kafka"], indirect=True)
async def test_offsets_of_an_earlier_topic_of_that_name_trim_nothing(connections):
    await connections.log.append(NUMBERS.messages("a", [1]), 30)
    earlier = [Record(partition, 99, 1000, "a", b"[]") for partition in range(2)]
    await connections.database.write(offsets.advance, "one", NUMBERS.name, earlier)

    await connections.log.trim(NUMBERS.name, ["one"], clock.now() + clock.HOUR)

    assert await count_records(connections.log) == 1


@pytest.mark.parametrize("settings", ["kafka"], indirect=True)
async def test_large_events_are_split_into_messages_that_kafka_accepts(connections):
    texts = Topic("texts", msgspec.json.Decoder(list[str]))
    events = [f"{number:040000}" for number in range(60)] + ["x" * (MAX_MESSAGE_BYTES - 5)]
    messages = texts.messages("a", events)

    await connections.log.append(messages, 30)

    assert [event for message in messages for event in texts.decoder.decode(message.value)] == events
    with pytest.raises(BadInputError, match="1,000,001 bytes"):
        texts.messages("a", [events[-1] + "x"])


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
async def test_the_outbox_holds_little_of_a_backlog_in_memory_and_sends_all_in_order(
    connections, monkeypatch
):
    monkeypatch.setattr("core.log.outbox.RELAY_BYTES", 1000)
    monkeypatch.setattr("core.log.outbox.MAX_KEYS", 1)
    monkeypatch.setattr("core.log.outbox.ABANDONED_AFTER", 0)
    sent, kafka_is_back = [], asyncio.Event()

    async def send(messages):
        await kafka_is_back.wait()
        sent.append(messages)

    relay = Outbox(connections.database, send)
    staged = [Message("numbers", key, b"%500d" % number) for number in range(4) for key in "abc"]
    for message in staged:
        await connections.database.write(relay.stage, [message])
    assert len(relay._keys) == 1
    kafka_is_back.set()
    await eventually(lambda: sum(map(len, sent)) == len(staged))
    await relay.close()

    assert max(map(len, sent)) == 2
    by_key = attrgetter("key")
    assert sorted((message for batch in sent for message in batch), key=by_key) == sorted(staged, key=by_key)


async def test_a_backlog_comes_in_batches_of_bounded_size(connections):
    await connections.log.append([Message("numbers", "a", b" " * 400_000)] * 8, 30)

    async with aclosing(connections.log.consume("one", NUMBERS)) as batches:
        assert len(await anext(batches)) <= 3


@pytest.mark.parametrize("settings", ["kafka"], indirect=True)
async def test_a_consumer_that_joins_before_the_brokers_know_its_new_topic_gets_it(connections, monkeypatch):
    settings = connections.settings

    async def topic_not_propagated(*_):
        pass

    async def has_joined():
        # A newly started broker has no group coordinator at first.
        with suppress(UnavailableError):
            async with admin_client(settings) as admin:
                (response,) = await admin.describe_consumer_groups([f"{settings.namespace}.one.numbers"])
            return "Stable" in response.groups[0]

    monkeypatch.setattr(log, "create_topic", topic_not_propagated)
    async with asyncio.TaskGroup() as tasks:
        consumer_task = tasks.create_task(read_numbers(connections.log.consume("one", NUMBERS), 1))
        await eventually(has_joined)
        await create_topic(settings, f"{settings.namespace}.numbers")
        await connections.log.append(NUMBERS.messages("a", [7]), 30)

    assert consumer_task.result() == {"a": [7]}


def test_a_write_to_a_reset_socket_on_uvloop_is_an_error_that_aiokafka_expects(kafka_address):
    async def write_after_reset():
        host, port = kafka_address.split(":")
        with closing(await create_conn(host, int(port))) as connection:
            connection._writer.transport.abort()
            # uvloop closes the socket in this iteration of the event loop, and aiokafka is notified only in a
            # later one.
            await asyncio.sleep(0)
            with pytest.raises(KafkaConnectionError):
                await connection.send(MetadataRequest([]))

    with ThreadPoolExecutor() as pool:
        pool.submit(uvloop.run, write_after_reset()).result()
