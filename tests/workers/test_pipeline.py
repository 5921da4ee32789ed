"""Tests the `pipeline` worker, which validates, deduplicates and versions incoming events."""

from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS, WEATHER
from stores.bookkeeping.dead_letters import dead_letters
from workers.pipeline import process_batch


def reading(location, time, temperature=5.0):
    return new_reading("reef", location, time, Measurements(temperature=temperature), received_at=10)


async def test_new_events_get_increasing_versions_and_duplicate_or_invalid_ones_are_dropped(connections):
    async def published(*arrivals):
        messages = await connections.database.write(
            lambda c: process_batch(READINGS, WEATHER, c, list(arrivals))
        )
        return [(e.location, e.time, e.version) for m in messages for e in WEATHER.decoder.decode(m.value)]

    first = await published(
        reading("a", 1), reading("b", 1), reading("a", 1), reading("a", 2, 99), reading("a", 3)
    )
    second = await published(reading("a", 3), reading("a", 0))

    assert first == [("a", 1, 1), ("a", 3, 2), ("b", 1, 1)]
    assert second == [("a", 0, 3)]
    [dead_letter] = await connections.database.read(lambda c: c.execute(dead_letters.select()).all())
    assert dead_letter.reason == "temperature 99 is outside -95 to 65 °C"
