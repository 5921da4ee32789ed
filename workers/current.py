"""Keeps the newest reading of each source and location."""

from sqlalchemy import Connection

from core import changes, clock
from core.connections import Connections
from core.log.base import Message
from core.weather.batches import columns_of, unretracted
from core.weather.current import worth_keeping
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.topics import WEATHER, WEATHER_BACKFILL, WeatherEvent
from stores import current, retractions, sensor_names
from stores.history.spans import Origin
from stores.readings import appending, series
from workers.kinds import Part, SqlConsumer

NAME = "current"


def parts(connections: Connections) -> list[Part]:
    return [SqlConsumer(NAME, topic, apply) for topic in (WEATHER, WEATHER_BACKFILL)]


def apply(connection: Connection, events: list[WeatherEvent]) -> list[Message]:
    retracted = retractions.by_origin(connection, {event.location for event in events})
    readings = []
    for event in retractions.without_covered(events, retracted):
        if isinstance(event, Reading):
            readings.append(event)
        elif isinstance(event, ReadingBatch):
            left = unretracted(columns_of(event), retracted[Origin(event.location, event.source)])
            readings += worth_keeping(left.in_order()).readings(event.source, event.location)
    changed = current.record(connection, readings)
    for location in {event.location for event in events if isinstance(event, Retraction)}:
        changed |= rebuild(connection, location)
    return changes.announce(changed)


def rebuild(connection: Connection, location: str) -> set[str]:
    """The reading store is never behind this worker, so nothing that it has taken is lost."""
    readings = []
    for origin in appending.origins_at(connection, location):
        newest = series.newest(connection, origin)
        readings += newest.readings(origin.source, location)
        # Deleting the readings of a sensor makes room for another name.
        sensor_names.release_unused(connection, origin.source, newest.measured_names(), clock.now())
    return current.replace(connection, location, readings)
