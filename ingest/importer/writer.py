"""Appends the events of an imported file to the event log, a few thousand at a time and in time order.

Recent readings and forecasts go to the live `readings` topic, where they can raise alerts. Older ones go to
the `backfill` topic. Bulletins (official warning messages) are sent at the end. A reading's `source` is the
station or provider that it came from.
"""

from collections import defaultdict
from itertools import groupby

from core.clock import Millis
from core.log.base import EventLog, Topic
from core.weather.batches import MIN_BATCH_READINGS, batched, batches_of
from core.weather.columns import Columns, concatenate
from core.weather.events import Reading
from core.weather.forecasts import Forecast
from core.weather.topics import BACKFILL, MAX_LIVE_AGE, READINGS, WeatherEvent, by_location
from core.weather.warnings.bulletins import Bulletin, append_warning_events

Importable = Reading | Forecast

MAX_EVENTS_PER_APPEND = 2000
# How many events are buffered before they are sent. Recent ones are held until the end of the file if
# possible, because a file may list the newest first and alerts must be evaluated in time order.
MAX_BUFFERED_OLD, MAX_BUFFERED_RECENT = 5000, 100_000
# A buffer is also sent once its columns hold this many values (readings times measurements).
MAX_BUFFERED_VALUES = 2_000_000
# This timeout is long because, unlike a station, an import can wait for a busy log.
APPEND_TIMEOUT_SECONDS = 60.0


class EventWriter:
    def __init__(self, log: EventLog, received_at: Millis) -> None:
        self._log = log
        self._live_from = received_at - MAX_LIVE_AGE
        self._old_buffer = _Buffer(log, BACKFILL, MAX_BUFFERED_OLD)
        self._recent_buffer = _Buffer(log, READINGS, MAX_BUFFERED_RECENT)
        self._bulletins: list[Bulletin] = []

    async def add(self, event: Importable | Bulletin) -> None:
        if isinstance(event, Bulletin):
            self._bulletins.append(event)
        else:
            await (self._recent_buffer if event.time >= self._live_from else self._old_buffer).add(event)

    async def add_columns(self, source: str, location: str, readings: Columns) -> None:
        """Adds many readings at once, given as NumPy arrays with one column for each measurement."""
        is_recent = readings.times >= self._live_from
        await self._old_buffer.add_columns(source, location, readings.take(~is_recent))
        await self._recent_buffer.add_columns(source, location, readings.take(is_recent))

    async def finish(self) -> None:
        """Sends everything that is still buffered, and returns once the log has stored it."""
        await append_warning_events(self._log, self._bulletins, APPEND_TIMEOUT_SECONDS)
        await self._old_buffer.send()
        await self._recent_buffer.send()


class _Buffer:
    """Buffers the events for one topic."""

    def __init__(self, log: EventLog, topic: Topic[WeatherEvent], limit: int) -> None:
        self._log, self._topic, self._limit = log, topic, limit
        self._events: list[Importable] = []
        self._columns: defaultdict[tuple[str, str], list[Columns]] = defaultdict(list)
        self._event_count = self._value_count = 0

    async def add(self, event: Importable) -> None:
        self._events.append(event)
        await self._send_if_full(1, 0)

    async def add_columns(self, source: str, location: str, readings: Columns) -> None:
        if len(readings):
            self._columns[source, location].append(readings)
            await self._send_if_full(len(readings), readings.values.size)

    async def _send_if_full(self, count: int, values: int) -> None:
        self._event_count += count
        self._value_count += values
        if self._event_count >= self._limit or self._value_count >= MAX_BUFFERED_VALUES:
            await self.send()

    async def send(self) -> None:
        events: list[WeatherEvent] = [event for event in self._events if not isinstance(event, Reading)]
        readings = [event for event in self._events if isinstance(event, Reading)]
        readings.sort(key=lambda reading: (reading.source, reading.location, reading.time))
        # Many readings of one source and location are packed into batch events, which are cheaper to process.
        for _, source_readings in groupby(readings, lambda reading: (reading.source, reading.location)):
            events += batched(list(source_readings))
        for source_and_location, parts in self._columns.items():
            # Readings with the same time are merged here, so that the last value wins. This cannot be left to
            # the database, which ignores a reading that it has already seen. Given the values 10, 12 and 10
            # for one time, the database would ignore the second 10 and store 12.
            merged = concatenate(parts).in_order().merged()
            events += (
                merged.readings(*source_and_location)
                if len(merged) < MIN_BATCH_READINGS
                else batches_of(merged, *source_and_location)
            )
        events.sort(key=lambda event: event.time)
        for start in range(0, len(events), MAX_EVENTS_PER_APPEND):
            await self._log.append(
                by_location(self._topic, events[start : start + MAX_EVENTS_PER_APPEND]),
                APPEND_TIMEOUT_SECONDS,
            )
        self._events.clear()
        self._columns.clear()
        self._event_count = self._value_count = 0
