"""Fetches the weather of the locations that clients ask about, as subgraphs record them in `stores.demand`.

One process does this at a time. It sends one request at a time for each subject (forecasts, air quality,
airport reports and warning zones), so the locations that are asked about meanwhile form the next batch.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import aiohttp
from sqlalchemy import Connection

from core import clock
from core.clock import HOUR, MINUTE, SECOND, Millis
from core.connections import Connections
from core.runtime.tasks import keep_running
from ingest.crawlers.client import Response, open_session
from ingest.crawlers.provider import Provider
from ingest.crawlers.quota import Priority, SharedQuota
from ingest.crawlers.schedule import INITIAL_PROVIDER_BACKOFF, MAX_BACKOFF, exponential_backoff
from stores import demand, locations, providers
from stores.demand import Demand, Problem, Subject
from stores.locations import Location

# How often SQL is checked for queries that are waiting, and for data that needs a refresh.
POLL_SECONDS = 0.1
REFRESH_CHECK_SECONDS = 2.0
# A batch waits this long for enough quota, rather than being split into several requests.
MAX_QUOTA_WAIT = 2 * SECOND
# The first pause after a provider fails to respond. It doubles with each further failure.
INITIAL_BACKOFF = 5 * SECOND
# The locations of a failed request wait this much longer than the provider's pause.
FAILED_ROW_DELAY = 15 * SECOND
# A location that a provider rejects by itself is tried again after this long.
REJECTED_LOCATION_BACKOFF = 10 * MINUTE
# Data that a client has asked for within this time is refreshed at the provider's interval, and other data
# SLOW_REFRESH_FACTOR times less often. A cached response can hide a client's interest for over an hour.
RECENTLY_ASKED = 2 * HOUR
SLOW_REFRESH_FACTOR = 3

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Unavailable:
    """Why a provider did not supply the data, and when to try it again."""

    problem: Problem
    paused_until: Millis
    """Until this time, the provider gets no request of this priority."""
    requested: Sequence[Demand] = ()
    """The rows of the request that failed, if one was sent."""
    retry_at: Millis = 0
    """When to try those rows again. It is after the pause, so that other locations get the first turn."""


@dataclass
class _Backoff:
    """The state after failed requests. Each priority has its own, so a failing refresh delays no query."""

    batch_limit: int
    """It is halved after a batch fails, until the location that causes that is alone."""
    failures: int = 0
    paused_until: Millis = 0


class _ProviderClient:
    """Sends one provider's requests, within its quota and pausing after failures."""

    def __init__(self, provider: Provider, connections: Connections) -> None:
        self.provider = provider
        self._database = connections.database
        self._quota = SharedQuota(
            self._database, provider.quota_of or provider.name, provider.quotas, provider.calls(1)
        )
        self._backoffs = {priority: _Backoff(provider.batch_size) for priority in Priority}

    async def fetch(
        self, session: aiohttp.ClientSession, queue: Sequence[Demand], priority: Priority, now: Millis
    ) -> _Unavailable | None:
        """Requests as many rows from the front of the queue as fit in one request, and records the result."""
        stored = await self._database.read(providers.load_rate_state, self.provider.name)
        if now < stored.paused_until:
            problem = Problem.OVER_QUOTA if stored.is_over_quota else Problem.PROVIDER_FAILING
            return _Unavailable(problem, stored.paused_until)
        backoff = self._backoffs[priority]
        if now < backoff.paused_until:
            return _Unavailable(Problem.PROVIDER_FAILING, backoff.paused_until)
        size = min(
            len(queue),
            backoff.batch_limit,
            self.provider.largest_batch(self._quota.largest_request(priority)),
        )
        targets = await self._database.read(self._targets, queue[:size])
        while len(targets) > self.provider.batch_size and size > 1:
            size //= 2
            targets = await self._database.read(self._targets, queue[:size])
        if not targets:
            await self._database.write(self._record_fetched, queue[:size], 0, now)
            return None
        while available_at := await self._quota.try_spend(self.provider.calls(len(targets)), priority, now):
            if available_at - now <= MAX_QUOTA_WAIT:
                await asyncio.sleep((available_at - now) / SECOND)
                now = available_at
            elif size > 1 and priority is Priority.QUERY:
                size //= 2
                targets = await self._database.read(self._targets, queue[:size]) or targets
            else:
                return _Unavailable(Problem.OVER_QUOTA, available_at)
        batch = queue[:size]
        response, now = await self.provider.fetch(session, targets, now, on_demand=True)
        if response.error:
            return await self._handle_failure(batch, response, priority, now)
        self._backoffs[priority] = _Backoff(min(2 * backoff.batch_limit, self.provider.batch_size))

        def record(connection: Connection) -> None:
            self._record_fetched(connection, batch, response.expires_in, now)
            providers.record_on_demand_success(connection, self.provider.name, now)

        await self._database.write(record)
        return None

    def _targets(self, connection: Connection, batch: Sequence[Demand]) -> list[Location]:
        """Returns the locations to request for these rows. There may be none, or several for each."""
        by_id = locations.by_ids(connection, [row.location for row in batch])
        asked = [by_id[row.location] for row in batch if row.location in by_id]
        return list(filter(self.provider.covers, self.provider.substitutes(connection, asked)))

    def _record_fetched(
        self, connection: Connection, batch: Sequence[Demand], expires_in: Millis, now: Millis
    ) -> None:
        def due_at(row: Demand) -> Millis:
            factor = 1 if now - row.asked_at < RECENTLY_ASKED else SLOW_REFRESH_FACTOR
            return now + max(factor * self.provider.interval, expires_in)

        demand.record_success(
            connection, self.provider.subject, {row.location: due_at(row) for row in batch}, now
        )

    async def _handle_failure(
        self, batch: Sequence[Demand], response: Response, priority: Priority, now: Millis
    ) -> _Unavailable | None:
        name, write = self.provider.name, self._database.write
        # The locations are left out, because a point may be someone's home.
        error = f"a request on demand failed: {response.error}"
        logger.warning("%s: %s", name, error)
        await write(providers.record_failure, name, error)
        backoff, half = self._backoffs[priority], max(1, len(batch) // 2)
        if not (response.affects_all_locations or response.may_be_an_outage):
            backoff.batch_limit = half
            if len(batch) > 1:
                return None
            return _Unavailable(response.problem, 0, batch, now + REJECTED_LOCATION_BACKOFF)
        was_refused = response.affects_all_locations and response.status is not None
        initial = INITIAL_PROVIDER_BACKOFF if was_refused else INITIAL_BACKOFF
        pause = max(response.retry_after, exponential_backoff(initial, backoff.failures, MAX_BACKOFF))
        backoff.failures += 1
        if was_refused:
            # The provider has told us to stop, so its crawler pauses too, even after a restart.
            await write(
                providers.pause, name, now + pause, is_over_quota=response.problem is Problem.OVER_QUOTA
            )
            return _Unavailable(response.problem, now + pause)
        backoff.paused_until = now + pause
        # A batch for queries stays whole, so that a list needs only one request when an outage ends.
        if priority is Priority.BACKGROUND:
            backoff.batch_limit = half
        return _Unavailable(response.problem, now + pause, batch, now + pause + FAILED_ROW_DELAY)


class OnDemandFetcher:
    def __init__(self, connections: Connections, in_order: Sequence[Provider]) -> None:
        """Of several providers for one subject, each is the fallback for those before it."""
        self._connections = connections
        self._database = connections.database
        self._clients: dict[Subject, list[_ProviderClient]] = {}
        for provider in in_order:
            self._clients.setdefault(provider.subject, []).append(_ProviderClient(provider, connections))
        self._is_wanted = {subject: asyncio.Event() for subject in self._clients}
        self._refresh_paused_until = dict.fromkeys(self._clients, 0)

    async def run(self, _: Millis) -> None:
        """Fetches until it is cancelled."""
        async with (
            open_session(self._connections.settings.provider_contact) as session,
            asyncio.TaskGroup() as tasks,
        ):
            tasks.create_task(keep_running("watching for queries", self._poll))
            for subject in self._clients:
                tasks.create_task(keep_running(f"fetching {subject}", partial(self._serve, session, subject)))

    async def _poll(self) -> None:
        for subject in await self._database.read(demand.wanted_subjects) & self._is_wanted.keys():
            self._is_wanted[subject].set()
        await asyncio.sleep(POLL_SECONDS)

    async def _serve(self, session: aiohttp.ClientSession, subject: Subject) -> None:
        self._is_wanted[subject].clear()
        if await self.fetch_next(session, subject, clock.now()):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(REFRESH_CHECK_SECONDS):
                await self._is_wanted[subject].wait()

    async def fetch_next(self, session: aiohttp.ClientSession, subject: Subject, now: Millis) -> bool:
        """Handles one batch: of the rows that queries wait for or else of those that need a refresh.

        Returns whether there may be more to do at once.
        """
        clients = self._clients[subject]
        limit = max(client.provider.batch_size for client in clients)
        priority, queue = Priority.QUERY, await self._database.read(demand.wanted, subject, limit)
        if not queue and now >= self._refresh_paused_until[subject]:
            priority, queue = Priority.BACKGROUND, await self._database.read(demand.due, subject, now, limit)
        if not queue:
            return False
        reasons = []
        for client in clients:
            if not (unavailable := await client.fetch(session, queue, priority, now)):
                return True
            reasons.append(unavailable)
            # A refresh that nobody waits for is not worth another provider's resources.
            if priority is Priority.BACKGROUND and unavailable.problem is Problem.OVER_QUOTA:
                break
        paused_until = min(reason.paused_until for reason in reasons)
        retry_times = {
            row.location: reason.retry_at for reason in reversed(reasons) for row in reason.requested
        }
        if priority is Priority.BACKGROUND:
            self._refresh_paused_until[subject] = paused_until
        elif paused_until > now:
            retry_times = {row.location: paused_until for row in queue} | retry_times
        if retry_times:
            await self._database.write(demand.record_problem, subject, retry_times, reasons[0].problem)
        return bool(retry_times)
