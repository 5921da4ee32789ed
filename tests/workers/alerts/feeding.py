"""Helpers that send readings through the pipeline and alerts workers, and read the resulting alerts."""

from core.clock import MINUTE
from core.log import outbox
from core.weather.events import Measurements, stamp_reading
from core.weather.topics import READINGS, WEATHER, by_location
from stores import stations
from stores.alerts import events
from tests.sizes import eventually
from workers import alerts, pipeline
from workers.kinds import SqlConsumer

# This time is years ago, so every test also covers a worker that processes readings late.
START = 1_125_300_000_000


def reading(minute, source="reef", received=None, at="bay", **values):
    time = START + minute * MINUTE
    return stamp_reading(source, at, time, Measurements(**values), received or time)


def consumers(connections):
    """Returns the workers' consumers without the silence job, which tests run themselves at chosen times."""
    parts = [*pipeline.parts(connections), *alerts.parts(connections)]
    return [part for part in parts if isinstance(part, SqlConsumer)]


async def send(connections, *readings, topic=READINGS):
    await connections.log.append(by_location(topic, readings))


async def feed(connections, *readings):
    """Sends the readings, and waits until the running workers have processed them."""
    await send(connections, *readings)

    async def is_processed():
        return not (
            await connections.log.lag(pipeline.NAME, READINGS)
            or await connections.database.read(outbox.holds, WEATHER.name, 2**62)
            or await connections.log.lag(alerts.NAME, WEATHER)
        )

    await eventually(is_processed)


async def register(connections, location="bay", code="reef", expect_every=None):
    await connections.database.write(stations.add, code, None, location, stations.new_key(), expect_every)


async def status(connections):
    return (await connections.database.read(stations.by_codes, ["reef"]))["reef"].status


async def recorded(connections):
    return (await connections.database.read(events.page, 0, 10_000)).events


async def story(connections):
    return [
        f"{event.alert.end_reason or event.change} {event.alert.kind} {event.alert.source}"
        for event in await recorded(connections)
    ]
