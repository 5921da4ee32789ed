"""Builds weather history for tests, by storing readings and aggregating them with the workers' own code."""

from datetime import datetime

from core.clock import to_millis
from core.weather.events import Measurements, new_reading
from stores import locations
from stores.readings import streams
from workers import history
from workers.runtime.task_types import apply_and_save


def at(text):
    """Converts an ISO 8601 timestamp to milliseconds since the epoch."""
    return to_millis(datetime.fromisoformat(text))


def reading(time, source="mast", location="yard", received_at=None, **values):
    received_at = time if received_at is None else received_at
    return new_reading(source, location, time, Measurements(**values), received_at)


async def add_site(connections, code="yard", zone="UTC"):
    await connections.database.write(locations.add, [locations.site(code, code.title(), 10, 10, zone)])


async def record(connections, *batches):
    """Stores each batch of readings in a transaction of its own."""
    for batch in batches:
        await connections.database.write(store, batch)


def store(connection, readings):
    """Stores the readings, updates their history, and returns the history worker's outgoing messages."""
    new_readings = [stored for stored in streams.append(connection, readings) if stored]
    return apply_and_save(history.UnsealedReadings, connection, new_readings)
