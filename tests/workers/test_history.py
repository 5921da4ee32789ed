"""Tests the `history` worker, which stores readings in chunks and maintains hourly and daily summaries."""

import random

import pytest
from sqlalchemy import event, select

from core.clock import DAY, HOUR, MINUTE
from core.events.changes import CHANGES
from core.weather.events import Condition
from core.weather.topics import BACKFILL, READINGS, by_location
from stores.history import summaries
from stores.history.spans import Span
from stores.readings import chunks, fingerprints, recent, series, streams
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.history import add_site, at, reading, record, store
from workers import history, pipeline

NOON = at("2024-06-01T12:00Z")
ALWAYS = [Span("yard", "mast", 0, 2**31 - 1)]
SUMMARIES = (summaries.hours, summaries.days, summaries.months, summaries.origins)
FOREVER = 2**60


@pytest.fixture(autouse=True)
async def _yard(connections):
    await add_site(connections)


async def days(connections):
    [stored_days] = await connections.database.read(summaries.days_within, ALWAYS)
    return [day.summary for day in stored_days]


def pop_all_rows(connection):
    """Returns and deletes all history. Chunk boundaries depend on arrival order, so it returns their readings
    instead.
    """
    assert not connection.execute(select(recent.table)).all()
    contents = [connection.execute(select(table).order_by(*table.primary_key)).all() for table in SUMMARIES]
    spans = [Span(*origin, -FOREVER, FOREVER) for origin in contents[-1]]
    contents.append(
        [
            (columns.times.tolist(), list(columns.rows()))
            for columns in series.read_unmerged(connection, spans)
        ]
    )
    for table in (*SUMMARIES, chunks.table, streams.stream_heads, fingerprints.table):
        connection.execute(table.delete())
    return contents


def irregular_readings(rng):
    """Returns readings from two sources in each of two time zones, across midnight, with corrections and a
    faulty counter.
    """
    readings = []
    for location, midnight in (("sampa", at("2018-11-04T03:00Z")), ("delhi", at("2018-11-03T18:30Z"))):
        for source in ("mast", "roof"):
            total = 5.0
            for time in sorted(
                rng.choices(range(midnight - 3 * HOUR, midnight + 3 * HOUR, 7 * MINUTE), k=40)
            ):
                total = 0.0 if rng.random() < 0.1 else round(total + rng.choice([0, 0.2, 1.4]), 1)
                values = {
                    "temperature": rng.uniform(-5, 30),
                    "wind_speed": rng.uniform(0, 30),
                    "wind_direction": rng.uniform(0, 360),
                    "condition": rng.choice(list(Condition)),
                    "precipitation_total": rng.choice([total, total, total, 0.0, 900.0]),
                }
                fields = dict(rng.sample(list(values.items()), rng.randint(2, 5)))
                if source == "roof":
                    rare = [{"precipitation": 0.4}, {"sensors": {"lightningStrikesTotal": len(readings)}}]
                    fields = rng.choice([fields, *rare, *[{"sensors": {"pm25": 3}}] * 3])
                # Some readings are seconds apart, so that a rain rate is computed from several of them.
                time += rng.choice([0, 0, 20_000, 45_000])
                readings.append(reading(time, source, location, midnight + DAY + len(readings), **fields))
    return readings


async def test_any_order_duplication_and_batching_gives_the_same_rows(connections, monkeypatch):
    monkeypatch.setattr(chunks, "READINGS_PER_CHUNK", 4)
    monkeypatch.setattr(chunks, "MAX_CLUSTER_GAP", 20 * MINUTE)
    await add_site(connections, "sampa", "America/Sao_Paulo")
    await add_site(connections, "delhi", "Asia/Kolkata")
    for seed in range(3):
        rng = random.Random(seed)
        readings = irregular_readings(rng)
        await record(connections, readings)
        expected = await connections.database.write(pop_all_rows)
        assert [len(expected[1]), len(expected[2])] == [8, 4]

        if seed:
            readings += rng.sample(readings, 40)
            rng.shuffle(readings)
        while readings:
            size = rng.choice([1, 2, 5, 20])
            await record(connections, readings[:size])
            del readings[:size]
        assert await connections.database.write(pop_all_rows) == expected, f"seed {seed}"


