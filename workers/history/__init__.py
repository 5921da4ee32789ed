"""Seals recent readings into chunks, and keeps each source's hours, days and months."""

from itertools import islice

from sqlalchemy import Connection

from core.changes import announce
from core.connections import Connections
from core.database import rows
from core.log.base import Message
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.topics import RETRACTING, WEATHER, WEATHER_BACKFILL, WeatherEvent, by_location
from stores import tags
from stores.history.spans import Span
from workers.history.retracting import retract_some
from workers.history.sealing import seal
from workers.kinds import Part, SqlConsumer, StatefulConsumer

NAME = "history"
# `status` calls a reading late after 30 seconds, and a large checkpoint takes several itself.
CHECKPOINT_SECONDS = 20
# Until a checkpoint it only notes which readings have come, so there is no hurry.
PACE_SECONDS = 0.6
# One write of a checkpoint seals about this much, so that a request never waits long for SQLite.
SOURCES_AT_ONCE = 20
READINGS_AT_ONCE = 5000


class Unsealed:
    """Which recent readings have come by since the last checkpoint. The readings themselves are in SQL."""

    def __init__(self) -> None:
        self._versions: dict[tuple[str, str], tuple[int, int]] = {}
        """The first of each source, and the one after its last."""
        self._retractions: list[Retraction] = []

    def __len__(self) -> int:
        return len(self._versions)

    @property
    def is_urgent(self) -> bool:
        return bool(self._retractions)

    def add(self, connection: Connection, events: list[WeatherEvent]) -> None:
        for event in events:
            if isinstance(event, Reading | ReadingBatch):
                first = event.version
                stop = first + (1 if isinstance(event, Reading) else event.count)
                key = event.location, event.source
                known = self._versions.get(key, (first, stop))
                self._versions[key] = min(known[0], first), max(known[1], stop)
            elif isinstance(event, Retraction):
                self._retractions.append(event)

    @property
    def is_large(self) -> bool:
        sizes = (stop - first for first, stop in self._versions.values())
        return len(self._versions) > SOURCES_AT_ONCE or sum(sizes) > READINGS_AT_ONCE

    def save_part(self, connection: Connection) -> list[Message]:
        part, room = [], READINGS_AT_ONCE
        for key, (first, stop) in list(islice(self._versions.items(), SOURCES_AT_ONCE)):
            end = min(stop, first + room)
            part.append(Span(*key, first, end))
            room -= end - first
            if end < stop:
                self._versions[key] = end, stop
                break
            del self._versions[key]
        rows.lock(connection, NAME, [span.location for span in part])
        return announce(seal(connection, part))

    def save(self, connection: Connection) -> list[Message]:
        changed = seal(connection, [Span(*key, *versions) for key, versions in self._versions.items()])
        return [*announce(changed), *by_location(RETRACTING, self._retractions)]


def parts(connections: Connections) -> list[Part]:
    return [
        StatefulConsumer.of(NAME, WEATHER, Unsealed, CHECKPOINT_SECONDS, PACE_SECONDS),
        StatefulConsumer.of(NAME, WEATHER_BACKFILL, Unsealed, 0),
        SqlConsumer(NAME, RETRACTING, retract),
    ]


def retract(connection: Connection, events: list[WeatherEvent]) -> list[Message]:
    """Does a little of each retraction and hands the rest back to the log, since one may span years."""
    left = [rest for one in events if isinstance(one, Retraction) and (rest := retract_some(connection, one))]
    announced = (one for event in events for one in tags.all_history(event.location))
    return [*announce(announced), *by_location(RETRACTING, left)]
