"""Crawls one weather provider: requests each configured location when it is due, and stores the results.

Each location's crawl state (when it is next due, its failures, and its `ETag` and `Last-Modified` values) is
stored in SQL, so that it survives a restart.
"""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus

import aiohttp
from msgspec.structs import replace
from sqlalchemy import Connection

from core import clock
from core.clock import MINUTE, SECOND, Millis
from core.connections import Connections
from core.runtime.tasks import retry_until_available
from core.settings.providers import LARGEST_PREFIX, SAVED_LOCATIONS, SUBSCRIBED_LOCATIONS
from ingest.crawlers.client import Response, open_session
from ingest.crawlers.provider import Provider
from ingest.crawlers.schedule import Schedule, make_plan, merged
from stores import demand, providers
from stores.alerts import rules, subscriptions
from stores.locations import Location, by_client_ids, points
from stores.locations.records import largest_ids
from stores.providers import CrawlState, RateState
from stores.users import saved_locations

# The length of a crawl cycle. After each cycle the list of locations is reloaded, and another process may
# take over.
CYCLE_LENGTH = MINUTE
# A provider is reported as stale when a successful request is overdue by this many refresh intervals.
INTERVALS_UNTIL_STALE = 2

logger = logging.getLogger(__name__)


class Crawler:
    def __init__(self, provider: Provider, connections: Connections, primary: str | None = None) -> None:
        """If `primary` names another provider, this one is crawled only where that one fails."""
        self._primary = primary
        self.provider = provider
        # `prepare` replaces this empty schedule.
        self.schedule = Schedule(make_plan(provider, 0), RateState(), [])
        self._database = connections.database
        self._settings = connections.settings
        self._locations: dict[str, Location] = {}
        self._warned_about: set[str] = set()

    async def run_cycle(self, start: Millis) -> None:
        """Sends requests as they become due, until the crawl cycle ends."""
        await self.prepare(start)
        in_flight: set[asyncio.Task[None]] = set()
        async with open_session(self._settings.provider_contact) as session, asyncio.TaskGroup() as tasks:
            while (now := clock.now()) < start + CYCLE_LENGTH:
                due = self.schedule.next_request_at()
                if len(in_flight) >= self.provider.max_in_flight:
                    await asyncio.wait(in_flight, return_when=asyncio.FIRST_COMPLETED)
                elif due is not None and due <= now:
                    if batch := await self.take_batch(now):
                        task = tasks.create_task(self.fetch_batch(session, batch, clock.now()))
                        in_flight.add(task)
                        task.add_done_callback(in_flight.discard)
                else:
                    # The sleep is at most a second, because a response that arrives meanwhile may make the
                    # next request due earlier.
                    await asyncio.sleep(1 if due is None else min((due - now) / SECOND, 1))

    async def prepare(self, now: Millis) -> None:
        """Loads the locations and their stored crawl state, and builds the schedule for one cycle."""
        name, subject, is_live = self.provider.name, self.provider.subject, self._settings.live
        locations, unknown_ids = await self._database.read_heavy(self._load_locations, now)
        self._locations = {location.id: location for location in locations if self.provider.covers(location)}
        # `rate_state` is the provider's used quota and backoff.
        rate_state, states = await self._database.read(providers.load_crawl_state, name)
        new_ids = [id for id in self._locations if id not in states]
        if is_live:
            # A location is usually looked at just before it is saved, and need not be fetched again at once.
            for row in (await self._database.read(demand.get, [(id, subject) for id in new_ids])).values():
                if (due_at := row.fetched_at + self.provider.interval) > now:
                    states[row.location] = CrawlState(row.location, due_at)
        # The plan fits the locations into the provider's quotas. Its `count` is the number of locations.
        plan = make_plan(self.provider, len(self._locations), shares_quota=is_live)
        self.schedule = Schedule(
            plan, rate_state, (states.get(id) or CrawlState(id) for id in self._locations)
        )
        obsolete_ids = [
            id for id, state in states.items() if id not in self._locations and state.due_at < now
        ]
        stale_at, is_idle = self._stale_at(now), not (plan.count or is_live)

        def register(connection: Connection) -> None:
            demand.record_scheduled(connection, subject, new_ids, now)
            # A point in the settings must get alerts, even if no client asks about it.
            points.mark_used(connection, locations, now)
            providers.register(connection, name, stale_at)
            providers.delete_crawl_state(connection, name, obsolete_ids)
            providers.set_idle(connection, name, is_idle)
            if not plan.count:
                providers.postpone_staleness(connection, name, stale_at)

        await self._database.write(register)
        if unknown_ids:
            self._warn_once(
                "unknown", f"these ids match no location and are left out: {', '.join(unknown_ids[:20])}"
            )
        if is_idle:
            self._warn_once(
                "idle", "the provider covers no location in BAROGRAPH_PROVIDER_LOCATIONS yet, so it is idle"
            )
        if plan.quota_warning:
            self._warn_once("quota", plan.quota_warning)

    def _load_locations(self, connection: Connection, now: Millis) -> tuple[list[Location], list[str]]:
        """Returns the locations to crawl, and the configured ids that match no location."""
        selectors = [
            *self._settings.provider_locations,
            *((SAVED_LOCATIONS, SUBSCRIBED_LOCATIONS) if self.provider.includes_user_locations else ()),
        ]
        locations, unknown_ids = resolve_locations(connection, selectors)
        if self._primary:
            rate_state, states = providers.load_crawl_state(connection, self._primary)
            if rate_state.paused_until < now - CYCLE_LENGTH:
                failing = {id for id, state in states.items() if state.batch_limit}
                locations = [location for location in locations if location.id in failing]
        return self.provider.substitutes(connection, locations), unknown_ids

    async def take_batch(self, now: Millis) -> list[CrawlState]:
        """Takes the next batch from the schedule, and stores that it was requested.

        This is stored before the request is sent, so that a restart after a crash does not repeat the
        request. The batch is empty if another process has used the quota or paused the provider meanwhile.
        """
        name = self.provider.name
        load = partial(self._database.read, providers.load_rate_state, name)
        self.schedule.merge(await retry_until_available(name, load))
        if (due := self.schedule.next_request_at()) is None or due > now:
            return []
        batch = self.schedule.take_batch(now)
        save = partial(self._database.write, self._save_state, batch, self.provider.calls(len(batch)), now)
        await retry_until_available(name, save)
        return batch

    async def fetch_batch(
        self, session: aiohttp.ClientSession, batch: Sequence[CrawlState], now: Millis
    ) -> None:
        """Requests one batch of locations, handles the response, and records the result."""
        locations = [self._locations[state.location] for state in batch]
        response, now = await self.provider.fetch(session, locations, now, _conditional_headers(batch))
        # Status 203 is how MET Norway announces that an API version is deprecated.
        if response.status == HTTPStatus.NON_AUTHORITATIVE_INFORMATION:
            self._warn_once("deprecated", "this version of its API is deprecated; upgrade Barograph")
        await self._record_result(batch, response, now)

    async def _record_result(self, batch: Sequence[CrawlState], response: Response, now: Millis) -> None:
        """Reschedules the batch, and stores its crawl state and the provider's status."""
        name, subject, ids = self.provider.name, self.provider.subject, [state.location for state in batch]
        error = None
        if response.error:
            others = f" and {len(batch) - 1} more" if len(batch) > 1 else ""
            # A point's id is left out, because it may be someone's home.
            error = f"{'a point' if points.is_point_id(ids[0]) else ids[0]}{others}: {response.error}"
            logger.warning("%s: %s", name, error)
            states = self.schedule.fail(batch, response, now)
        else:
            states = self.schedule.succeed(batch, response, now)
        # `schedule.failing` holds the locations whose last request failed.
        stale_at, recovered = self._stale_at(now), not self.schedule.failing

        def record(connection: Connection) -> None:
            if error:
                demand.record_problem(
                    connection, subject, {state.location: state.due_at for state in states}, response.problem
                )
                providers.record_failure(connection, name, error)
            else:
                # The due time is after this crawler's own, so that nothing else refreshes these locations.
                due_times = {state.location: state.due_at + self.provider.interval for state in states}
                demand.record_success(connection, subject, due_times, now)
                providers.record_success(connection, name, now, stale_at, clear_error=recovered)
            self._save_state(connection, states, 0, now)

        await retry_until_available(name, partial(self._database.write, record))

    def _save_state(
        self, connection: Connection, states: Sequence[CrawlState], calls: float, now: Millis
    ) -> None:
        """Stores the crawl state, and adds `calls` to the use of the quotas that all processes share."""
        stored = providers.lock_rate_state(connection, self.provider.name)
        if calls:
            usage = self.schedule.plan.buckets.after_spending(stored.fully_available_at, calls, now)
            stored = replace(stored, fully_available_at=usage)
        rate_state = merged(self.schedule.rate_state, stored)
        providers.save_crawl_state(connection, self.provider.name, rate_state, states)

    def _stale_at(self, now: Millis) -> Millis:
        """Returns the time when the provider counts as stale unless another request succeeds first."""
        interval = self.provider.interval
        return max(now + interval, self.schedule.next_request_at() or 0) + INTERVALS_UNTIL_STALE * interval

    def _warn_once(self, subject: str, message: str) -> None:
        if subject not in self._warned_about:
            self._warned_about.add(subject)
            logger.warning("%s: %s", self.provider.name, message)