async def test_pages_are_small_and_hold_every_reading_whether_it_is_sealed_or_not(connections, monkeypatch):
    monkeypatch.setattr(chunks, "READINGS_PER_CHUNK", 5)
    readings = [reading(NOON + n, temperature=n) for n in range(60)]
    await record(connections, readings[:30])
    await connections.database.write(streams.append, readings[30:])

    pages, start = [], 0
    while start is not None:
        page, start = await connections.database.read(series.page, Span("yard", "mast", start, FOREVER), 10)
        pages.append(page.get("temperature").tolist())

    assert [value for page in pages for value in page] == list(range(60))
    assert max(map(len, pages)) <= 20


async def test_live_and_old_readings_are_both_recorded(connections):
    old, live = reading(NOON - DAY, temperature=1), reading(NOON, temperature=2)
    await connections.log.append(by_location(BACKFILL, [old]) + by_location(READINGS, [live]))

    async def both_are_there():
        return [day.high for day in await days(connections)] == [1, 2]

    async with running(connections, pipeline, history):
        await eventually(both_are_there)


@embedded_only
async def test_a_change_publishes_cache_tags_and_a_duplicate_does_not(connections):
    batch = [reading(NOON, humidity=3)]
    [announcement] = await connections.database.write(store, batch)

    assert CHANGES.decoder.decode(announcement.value) == ["history:yard", "past:yard"]
    assert await connections.database.write(store, batch) == []


@embedded_only
async def test_a_correction_replaces_a_high_and_keeps_the_other_fields(connections):
    first = [reading(NOON, temperature=45, humidity=80), reading(NOON + HOUR, temperature=20)]
    await record(connections, first, [reading(NOON, received_at=NOON + DAY, temperature=15)])

    [day] = await days(connections)
    assert (day.readings, day.high, day.low, day.measurements().humidity) == (2, 20, 15, 80)


@embedded_only
async def test_a_stuck_clock_does_not_grow_its_row(connections):
    await record(connections, *([reading(NOON, received_at=NOON + n, temperature=n)] for n in range(20)))

    [stored] = await connections.database.read(series.read_unmerged, [Span("yard", "mast", 0, FOREVER)])
    assert list(stored.rows()) == [{"temperature": 19}]


@embedded_only
async def test_a_late_counter_value_moves_rain_to_the_day_on_which_it_fell(connections):
    await record(
        connections, [reading(NOON, precipitation_total=1), reading(NOON + DAY, precipitation_total=6)]
    )
    assert [day.precipitation for day in await days(connections)] == [None, 5]

    await record(connections, [reading(NOON + HOUR, precipitation_total=4)])
    assert [day.precipitation for day in await days(connections)] == [3, 2]


@embedded_only
async def test_rain_given_beside_a_counter_is_counted_once(connections):
    await record(connections, [reading(NOON + n, precipitation_total=n, precipitation=1) for n in (1, 2, 3)])

    assert [day.precipitation for day in await days(connections)] == [3]


async def test_a_trimmed_hour_is_replaced_only_by_one_that_covers_as_many_readings(connections):
    def trim(connection):
        connection.execute(chunks.table.delete())
        connection.execute(summaries.hours.update().values(trimmed=True))

    await record(connections, [reading(NOON + n * MINUTE, temperature=10) for n in range(3)])
    await connections.database.write(trim)

    for number, expected in enumerate([(3, 10), (3, 10), (3, 20), (4, 20)]):
        await record(connections, [reading(NOON + number * MINUTE, temperature=20)])
        assert [(day.readings, day.high) for day in await days(connections)] == [expected]


@embedded_only
async def test_a_batch_takes_as_many_statements_for_many_sources_as_for_one(connections):
    def statements(connection, batch):
        executed = []
        event.listen(connection, "before_cursor_execute", lambda *call: executed.append(call[2]))
        store(connection, batch)
        return len(executed)

    many = [reading(NOON + n * HOUR, f"s{s}", precipitation_total=n) for n in range(30) for s in range(20)]
    write = connections.database.write
    assert await write(statements, many) == await write(statements, [reading(NOON, precipitation_total=1)])


@embedded_only
async def test_a_reading_of_an_unknown_location_is_rejected_with_its_id(connections):
    with pytest.raises(LookupError, match="there is no location nowhere"):
        await record(connections, [reading(NOON, location="nowhere", temperature=1)])
