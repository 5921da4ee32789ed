"""Follows the `changes` topic, once for the whole process, and tells subscribers of newer readings."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing
from functools import partial

from sqlalchemy import Connection

from core import clock, work
from core.changes import CHANGES, tag
from core.connections import Connections
from core.tasks import until_available
from core.weather.current import Observation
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

    def offer(self, seen: Observation) -> None:
        last = self.latest
        if last is None or seen.time > last.time or (seen.time == last.time and seen.values != last.values):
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
            for place, seen in (await until_available(NAME, some)).items():
                if seen:
                    for subscriber in self._by_place.get(place, ()):
                        subscriber.offer(seen)
            # Reading SQLite never suspends.
            await asyncio.sleep(0)