def _conditional_headers(batch: Sequence[CrawlState]) -> dict[str, str]:
    """Returns the headers for a conditional request. They apply only to a batch of one location."""
    validators = {"If-Modified-Since": batch[0].last_modified, "If-None-Match": batch[0].etag}
    return {header: value for header, value in validators.items() if value and len(batch) == 1}


def resolve_locations(connection: Connection, selectors: Sequence[str]) -> tuple[list[Location], list[str]]:
    """Expands the selectors (location ids, `saved`, `subscribed` or `largest:N`) into locations.

    `saved` and `subscribed` are the locations that users have saved or get alerts for, by a subscription or a
    rule. `largest:N` is the N most populous towns. Returns each location once, in the order of the selectors,
    and the ids that match no location.
    """
    ids: list[str] = []
    for selector in selectors:
        if selector == SAVED_LOCATIONS:
            ids += saved_locations.all_ids(connection)
        elif selector == SUBSCRIBED_LOCATIONS:
            ids += sorted(subscriptions.all_locations(connection) | rules.all_locations(connection))
        elif selector.startswith(LARGEST_PREFIX):
            ids += largest_ids(connection, int(selector.removeprefix(LARGEST_PREFIX)))
        else:
            ids.append(selector)
    locations = by_client_ids(connection, ids)
    unique_ids = dict.fromkeys(ids)
    unknown_ids = [id for id in unique_ids if id not in locations]
    return list(dict.fromkeys(locations[id] for id in unique_ids if id in locations)), unknown_ids
