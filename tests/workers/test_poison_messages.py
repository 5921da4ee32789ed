"""Tests poison-message handling: failing events become dead letters, and the other events are processed."""

from aiokafka import AIOKafkaProducer

from core import clock
from core.log.base import Message
from core.log.kafka.admin import client_options
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS, WEATHER
from stores.bookkeeping import dead_letters, jobs
from tests.support.fixtures import cluster_only, embedded_only, eventually, running, set_job_due
from tests.workers.test_runner import NUMBERS, add_up, sum_is
from workers import pipeline
from workers.runtime.poison_messages import PoisonMessageHandler
from workers.runtime.task_types import ExternalConsumer, SqlConsumer


async def dead_letter_bodies(connections):
    """Returns each dead letter's message body, by id."""
    query = dead_letters.dead_letters.select().order_by("id")
    return {row.id: row.value for row in await connections.database.read(lambda c: c.execute(query).all())}


async def test_a_bad_event_does_not_affect_good_ones_and_a_replay_counts_it_once(connections):
    def fixed_add_up(connection, numbers):
        set_job_due(connection, "sum", jobs.due_at(connection, "sum") + sum(numbers))
        return []

    def replay(apply, id):
        return PoisonMessageHandler(
            connections.database, connections.log, SqlConsumer("adder", NUMBERS, apply)
        ).replay(id)

    await connections.log.append([Message("numbers", "key", b'[1,13,2,"x",13,4]')], 30)
    async with running(connections, SqlConsumer("adder", NUMBERS, add_up)):
        await eventually(lambda: sum_is(connections, 7))
    assert await dead_letter_bodies(connections) == {1: b"[13,13]", 2: b'["x"]'}

    assert not await replay(add_up, 1)
    assert await dead_letter_bodies(connections) == {1: b"[13,13]", 2: b'["x"]'}

    assert [await replay(fixed_add_up, id) for id in (1, 1, 2)] == [True, True, False]
    assert await sum_is(connections, 33)
    assert await dead_letter_bodies(connections) == {2: b'["x"]'}
    assert await connections.log.lag("another", NUMBERS) == 1


@embedded_only
async def test_the_good_events_also_reach_an_external_consumer(connections):
    delivered = set()

    async def deliver(numbers):
        if 13 in numbers:
            raise ValueError("unlucky")
        delivered.update(numbers)
        return []

    await connections.log.append(NUMBERS.messages("key", [1, 13, 2]))
    async with running(connections, ExternalConsumer("outside", NUMBERS, deliver)):
        assert await eventually(lambda: dead_letter_bodies(connections)) == {1: b"[13]"}
    assert delivered == {1, 2}


@cluster_only
async def test_poison_messages_in_kafka_become_dead_letters_and_later_ones_are_processed(
    connections, settings
):
    now = clock.now()
    [good] = READINGS.messages("bay", [new_reading("buoy", "bay", now, Measurements(temperature=4), now)])
    poison = [
        (b"bay", b"\xff not json"),
        (b"bay", b'{"a": 1}'),
        (b"bay", b'[{"type":"reading"}]'),
        (b"bay", None),
        (None, b"no key"),
        (b"\xff\x00\xfe", b"odd key"),
        (b"k" * 900_000, b"huge key"),
        (b"bay", b"x" * 1_040_000),
        (b"bay", b"[" * 500_000),
        (b"bay", b"[" + b"0," * 400_000 + b"0]"),
        (b"bay", good.value.replace(b'"bay"', b'"b\\u0000y"')),
    ]
    await connections.log.prepare([READINGS])
    async with AIOKafkaProducer(**client_options(settings), compression_type="gzip") as producer:
        for key, value in [*poison, (None, good.value)]:
            await producer.send_and_wait(f"{settings.namespace}.readings", value, key, partition=0)

    async with running(connections, pipeline):
        assert await eventually(lambda: connections.log.lag("current", WEATHER)) == 1

    assert list((await dead_letter_bodies(connections)).values()) == [value or b"" for _, value in poison]
    assert await connections.log.lag("pipeline", READINGS) == 0
