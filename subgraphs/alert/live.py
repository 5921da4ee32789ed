"""Follows the alert events' table, once for the whole process, and hands each event to its subscribers."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import TypeVar

from cachetools import FIFOCache

from core.connections import Connections
from core.tasks import until_available
from core.weather.alerts import ALERTS, AlertEvent, Interest
from stores.alerts import events, resuming, subscriptions
from stores.alerts.resuming import Reader
from subgraphs.shared.background import Groups, WhileNeeded

T = TypeVar("T")

NAME = "the alert feed"
# The topic wakes the reader at once. This is how late an alert can be while Kafka is down.
POLL_SECONDS = 1.0
READER_PAGE = 500
# The most that waits in memory for one subscriber. Past it, the subscriber reads the table itself.
MAX_WAITING = 100
# A restored database raises its lost events again, under new positions. This many are recognised as repeats.
REMEMBERED = 10_000


class _Subscriber:
    def __init__(self, interest: Interest, behind: bool) -> None:
        self.interest = interest
        self.behind = behind
        self.waiting: deque[AlertEvent] = deque()
        self.woken = asyncio.Event()

    def offer(self, event: AlertEvent) -> None:
        if self.behind or not self.interest.admits(event):
            return
        if len(self.waiting) < MAX_WAITING:
            self.waiting.append(event)
            self.woken.set()
        else:
            self.fall_behind()

    def fall_behind(self) -> None:
        self.waiting.clear()
        self.behind = True
        self.woken.set()


class AlertFeed:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._by_location: Groups[str, _Subscriber] = Groups()
        self._by_user: Groups[str, _Subscriber] = Groups()
        self._position = 0
        self._first_positions: FIFOCache[str, int] = FIFOCache(REMEMBERED)
        self._moved = asyncio.Event()
        self._jobs = WhileNeeded({NAME: self._hand_out, f"{NAME}'s wake-up": self._listen})

    async def follow(self, reader: Reader, after: int, head: int) -> AsyncGenerator[AlertEvent, None]:
        """Yields each matching event past `after`, once and in order. `head` is one that was just read."""
        if not self._jobs.users:
            self._position = head
        # A user may come too late for the look-up of the page that is being handed out.
        subscriber = _Subscriber(reader.interest, behind=after < self._position or reader.user is not None)
        groups, keys = (
            (self._by_user, frozenset([reader.user]))
            if reader.user
            else (self._by_location, reader.interest.locations)
        )
        async with self._jobs:
            groups.join(keys, subscriber)
            try:
                while True:
                    if subscriber.behind:
                        # Cleared before the read, so that what commits during it is queued.
                        subscriber.behind = False
                        page = await self._read(resuming.page, after, MAX_WAITING, reader)
                        subscriber.behind |= page.has_more
                        for event in page.events:
                            if not self._is_repeat(event, after):
                                yield event
                        after = page.end
                    elif not subscriber.waiting:
                        subscriber.woken.clear()
                        await subscriber.woken.wait()
                    elif (event := subscriber.waiting.popleft()).position > after:
                        if not self._is_repeat(event, after):
                            yield event
                        after = event.position
            finally:
                groups.leave(keys, subscriber)

    def _is_repeat(self, event: AlertEvent, after: int) -> bool:
        return self._first_positions.get(event.fingerprint or "", event.position) <= after

    async def _listen(self) -> None:
        async with aclosing(self._connections.log.tail(ALERTS)) as batches:
            async for _ in batches:
                self._moved.set()

    async def _hand_out(self) -> None:
        self._moved.clear()
        page = await self._read(events.page, self._position, READER_PAGE)
        subscribed = await self._subscribed(page.events)
        if page.end > self._position and await self._read(resuming.is_trimmed_past, self._position):
            # Each finds out whether any of the dropped events was theirs.
            for group in (*self._by_location.values(), *self._by_user.values()):
                for subscriber in group:
                    subscriber.fall_behind()
        for event in page.events:
            if fingerprint := event.fingerprint:
                self._first_positions.setdefault(fingerprint, event.position)
            for subscriber in self._by_location.get(event.alert.location, ()):
                subscriber.offer(event)
            for subscription in subscribed.get(event.alert.location, ()):
                if subscription.matches(event):
                    for subscriber in self._by_user.get(subscription.user, ()):
                        subscriber.offer(event)
        self._position = page.end
        if not page.has_more:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._moved.wait()

    async def _subscribed(self, new: list[AlertEvent]) -> Groups[str, subscriptions.Subscription]:
        """By location. Read for each page, so that a stream follows changes made through any process."""
        found: Groups[str, subscriptions.Subscription] = Groups()
        if new and self._by_user:
            places = {event.alert.location for event in new}
            for one in await self._read(subscriptions.among, list(self._by_user), places):
                found.join([one.location], one)
        return found

    async def _read(self, query: Callable[..., T], *arguments: object) -> T:
        # Reading SQLite never suspends, so a long backlog would otherwise hold the loop.
        await asyncio.sleep(0)
        return await until_available(NAME, partial(self._connections.database.read, query, *arguments))
