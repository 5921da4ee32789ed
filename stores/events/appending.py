"""Tells new events from repeats, and gives them their versions."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection

from core import clock
from core.database import rows
from core.weather.events import Reading, Retraction, after_retractions
from core.weather.topics import WeatherEvent
from stores import retractions
from stores.events import fingerprints
from stores.events.tables import events, kind_of, streams


def append(connection: Connection, arrivals: Sequence[WeatherEvent], backfill: bool) -> list[WeatherEvent]:
    """Stores the events that are new, and returns them with their versions."""
    arrivals = _heeding_retractions(connection, arrivals)
    seen = {row.id for row in rows.get(connection, events, {(event.id,) for event in arrivals}, by=("id",))}
    seen |= fingerprints.known(connection, [event for event in arrivals if event.id not in seen])
    locations = {(event.location,) for event in arrivals if event.id not in seen}
    versions = {row.location: row.version for row in rows.get(connection, streams, locations)}
    added = []
    for event in arrivals:
        if event.id not in seen:
            seen.add(event.id)
            version = versions[event.location] = versions.get(event.location, 0) + 1
            added.append(msgspec.structs.replace(event, version=version))
    now = clock.now()
    rows.put_new(connection, events, [(*_row(event), now, backfill) for event in added])
    rows.put(connection, streams, versions.items())
    return added


def _heeding_retractions(connection: Connection, arrivals: Sequence[WeatherEvent]) -> list[WeatherEvent]:
    retractions.add(connection, (event for event in arrivals if isinstance(event, Retraction)))
    known = retractions.at(connection, {event.location for event in arrivals})
    heeded = (after_retractions(e, known[e.location]) if isinstance(e, Reading) else e for e in arrivals)
    return [event for event in heeded if event]


def _row(event: WeatherEvent) -> rows.Values:
    subject = (kind_of(event).value, event.source, event.time)
    return event.location, event.version, event.id, *subject, event.received_at, msgspec.json.encode(event)
