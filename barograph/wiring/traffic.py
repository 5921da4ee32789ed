"""Publishes the gateway's request counts to the `requests` topic, as totals once a second.

The gateway counts requests by operation name and by the id of each location that they look up. Both are
called names here. The `trending` worker consumes the totals, to rank operations and locations.
"""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from secrets import token_hex

from barograph.serving.process import Process
from core import clock
from core.clock import MINUTE, SECOND, Millis
from core.errors import UnavailableError
from core.events.traffic import MAX_NAME_LENGTH, REQUESTS, Totals, TrendKind
from core.log.base import EventLog, Message
from core.runtime.tasks import keep_running, with_timeout
from gateway.observability.traffic import TrafficCounter

# The root fields whose lookups are counted, each with its argument that holds the location's id.
COUNTED_FIELDS = {"location": "id"}
# The most (minute, name) pairs that may wait to be sent. Operations and locations each have this limit.
MAX_WAITING = 50_000
NAMES_PER_EVENT = 1_000
TOPIC_CREATION_TIMEOUT_SECONDS = 10
# For the `trending` worker, storing one total, large or small, is as much work as serving a cached response
# is for the gateway. So under heavy traffic, only the busiest locations and those that have waited longest
# are sent each second. The other locations' counts keep accumulating.
BUSIEST_PER_SEND = 100
OLDEST_PER_SEND = 300
# More than `OLDEST_PER_SEND` locations are sent if that is needed to send the whole backlog in about this
# time.
SECONDS_TO_SEND_ALL = 20

logger = logging.getLogger(__name__)


def add_traffic(process: Process, log: EventLog) -> TrafficCounter:
    traffic = TrafficCounter(COUNTED_FIELDS, MAX_NAME_LENGTH)
    sender = TrafficSender(traffic, log, clock.now())
    # Resources close in reverse order, so this runs after the two tasks below have stopped.
    process.resources.push_async_callback(sender.close)
    process.start(keep_running("collecting the gateway's counts", sender.keep_collecting))
    process.start(keep_running("sending the gateway's counts", sender.keep_sending))
    return traffic


class TrafficSender:
    """Collects the gateway's counts and sends them to the event log, in two separate tasks.

    Collecting never waits for the log, so counts are attributed to the right minute even during an outage.
    """

    def __init__(
        self, traffic: TrafficCounter, log: EventLog, now: Millis, max_waiting: int = MAX_WAITING
    ) -> None:
        self._traffic = traffic
        self._log = log
        self._max_waiting = max_waiting
        self._last_collected_at = now
        self._waiting: defaultdict[TrendKind, Counter[tuple[Millis, str]]] = defaultdict(Counter)
        self._has_new_counts = asyncio.Event()
        self._dropped = 0
        self._unconfirmed: list[Message] = []
        """The log may already hold these messages, so they are resent unchanged, with the same ids."""

    def collect(self, now: Millis) -> None:
        """Moves the gateway's counts to the waiting totals, under the minute in which they were counted."""
        minute, self._last_collected_at = self._last_collected_at - self._last_collected_at % MINUTE, now
        for (operation, *location_ids), count in self._traffic.drain().items():
            self._add_count(TrendKind.OPERATION, minute, operation, count)
            for location_id in location_ids:
                self._add_count(TrendKind.LOCATION, minute, location_id, count)
        if self._waiting:
            self._has_new_counts.set()

    async def send(self, *, everything: bool = True) -> None:
        """Sends the waiting counts. Without `everything`, only the busiest and oldest locations are sent."""
        if self._unconfirmed:
            await self._send_unconfirmed()
        if self._waiting:
            # The message key is random, to spread the messages over the partitions.
            self._unconfirmed = REQUESTS.messages(token_hex(4), list(self._take_totals(everything)))
            await self._send_unconfirmed()
        if self._dropped:
            logger.warning("%d request counts were dropped because too many were unsent", self._dropped)
            self._dropped = 0

    async def keep_collecting(self) -> None:
        while True:
            # Collection happens on whole seconds, so that no collection spans two minutes.
            due = self._last_collected_at - self._last_collected_at % SECOND + SECOND
            await asyncio.sleep(min(SECOND, due - clock.now()) / SECOND)
            self.collect(clock.now())

    async def keep_sending(self) -> None:
        await with_timeout(TOPIC_CREATION_TIMEOUT_SECONDS, "the event log", self._log.prepare([REQUESTS]))
        while True:
            await self.send(everything=False)
            await self._has_new_counts.wait()
            self._has_new_counts.clear()

    async def close(self) -> None:
        self.collect(clock.now())
        try:
            await self.send()
        except UnavailableError as error:
            logger.warning("the gateway's last counts may be lost: %s", error)

    async def _send_unconfirmed(self) -> None:
        await self._log.append(self._unconfirmed)
        self._unconfirmed = []

    def _add_count(self, kind: TrendKind, minute: Millis, name: str, count: int) -> None:
        waiting = self._waiting[kind]
        if len(waiting) < self._max_waiting or (minute, name) in waiting:
            waiting[minute, name] += count
        else:
            self._dropped += count

    def _take_totals(self, everything: bool) -> Iterator[Totals]:
        """Removes counts from the waiting ones, and yields them as events, each with a random id."""
        for kind, waiting in list(self._waiting.items()):
            by_minute: defaultdict[Millis, list[tuple[str, int]]] = defaultdict(list)
            for minute, name in (
                _due_locations(waiting) if kind is TrendKind.LOCATION and not everything else list(waiting)
            ):
                by_minute[minute].append((name, waiting.pop((minute, name))))
            if not waiting:
                del self._waiting[kind]
            for minute, counts in by_minute.items():
                for start in range(0, len(counts), NAMES_PER_EVENT):
                    yield Totals(token_hex(16), minute, kind, dict(counts[start : start + NAMES_PER_EVENT]))


def _due_locations(waiting: Counter[tuple[Millis, str]]) -> set[tuple[Millis, str]]:
    """Chooses the locations to send this second: the busiest, and those that have waited longest."""
    busiest = {key for key, _ in waiting.most_common(BUSIEST_PER_SEND)}
    oldest = (key for key in waiting if key not in busiest)
    return busiest.union(islice(oldest, max(OLDEST_PER_SEND, len(waiting) // SECONDS_TO_SEND_ALL)))
