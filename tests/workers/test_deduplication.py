"""Tests which readings count as duplicates: those with the same content, or with the same idempotency key."""

import pytest
from msgspec.structs import replace

from core import clock
from core.clock import DAY, MINUTE
from core.weather.batches import batched, batches_of
from core.weather.columns import Columns
from core.weather.events import new_retraction
from core.weather.topics import READINGS, WEATHER
from stores.bookkeeping.dead_letters import dead_letters
from tests.support.fixtures import embedded_only
from tests.support.history import add_site, at, reading
from tests.workers.views import query_views, send, values
from workers.pipeline import process_batch
from workers.trimming import trim

NOON = at("2024-06-01T12:00Z")
NOW = clock.now()


@pytest.fixture(autouse=True)
async def _yard(connections):
    await add_site(connections)


def noon(temperature, arrival, key=""):
    return replace(reading(NOON, received_at=NOW + arrival, temperature=temperature), id=key)


async def temperatures_shown(connections):
    views = await query_views(connections)
    return {views["current"]["temperature"], *values(views["raw"]), *values(views["hours"])}


async def count_new(connections, *events):
    """Runs the events through the pipeline only, and returns how many of their readings were new."""
    messages = await connections.database.write(
        lambda sql: process_batch(READINGS, WEATHER, sql, list(events))
    )
    return sum(
        getattr(event, "count", 1) for message in messages for event in WEATHER.decoder.decode(message.value)
    )


async def test_a_new_key_restores_a_superseded_value_but_a_retry_or_keyless_duplicate_does_not(connections):
    for event in (noon(10, 1, "a"), noon(49.5, 2, "b"), noon(10, 3), noon(10, 4, "a")):
        await send(connections, event)
    assert await temperatures_shown(connections) == {49.5}

    for event in (noon(10, 5, "c"), noon(49.5, 6, "b"), noon(49.5, 7)):
        await send(connections, event)
    assert await temperatures_shown(connections) == {10}


@embedded_only
async def test_a_key_is_remembered_for_30_days_whatever_the_readings_time(connections):
    def untimed(arrival):
        return replace(reading(NOW + arrival, temperature=1), id="key")

    assert await count_new(connections, untimed(0), untimed(1)) == 1
    await trim(connections, NOW + 30 * DAY)
    assert await count_new(connections, untimed(2)) == 0
    await trim(connections, NOW + 31 * DAY)
    assert await count_new(connections, untimed(3)) == 1


@embedded_only
async def test_a_deleted_reading_can_be_sent_again_with_its_old_key(connections):
    await send(connections, noon(10, 1, "a"), new_retraction("mast", "yard", NOON, NOON + 1, NOW + 2))
    await send(connections, noon(10, 3, "a"))

    assert await temperatures_shown(connections) == {10}


async def test_a_batch_that_is_sent_again_with_its_key_brings_back_only_what_was_deleted(connections):
    def batch(arrival):
        readings = [reading(NOON + n * MINUTE, received_at=NOW + arrival, temperature=1) for n in range(20)]
        return batches_of(Columns.from_readings(readings), "mast", "yard", "key")

    middle = new_retraction("mast", "yard", NOON + 5 * MINUTE, NOON + 15 * MINUTE, NOW + 3)
    await send(connections, *batch(0), noon(7, 1))
    await send(connections, middle, *batch(2))
    assert values((await query_views(connections))["raw"]) == [7] + [1] * 9

    await send(connections, *batch(4))
    assert values((await query_views(connections))["raw"]) == [7] + [1] * 19
    assert await count_new(connections, *batch(5)) == 0


async def test_only_a_batchs_new_readings_are_published_whether_the_others_are_sealed_or_not(connections):
    def run(first, stop, arrival, temperature=1):
        return [
            reading(NOON + n * MINUTE, received_at=NOW + arrival, temperature=temperature)
            for n in range(first, stop)
        ]

    await send(connections, *batched(run(0, 300, 0)), *batched(run(0, 20, 1, temperature=2)))
    assert await count_new(connections, *batched(run(300, 320, 2)), *run(320, 325, 2)) == 25

    assert await count_new(connections, *batched(run(-5, 330, 3))) == 10
    assert await count_new(connections, *batched(run(-5, 330, 4)), *run(100, 101, 4)) == 0
    assert await count_new(connections, *batched(run(400, 420, 5) * 2)) == 20
    assert values((await query_views(connections))["raw"]) == [1] * 5 + [2] * 20 + [1] * 330


@embedded_only
@pytest.mark.parametrize(
    ("sensors", "reason"),
    [
        ({"pm25": -1}, "pm25 -1 is outside"),
        ({"leak": 0.5}, "neither 0 nor 1"),
        ({"pm52": 1}, "did you mean pm25"),
    ],
)
async def test_a_batch_with_an_impossible_value_becomes_one_dead_letter(connections, sensors, reason):
    readings = [reading(NOON + n, sensors={"leak": n % 2} | (sensors if n == 2 else {})) for n in range(5)]

    assert await count_new(connections, *batches_of(Columns.from_readings(readings), "mast", "yard")) == 0

    [dead_letter] = await connections.database.read(lambda sql: sql.execute(dead_letters.select()).all())
    assert reason in dead_letter.reason
