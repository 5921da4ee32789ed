"""Crawls one weather provider: requests each configured location when it is due, and stores the results.

Each location's crawl state (when it is next due, its failures, and its `ETag` and `Last-Modified` values) is
stored in SQL, so that it survives a restart.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from http import HTTPStatus

import aiohttp
from sqlalchemy import Connection

from core import clock
from core.clock import MINUTE, SECOND, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.runtime.tasks import retry_until_available
from core.settings.providers import LARGEST_PREFIX, SAVED_LOCATIONS, SUBSCRIBED_LOCATIONS
from ingest.crawlers.client import Response, fetch_url, one_line, open_session
from ingest.crawlers.provider import Provider
from ingest.crawlers.schedule import Schedule, make_plan
from stores import providers
from stores.alerts import subscriptions
from stores.locations import Location, by_ids
from stores.locations.records import largest_ids
from stores.providers import CrawlState, RateState
from stores.users import saved_locations

# The length of a crawl cycle. After each cycle the list of locations is reloaded, and another process may
# take over.
CYCLE_LENGTH = MINUTE
# The most concurrent requests. This also limits how many responses are in memory while the event log is slow.
MAX_IN_FLIGHT = 16
# A provider is reported as stale when a successful request is overdue by this many refresh intervals.
INTERVALS_UNTIL_STALE = 2

logger = logging.getLogger(__name__)


class Crawler:
    def __init__(self, provider: Provider, connections: Connections) -> None:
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
                if len(in_flight) >= MAX_IN_FLIGHT:
                    await asyncio.wait(in_flight, return_when=asyncio.FIRST_COMPLETED)
                elif due is not None and due <= now:
                    batch = await self.take_batch(now)
                    task = tasks.create_task(self.fetch_batch(session, batch, clock.now()))
                    in_flight.add(task)
                    task.add_done_callback(in_flight.discard)
                else:
                    # The sleep is at most a second, because a response that arrives meanwhile may make the
                    # next request due earlier.
                    await asyncio.sleep(1 if due is None else min((due - now) / SECOND, 1))

    async def prepare(self, now: Millis) -> None:
        """Loads the locations and their stored crawl state, and builds the schedule for one cycle."""
        name = self.provider.name
        selectors = [
            *self._settings.provider_locations,
            *((SAVED_LOCATIONS, SUBSCRIBED_LOCATIONS) if self.provider.includes_user_locations else ()),
        ]
        locations, unknown_ids = await self._database.read_heavy(resolve_locations, selectors)
        self._locations = {location.id: location for location in locations if self.provider.covers(location)}
        # `rate_state` is the provider's used quota and backoff.
        rate_state, states = await self._database.read(providers.load_crawl_state, name)
        # The plan fits the locations into the provider's quotas. Its `count` is the number of locations.
        plan = make_plan(self.provider, len(self._locations))
        self.schedule = Schedule(
            plan, rate_state, (states.get(id) or CrawlState(id) for id in self._locations)
        )
        obsolete_ids = [
            id for id, state in states.items() if id not in self._locations and state.due_at < now
        ]
        stale_at = self._stale_at(now)

        def register(connection: Connection) -> None:
            providers.register(connection, name, stale_at)
            providers.delete_crawl_state(connection, name, obsolete_ids)
            if not plan.count:
                providers.mark_idle(connection, name, stale_at)

        await self._database.write(register)
        if unknown_ids:
            self._warn_once(
                "unknown", f"these ids match no location and are left out: {', '.join(unknown_ids[:20])}"
            )
        if not plan.count:
            self._warn_once(
                "idle", "the provider covers no location in BAROGRAPH_PROVIDER_LOCATIONS yet, so it is idle"
            )
        if plan.quota_warning:
            self._warn_once("quota", plan.quota_warning)

    async def take_batch(self, now: Millis) -> list[CrawlState]:
        """Takes the next batch from the schedule, and stores that it was requested.

        This is stored before the request is sent, so that a restart after a crash does not repeat the
        request.
        """
        batch = self.schedule.take_batch(now)
        await retry_until_available(
            self.provider.name, partial(self._database.write, self._save_state, batch)
        )
        return batch

    async def fetch_batch(
        self, session: aiohttp.ClientSession, batch: Sequence[CrawlState], now: Millis
    ) -> None:
        """Requests one batch of locations, handles the response, and records the result."""
        started_at = time.monotonic()
        locations = [self._locations[state.location] for state in batch]
        response = await fetch_url(
            session, *self.provider.request(locations), _conditional_headers(batch), now
        )
        now += int((time.monotonic() - started_at) * SECOND)
        # Status 203 is how MET Norway announces that an API version is deprecated.
        if response.status == HTTPStatus.NON_AUTHORITATIVE_INFORMATION:
            self._warn_once("deprecated", "this version of its API is deprecated; upgrade Barograph")
        # For some providers, a 404 only means that the location is outside their coverage.
        if response.status == HTTPStatus.NOT_FOUND and self.provider.not_found_is_ok:
            response = Response(HTTPStatus.NO_CONTENT)
        if not response.error and response.status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
            response = replace(response, error=await self._handle_body(response.body, locations, now))
        await self._record_result(batch, response, now)

    async def _handle_body(self, body: bytes, locations: Sequence[Location], now: Millis) -> str | None:
        """Passes a response to the provider's handler. Returns an error message if it is unusable."""
        name = self.provider.name
        try:
            errors = await retry_until_available(
                name, partial(self.provider.handle_response, body, locations, now)
            )
        except BadInputError as error:
            return str(error)
        except Exception as error:
            logger.exception("%s: a response could not be handled", name)
            return f"the response could not be handled ({type(error).__name__})"
        if errors:
            logger.info(
                "%s: a response has %d errors; the first: %s", name, len(errors), self._redact(errors[0])
            )
        return None

    async def _record_result(self, batch: Sequence[CrawlState], response: Response, now: Millis) -> None:
        """Reschedules the batch, and stores its crawl state and the provider's status."""
        name = self.provider.name
        if response.error:
            others = f" and {len(batch) - 1} more" if len(batch) > 1 else ""
            error = self._redact(f"{batch[0].location}{others}: {response.error}")
            logger.warning("%s: %s", name, error)
            states = self.schedule.fail(batch, response, now)
            update_status = partial(providers.record_failure, name=name, error=error)
        else:
            states = self.schedule.succeed(batch, response, now)
            # `schedule.failing` holds the locations whose last request failed.
            stale_at, recovered = self._stale_at(now), not self.schedule.failing
            update_status = partial(
                providers.record_success, name=name, now=now, stale_at=stale_at, clear_error=recovered
            )

        def record(connection: Connection) -> None:
            self._save_state(connection, states)
            update_status(connection)

        await retry_until_available(name, partial(self._database.write, record))

    def _save_state(self, connection: Connection, states: Sequence[CrawlState]) -> None:
        providers.save_crawl_state(connection, self.provider.name, self.schedule.rate_state, states)

    def _stale_at(self, now: Millis) -> Millis:
        """Returns the time when the provider counts as stale unless another request succeeds first."""
        interval = self.provider.interval
        return max(now + interval, self.schedule.next_request_at() or 0) + INTERVALS_UNTIL_STALE * interval

    def _redact(self, text: str) -> str:
        """Removes the provider's API key from the text, and shortens it to one line."""
        if self.provider.secret:
            text = text.replace(self.provider.secret, "…")
        return one_line(text)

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

    `saved` and `subscribed` are the locations that users have saved or get alerts for, and `largest:N` is the
    N most populous towns. Returns each location once, in the order of the selectors, and the ids that match
    no location.
    """
    ids: list[str] = []
    for selector in selectors:
        if selector == SAVED_LOCATIONS:
            ids += saved_locations.all_ids(connection)
        elif selector == SUBSCRIBED_LOCATIONS:
            ids += sorted(subscriptions.all_locations(connection))
        elif selector.startswith(LARGEST_PREFIX):
            ids += largest_ids(connection, int(selector.removeprefix(LARGEST_PREFIX)))
        else:
            ids.append(selector)
    locations = by_ids(connection, ids)
    unique_ids = dict.fromkeys(ids)
    unknown_ids = [id for id in unique_ids if id not in locations]
    return [locations[id] for id in unique_ids if id in locations], unknown_ids
