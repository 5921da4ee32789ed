import pytest

from core.clock import MINUTE
from core.weather.batches import batched
from core.weather.events import ReadingBatch
from stores import alerts, locations
from tests.support.fixtures import embedded_only, running
from tests.workers.alerts.helpers import START, consumers, feed, reading, recorded, send
from tests.workers.alerts.test_retractions import retraction


@pytest.fixture(autouse=True)
async def bay_and_town(connections):
    sites = [locations.site("bay", "Bay", 10, 10, "UTC"), locations.site("town", "Town", 10.05, 10, "UTC")]
    await connections.database.write(locations.add, sites)


def gusts(*speeds, start=0, every=1, **arguments):
    return [reading(start + n * every, wind_gust=speed, **arguments) for n, speed in enumerate(speeds)]


async def peaks(connections):
    """Returns the speed in each location's headline."""
    active = await connections.database.read(alerts.active_by_location, ["bay", "town"])
    return {location: float(alert.headline.split()[2]) for location, [alert] in active.items()}


async def test_the_alert_and_its_copy_follow_the_peak_without_events(working):
    await feed(working, *gusts(30.8, 33))
    assert await peaks(working) == {"bay": 33, "town": 33}
    await feed(working, *gusts(45, 60, 40, start=2))
    assert await peaks(working) == {"bay": 60, "town": 60}
    await feed(working, retraction(3, 3, received=5))
    assert await peaks(working) == {"bay": 45, "town": 45}
    await feed(working, reading(2, received=START + 6 * MINUTE, wind_gust=35))
    assert await peaks(working) == {"bay": 40, "town": 40}
    await feed(working, *gusts(5, 5, start=10, every=30))
    assert [(event.change, event.alert.headline.split()[2]) for event in await recorded(working)] == [
        *[("RAISED", "30.8")] * 2,
        *[("ENDED", "40.0")] * 2,
    ]


@embedded_only
async def test_a_retraction_keeps_a_peak_from_before_the_replayed_hours(working):
    await feed(working, *gusts(31, 50, *[35] * 8, 70, 35, every=60))
    await feed(working, retraction(600, 600, received=661))
    assert await peaks(working) == {"bay": 50, "town": 50}


@embedded_only
@pytest.mark.parametrize("as_batch", [False, True])
async def test_a_rising_storm_is_written_once_for_each_checkpoint(connections, monkeypatch, as_batch):
    revised, revise = [], alerts.revise
    monkeypatch.setattr(alerts, "revise", lambda c, changed: revised.extend(changed) or revise(c, changed))
    readings = gusts(*range(31, 91), 40, received=START + 60 * MINUTE)
    events = batched(readings) if as_batch else readings
    assert isinstance(events[0], ReadingBatch) == as_batch
    await send(connections, *events)
    async with running(connections, *consumers(connections)):
        await feed(connections)
    assert (await peaks(connections), len(revised)) == ({"bay": 90, "town": 90}, 2)
