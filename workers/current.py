"""The `current` worker: maintains the newest reading of each source and of each location.

A source is a station or a provider, and an origin is a (location, source) pair. A retraction is an event that
deletes a source's readings in a time range. Readings from Open-Meteo's archive are only ever history, so they
are ignored here even if a location has no others.
"""

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.events import changes
from core.log.base import Message
from core.weather.batches import columns_of, unretracted
from core.weather.current import relevant_readings
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.providers import OPEN_METEO_ARCHIVE
from core.weather.topics import WEATHER, WEATHER_BACKFILL, WeatherEvent
from stores import current
from stores.history.spans import Origin
from stores.readings import retractions, series, streams
from stores.stations import sensor_names
from workers.runtime.task_types import SqlConsumer, WorkerTask

NAME = "current"


def tasks(connections: Connections) -> list[WorkerTask]:
    return [SqlConsumer(NAME, topic, apply) for topic in (WEATHER, WEATHER_BACKFILL)]


def apply(connection: Connection, events: list[WeatherEvent]) -> list[Message]:
    """Applies the events, and returns the messages that evict the changed data from caches."""
    events = [event for event in events if event.source != OPEN_METEO_ARCHIVE]
    retracted = retractions.by_origin(connection, {event.location for event in events})
    readings = []
    for event in retractions.without_retracted(events, retracted):
        if isinstance(event, Reading):
            readings.append(event)
        elif isinstance(event, ReadingBatch):
            # Of a batch's many readings, only the few that affect the current conditions are kept.
            remaining = unretracted(columns_of(event), retracted[Origin(event.location, event.source)])
            readings += relevant_readings(remaining.in_order()).readings(event.source, event.location)
    changed_tags = current.record(connection, readings)
    for location in {event.location for event in events if isinstance(event, Retraction)}:
        changed_tags |= rebuild(connection, location)
    return changes.change_messages(changed_tags)


def rebuild(connection: Connection, location: str) -> set[str]:
    """Recomputes a location's current conditions from its stored readings, and returns the cache tags to
    evict.

    Readings are stored before this worker receives them, so no reading that it has processed is lost.
    """
    readings = []
    for origin in streams.origins_at(connection, location):
        if origin.source == OPEN_METEO_ARCHIVE:
            continue
        newest = series.newest(connection, origin)
        readings += newest.readings(origin.source, location)
        # A station may use only a limited number of measurement names. Deleting a sensor's readings frees its
        # name.
        sensor_names.release_unused(connection, origin.source, newest.measured_names(), clock.now())
    return current.replace(connection, location, readings)
