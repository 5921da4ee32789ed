"""Follows the `changes` topic, once for the whole process, and tells subscribers of newer readings."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace
from sqlalchemy import Connection

from core import clock, work
from core.changes import CHANGES, tag
from core.connections import Connections
from core.tasks import until_available
from core.weather.current import Observation
from core.weather.validation import NOTHING_MEASURED
from stores import current, locations, tags
from stores.locations import Location, geometry
from subgraphs.shared.background import Groups, WhileNeeded

NAME = "the conditions feed"
# How late a reading can be while the topic is lost, or when only the clock makes it the current one.
SWEEP_SECONDS = 5.0
PLACES_AT_ONCE = 200
NEIGHBOUR_WORK = 6
_CURRENT = tag("current", "")


def current_at(
    connection: Connection,
    places: Collection[Location],
    now: clock.Millis,
    note: Callable[..., None] = lambda *_: None,
) -> dict[Location, Observation | None]:
    """`note` is given the tags that bear on what is borrowed."""
    own = current.own(connection, [place.id for place in places])
    # Looking around is the dearer read, and a fresh reading of the location's own spares it.
    lacking = [place for place in places if place.id not in own or not own[place.id].is_fresh(now)]
    found = {place: own.get(place.id) for place in places}
    for place, near in current.neighbours(connection, lacking).items():
        work.spend(NEIGHBOUR_WORK * len(near))
        found[place] = current.conditions_among(place, near).at(now)
        note(*map(tags.lenders, current.reach(place).bounds().cells()))
        for id, seen in near.items():
            note(tag("current", id))
            # Those beyond the nearest fresh one cannot matter until that goes stale.
            if seen.is_fresh(now):
                break
    return found


class _Subscriber:
    """Holds one reading, so a slow client skips to the latest."""

    def __init__(self) -> None:
        self.latest: Observation | None = None
        self.woken = asyncio.Event()

    def is_ahead_of(self, seen: Observation | None) -> bool:
        return self.latest is not None and (seen is None or seen.time < self.latest.time)

    def offer(self, seen: Observation | None, near: Iterable[Observation]) -> None:
        """It goes back in time only if its last reading has been deleted, and so is not in `near`."""
        last = self.latest
        if last and self.is_ahead_of(seen):
            if any(one.source == last.source and one.time >= last.time for one in near):
                return
            # The gateway gives a new subscriber the last event, so a deleted one must be followed by another.
            seen = seen or replace(last, values=NOTHING_MEASURED, period_start=None)
        if seen and (last is None or (seen.time, seen.values) != (last.time, last.values)):
            self.latest = seen
            self.woken.set()


class ConditionsFeed:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._by_place: Groups[Location, _Subscriber] = Groups()
        self._by_cell: Groups[int, Location] = Groups()
        """The followed places that may borrow from each cell, their own among them."""
        self._reported: set[str] = set()
        self._due: set[Location] = set()
        self._stirred = asyncio.Event()
        self._jobs = WhileNeeded(
            {NAME: self._hand_out, f"{NAME}'s wake-up": self._listen, f"{NAME}'s sweep": self._sweep}
        )

    async def follow(self, place: Location) -> AsyncGenerator[Observation, None]:
        subscriber, cells = _Subscriber(), set(current.reach(place).bounds().cells())
        async with self._jobs:
            self._by_cell.join(cells, place)
            self._by_place.join([place], subscriber)
            self._look_at([place])
            try:
                while True:
                    await subscriber.woken.wait()
                    subscriber.woken.clear()
                    if subscriber.latest:
                        yield subscriber.latest
            finally:
                self._by_place.leave([place], subscriber)
                if place not in self._by_place:
                    self._by_cell.leave(cells, place)

    def _look_at(self, places: Collection[Location]) -> None:
        self._due.update(places)
        self._stirred.set()

    async def _sweep(self) -> None:
        await asyncio.sleep(SWEEP_SECONDS)
        self._look_at(self._by_place)

    async def _listen(self) -> None:
        async with aclosing(self._connections.log.tail(CHANGES)) as batches:
            async for records in batches:
                named = (one for record in records for one in CHANGES.decoder.decode(record.value))
                self._reported.update(one.removeprefix(_CURRENT) for one in named if one.startswith(_CURRENT))
                # An empty batch says that it is listening, and anything may have happened before.
                self._look_at(() if records else self._by_place)

    async def _hand_out(self) -> None:
        await self._stirred.wait()
        self._stirred.clear()
        read = self._connections.database.read
        reported, self._reported = self._reported, set()
        if reported:
            for lender in (await until_available(NAME, partial(read, locations.by_ids, reported))).values():
                self._due.update(self._by_cell.get(geometry.cell(*lender.point), ()))
        due, self._due = list(self._due), set()
        for start in range(0, len(due), PLACES_AT_ONCE):
            some = partial(read, current_at, due[start : start + PLACES_AT_ONCE], clock.now())
            found = await until_available(NAME, some)
            subscribers = {place: list(self._by_place.get(place, ())) for place in found}
            behind = [
                place
                for place, own in subscribers.items()
                if any(one.is_ahead_of(found[place]) for one in own)
            ]
            near = await until_available(NAME, partial(read, current.neighbours, behind)) if behind else {}
            for place, own in subscribers.items():
                for subscriber in own:
                    subscriber.offer(found[place], near.get(place, {}).values())
            # Reading SQLite never suspends.
            await asyncio.sleep(0)
