"""The event source of the `alerts` subscription.

One task per process reads new rows from the table of alert events and passes them to every matching
subscriber. The `alerts` topic only wakes that task. A subscriber that resumes from a cursor, or falls behind,
reads the table itself until it has caught up. An event's position is its number in the table's order.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import TypeVar

from cachetools import FIFOCache

from core.connections import Connections
from core.runtime.tasks import retry_until_available
from core.weather.alerts import ALERTS, AlertEvent
from stores.alerts import cursors, events, subscriptions
from stores.alerts.selection import Selection
from subgraphs.shared.live import OnDemandTasks, SetsByKey

T = TypeVar("T")

NAME = "the alert feed"
# A message on the topic normally wakes the task at once. Polling limits the delay while Kafka is down.
POLL_SECONDS = 1.0
PAGE_SIZE = 500
# The most events that are queued in memory for one subscriber. Beyond that, it reads the table itself.
MAX_QUEUED = 100
# After a database restore, lost events are raised again at new positions. The fingerprints (content hashes)
# of this many recent events are remembered, to recognize those duplicates.
MAX_FINGERPRINTS = 10_000


class _Subscriber:
    def __init__(self, selection: Selection, behind: bool) -> None:
        self.selection = selection
        # While this is set, the subscriber reads the table itself and no events are queued for it.
        self.behind = behind
        self.queue: deque[AlertEvent] = deque()
        self.wake_up = asyncio.Event()

    def offer(self, event: AlertEvent) -> None:
        if self.behind or not self.selection.accepts(event):
            return
        if len(self.queue) < MAX_QUEUED:
            self.queue.append(event)
            self.wake_up.set()
        else:
            self.fall_behind()

    def fall_behind(self) -> None:
        self.queue.clear()
        self.behind = True
        self.wake_up.set()


class AlertFeed:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._by_audience: SetsByKey[str, _Subscriber] = SetsByKey()
        # The subscribers whose saved subscriptions choose their locations.
        self._by_user: SetsByKey[str, _Subscriber] = SetsByKey()
        # The position up to which events have been dispatched.
        self._position = 0
        # The position at which each fingerprint was first dispatched.
        self._first_positions: FIFOCache[str, int] = FIFOCache(MAX_FINGERPRINTS)
        self._has_new_events = asyncio.Event()
        self._tasks = OnDemandTasks({NAME: self._dispatch, f"{NAME}'s wake-up": self._listen})

    async def subscribe(
        self, selection: Selection, after: int, head: int
    ) -> AsyncGenerator[AlertEvent, None]:
        """Yields each matching event after position `after`, once and in order.

        `head` is the newest position, which the caller has just read.
        """
        # Dispatching runs only while there are subscribers, so the first subscriber sets its start position.
        if not self._tasks.reference_count:
            self._position = head
        # A subscriber that uses saved subscriptions always starts by reading the table. `_dispatch` loads the
        # connected users' subscriptions once per page, so a page in progress may leave out this user.
        subscriber = _Subscriber(selection, behind=after < self._position or selection.uses_subscriptions)
        private = selection.private_filter
        audiences = selection.alert_filter.locations.union(private.locations if private else ())
        users = [selection.user] if selection.user and selection.uses_subscriptions else []
        async with self._tasks:
            self._by_audience.add_member(audiences, subscriber)
            self._by_user.add_member(users, subscriber)
            try:
                while True:
                    if subscriber.behind:
                        # The flag is cleared first, so that events that commit during the read are queued.
                        subscriber.behind = False
                        page = await self._read(cursors.page, after, MAX_QUEUED, selection)
                        subscriber.behind |= page.has_more
                        for event in page.events:
                            if not self._is_duplicate(event, after):
                                yield event
                        after = page.end
                    elif not subscriber.queue:
                        subscriber.wake_up.clear()
                        await subscriber.wake_up.wait()
                    elif (event := subscriber.queue.popleft()).position > after:
                        if not self._is_duplicate(event, after):
                            yield event
                        after = event.position
            finally:
                self._by_audience.remove_member(audiences, subscriber)
                self._by_user.remove_member(users, subscriber)

    def _is_duplicate(self, event: AlertEvent, after: int) -> bool:
        """Returns whether an event with the same content was dispatched at or before position `after`."""
        return self._first_positions.get(event.fingerprint or "", event.position) <= after

    async def _listen(self) -> None:
        async with aclosing(self._connections.log.tail(ALERTS)) as batches:
            async for _ in batches:
                self._has_new_events.set()

    async def _dispatch(self) -> None:
        """Passes one page of new events to the subscribers, then waits for more. It is called in a loop."""
        self._has_new_events.clear()
        page = await self._read(events.page, self._position, PAGE_SIZE)
        subscribed = await self._user_subscriptions(page.events)
        if page.end > self._position and await self._read(cursors.is_trimmed_past, self._position):
            # Events were deleted before this task read them. Each subscriber reads the table to learn whether
            # it missed one.
            for group in (*self._by_audience.values(), *self._by_user.values()):
                for subscriber in group:
                    subscriber.fall_behind()
        for event in page.events:
            if fingerprint := event.fingerprint:
                self._first_positions.setdefault(fingerprint, event.position)
            for subscriber in self._by_audience.get(event.alert.audience, ()):
                subscriber.offer(event)
            for subscription in subscribed.get(event.alert.audience, ()):
                if subscription.wants(event.position, event.alert.kind, event.filter_rank):
                    for subscriber in self._by_user.get(subscription.user, ()):
                        subscriber.offer(event)
        self._position = page.end
        if not page.has_more:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._has_new_events.wait()

    async def _user_subscriptions(
        self, new_events: list[AlertEvent]
    ) -> SetsByKey[str, subscriptions.Subscription]:
        """Returns the connected users' alert subscriptions, by location.

        They are read again for each page, so that open streams see changes made through any process.
        """
        by_location: SetsByKey[str, subscriptions.Subscription] = SetsByKey()
        if new_events and self._by_user:
            locations = {event.alert.location for event in new_events if not event.alert.owner}
            for subscription in await self._read(
                subscriptions.of_users_at_locations, list(self._by_user), locations
            ):
                by_location.add_member([subscription.location], subscription)
        return by_location

    async def _read(self, query: Callable[..., T], *arguments: object) -> T:
        # A SQLite read never yields to the event loop, so a long backlog would otherwise block it.
        await asyncio.sleep(0)
        return await retry_until_available(NAME, partial(self._connections.database.read, query, *arguments))
