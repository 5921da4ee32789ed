"""Looks up current conditions, and is the event source of the `conditions` subscription.

A location without a fresh reading of its own uses one from a nearby location, or else an estimate from its
forecast. One task per process tails the `changes` topic, whose cache tags name the locations that have new
readings, and notifies the affected subscribers.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace
from sqlalchemy import Connection

from core import clock, work
from core.connections import Connections
from core.events.changes import CHANGES, tag
from core.runtime.tasks import retry_until_available
from core.weather.current import Observation
from core.weather.validation import NOTHING_MEASURED
from stores import cache_tags, current, locations
from stores.locations import Location, geometry
from subgraphs.location.forecasts import shown_forecasts
from subgraphs.shared.live import OnDemandTasks, SetsByKey

NAME = "the conditions feed"
# All subscribed locations are re-read this often. That catches changes while the topic is unavailable, and
# changes that it never announces, such as a switch to a nearby reading when a location's own becomes stale.
SWEEP_SECONDS = 5.0
# The number of subscribed locations in one database read.
BATCH_SIZE = 200
# The charge to the request's CPU budget for each nearby reading, in units of about one microsecond.
NEARBY_READING_WORK = 6
_TAG_PREFIXES = (tag("current", ""), tag("forecast", ""))


def current_at(
    connection: Connection,
    targets: Collection[Location],
    now: clock.Millis,
    depends_on: Callable[..., None] = lambda *_: None,
) -> dict[Location, Observation | None]:
    """Returns each location's current reading (an `Observation`), and passes the cache tags of nearby data to
    `depends_on`.
    """
    own_readings = current.own_observations(connection, [location.id for location in targets])
    # Searching nearby is more expensive, so it is skipped for locations with a fresh measurement of their
    # own.
    stale = [
        location
        for location in targets
        if location.id not in own_readings or not own_readings[location.id].is_fresh_measurement(now)
    ]
    readings = {location: own_readings.get(location.id) for location in targets}
    for location, nearby in current.nearby_observations(connection, stale).items():
        work.spend(NEARBY_READING_WORK * len(nearby))
        readings[location] = current.conditions_among(location, nearby).observation_at(now)
        # A location in one of these map grid cells may get its first reading, which could change the result.
        depends_on(*map(cache_tags.first_reading_in_cell, current.nearby_area(location).bounds().cells()))
        # `nearby` is ordered nearest first.
        for id, reading in nearby.items():
            depends_on(tag("current", id))
            # Locations beyond the nearest fresh measurement cannot affect the result until it becomes stale.
            if reading.is_fresh_measurement(now):
                break
    return readings


class _Subscriber:
    """Stores only the latest reading, so a slow client skips the ones in between."""

    def __init__(self) -> None:
        self.latest: Observation | None = None
        self.wake_up = asyncio.Event()

    def is_ahead_of(self, reading: Observation | None) -> bool:
        """Returns whether the subscriber already has a newer reading than this one."""
        return self.latest is not None and (reading is None or reading.time < self.latest.time)

    def offer(self, reading: Observation | None, nearby: Iterable[Observation]) -> None:
        """Accepts a changed reading.

        An older reading is accepted only if the subscriber's last reading was deleted. That is the case if
        `nearby`, the newest readings at and around the location, has none as recent from the same source
        (station or provider).
        """
        last = self.latest
        if last and self.is_ahead_of(reading):
            if any(other.source == last.source and other.time >= last.time for other in nearby):
                return
            # The gateway replays the last event to new subscribers. If no reading is left, one without values
            # must therefore replace the deleted one.
            reading = reading or replace(last, values=NOTHING_MEASURED, period_start=None)
        if reading and (last is None or (reading.time, reading.values) != (last.time, last.values)):
            self.latest = reading
            self.wake_up.set()


class ConditionsFeed:
    def __init__(self, connections: Connections, forecast_stale_after: clock.Millis) -> None:
        self._connections = connections
        self._forecast_stale_after = forecast_stale_after
        self._by_location: SetsByKey[Location, _Subscriber] = SetsByKey()
        self._by_cell: SetsByKey[int, Location] = SetsByKey()
        """For each grid cell, the subscribed locations that are in it or may use a reading from it."""
        self._changed_ids: set[str] = set()
        # The subscribed locations that must be re-read.
        self._due: set[Location] = set()
        self._has_work = asyncio.Event()
        # Each of these methods is called in a loop for as long as there is a subscriber.
        self._tasks = OnDemandTasks(
            {NAME: self._dispatch, f"{NAME}'s wake-up": self._listen, f"{NAME}'s sweep": self._sweep}
        )

    async def subscribe(self, location: Location) -> AsyncGenerator[Observation, None]:
        subscriber, cells = _Subscriber(), set(current.nearby_area(location).bounds().cells())
        async with self._tasks:
            self._by_cell.add_member(cells, location)
            self._by_location.add_member([location], subscriber)
            self._schedule([location])
            try:
                while True:
                    await subscriber.wake_up.wait()
                    subscriber.wake_up.clear()
                    if subscriber.latest:
                        yield subscriber.latest
            finally:
                self._by_location.remove_member([location], subscriber)
                if location not in self._by_location:
                    self._by_cell.remove_member(cells, location)

    def _schedule(self, targets: Collection[Location]) -> None:
        self._due.update(targets)
        self._has_work.set()

    async def _sweep(self) -> None:
        await asyncio.sleep(SWEEP_SECONDS)
        self._schedule(self._by_location)

    async def _listen(self) -> None:
        async with aclosing(self._connections.log.tail(CHANGES)) as batches:
            async for records in batches:
                changed_tags = (
                    cache_tag for record in records for cache_tag in CHANGES.decoder.decode(record.value)
                )
                self._changed_ids.update(
                    cache_tag.partition(":")[2]
                    for cache_tag in changed_tags
                    if cache_tag.startswith(_TAG_PREFIXES)
                )
                # An empty batch means that tailing has just started and may have missed changes, so all
                # subscribed locations are re-read.
                self._schedule(() if records else self._by_location)

    def _conditions_at(
        self, connection: Connection, targets: Collection[Location], now: clock.Millis
    ) -> dict[Location, Observation | None]:
        readings = current_at(connection, targets, now)
        unmeasured = [
            location
            for location, reading in readings.items()
            if not (reading and reading.is_fresh_measurement(now))
        ]
        for location, forecast in shown_forecasts(
            connection, unmeasured, self._forecast_stale_after, now
        ).items():
            readings[location] = forecast.best_current(readings[location], now)
        return readings

    async def _dispatch(self) -> None:
        await self._has_work.wait()
        self._has_work.clear()
        read = self._connections.database.read
        changed_ids, self._changed_ids = self._changed_ids, set()
        if changed_ids:
            for changed in (
                await retry_until_available(NAME, partial(read, locations.by_ids, changed_ids))
            ).values():
                self._due.update(self._by_cell.get(geometry.cell(*changed.point), ()))
        due, self._due = list(self._due), set()
        for start in range(0, len(due), BATCH_SIZE):
            read_batch = partial(read, self._conditions_at, due[start : start + BATCH_SIZE], clock.now())
            readings = await retry_until_available(NAME, read_batch)
            subscribers = {location: list(self._by_location.get(location, ())) for location in readings}
            with_older_reading = [
                location
                for location, group in subscribers.items()
                if any(subscriber.is_ahead_of(readings[location]) for subscriber in group)
            ]
            nearby = (
                await retry_until_available(
                    NAME, partial(read, current.nearby_observations, with_older_reading)
                )
                if with_older_reading
                else {}
            )
            for location, group in subscribers.items():
                for subscriber in group:
                    subscriber.offer(readings[location], nearby.get(location, {}).values())
            # A SQLite read never yields to the event loop, so this yields between batches.
            await asyncio.sleep(0)
