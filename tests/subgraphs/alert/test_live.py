"""The `alerts` GraphQL subscription: filtering, resuming from a cursor, slow subscribers and outages."""

import asyncio

from core.errors import UnavailableError
from subgraphs.alert import live
from tests.subgraphs.alert.conftest import change
from tests.support.fixtures import cluster_only, embedded_only

BAY = 'locationIds: ["bay"]'


async def test_each_subscriber_receives_new_matching_events_without_polling(client, monkeypatch):
    monkeypatch.setattr(live, "POLL_SECONDS", 600)
    await client.record(change("before"))
    everything = await client.subscribe('locationIds: ["bay", "hill"]')
    severe = await client.subscribe(f"{BAY}, minSeverity: SEVERE")
    await client.record(change("a", severity="MODERATE"), change("flat", kind="LOW_BATTERY"))
    assert await everything.take(1) == ["a RAISED MODERATE"]
    await client.record(change("b", location="hill"), change("a", "UPDATED"), change("a", "ENDED", "MINOR"))
    assert await everything.take(3) == ["b RAISED SEVERE", "a UPDATED SEVERE", "a ENDED MINOR"]
    assert await severe.take(2) == ["a UPDATED SEVERE", "a ENDED MINOR"]


async def test_resuming_gives_what_was_missed_with_downgrades_and_then_live_events(client):
    first = await client.subscribe(f"{BAY}, minSeverity: SEVERE")
    await client.record(change("a"))
    cursor = (await first.next_response())["data"]["alerts"]["cursor"]
    await first.close()

    await client.record(change("a", "UPDATED", "MINOR"), change("b", severity="MINOR"))
    resumed = await client.subscribe(f'{BAY}, minSeverity: SEVERE, after: "{cursor}"')
    await client.record(change("a", "ENDED", "MINOR"))
    assert await resumed.take(2) == ["a UPDATED MINOR", "a ENDED MINOR"]
    await client.record(change("c"))
    assert await resumed.take(1) == ["c RAISED SEVERE"]


async def test_a_subscriber_that_falls_behind_skips_nothing_and_delays_no_other(client):
    slow, quick = await client.subscribe(BAY), await client.subscribe(BAY)
    names = [f"a{number}" for number in range(live.MAX_QUEUED * 3)]
    expected = [f"{name} RAISED SEVERE" for name in names]
    for start in range(0, len(names), 50):
        await client.record(*map(change, names[start : start + 50]))
        assert await quick.take(50) == expected[start : start + 50]
    assert await slow.take(10) == expected[:10]
    await client.record(change("last"))
    assert await slow.take(len(names) - 9) == [*expected[10:], "last RAISED SEVERE"]


@cluster_only
async def test_events_from_concurrent_writers_all_arrive_in_order(client):
    stream = await client.subscribe(BAY)
    await asyncio.gather(*(client.record(change(f"a{number}")) for number in range(40)))
    cursors = [(await stream.next_response())["data"]["alerts"]["cursor"] for _ in range(40)]
    assert cursors == sorted(set(cursors), key=int)


@embedded_only
async def test_polling_delivers_alerts_when_the_topic_has_no_message(client):
    stream = await client.subscribe(BAY)
    await asyncio.sleep(0.1)
    await client.record(change("a"), wake=False)
    assert await stream.take(1) == ["a RAISED SEVERE"]


@embedded_only
async def test_a_database_outage_loses_no_event_even_for_a_client_that_connects_during_it(
    client, connections, monkeypatch
):
    read, down = connections.database.read, False

    async def read_unless_down(*arguments):
        if down:
            raise UnavailableError("down")
        return await read(*arguments)

    monkeypatch.setattr(connections.database, "read", read_unless_down)
    early = await client.subscribe(BAY)
    down = True
    late = await client.subscribe(BAY)
    await client.record(change("a"))
    await asyncio.sleep(0.2)
    down = False
    assert await early.take(1) == await late.take(1) == ["a RAISED SEVERE"]


@embedded_only
async def test_one_reader_task_serves_all_subscribers_and_stops_when_the_last_leaves(client):
    def readers():
        return [task for task in asyncio.all_tasks() if task.get_name().startswith(live.NAME)]

    first = await client.subscribe(BAY)
    running = readers()
    second = await client.subscribe(BAY)
    await first.close()
    assert set(readers()) == set(running) != set()
    await second.close()
    assert readers() == []
