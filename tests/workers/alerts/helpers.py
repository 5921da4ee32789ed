"""Helpers that send readings through the pipeline and alerts workers, and read the resulting alerts."""

from core.clock import MINUTE
from core.log import outbox
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS, WEATHER, by_location
from stores.alerts import events
from stores.stations import registry
from tests.support.fixtures import eventually
from workers import alerts, pipeline
from workers.runtime.task_types import SqlConsumer

# This time is years ago, so every test also covers a worker that processes readings late.
START = 1_125_300_000_000


def reading(minute, source="reef", received=None, at="bay", **values):
    time = START + minute * MINUTE
    return new_reading(source, at, time, Measurements(**values), received or time)


def consumers(connections):
    """Returns the workers' consumers without the silence job, which tests run themselves at chosen times."""
    parts = [*pipeline.tasks(connections), *alerts.tasks(connections)]
    return [part for part in parts if isinstance(part, SqlConsumer)]


async def send(connections, *readings, topic=READINGS):
    await connections.log.append(by_location(topic, readings))


async def feed(connections, *readings):
    """Sends the readings, and waits until the running workers have processed them."""
    await send(connections, *readings)

    async def is_processed():
        return not (
            await connections.log.lag(pipeline.NAME, READINGS)
            or await connections.database.read(outbox.has_unsent, WEATHER.name, 2**62)
            or await connections.log.lag(alerts.NAME, WEATHER)
        )

    await eventually(is_processed)


async def register(connections, location="bay", code="reef", expect_every=None):
    await connections.database.write(
        registry.add_station, code, None, location, registry.new_key(), expect_every
    )


async def status(connections):
    return (await connections.database.read(registry.stations_by_code, ["reef"]))["reef"].status


async def recorded(connections):
    return (await connections.database.read(events.page, 0, 10_000)).events


async def alert_history(connections):
    return [
        f"{event.alert.end_reason or event.change} {event.alert.kind} {event.alert.source}"
        for event in await recorded(connections)
    ]
