"""Records which locations clients ask about, so that their weather is fetched, and waits for the result.

The `crawlers` worker does the fetching, perhaps in another process. The two only communicate through the rows
of `stores.demand`, each of which is for one location and one subject, such as its forecast.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from functools import partial
from itertools import chain
from typing import NamedTuple

from cachetools import TTLCache
from msgspec.structs import replace
from sqlalchemy import Connection

from core import clock, work
from core.clock import DAY, MINUTE, SECOND, Millis
from core.connections import Connections
from core.database.base import Database
from core.errors import UnavailableError
from core.http.graphql import Caller
from core.rates.rate import Rate, parse_rate
from core.runtime.tasks import keep_running, stop, with_timeout
from core.settings.providers import AIR_QUALITY_INTERVAL, MAX_FETCH_WAIT
from stores import demand
from stores.alerts import zones
from stores.demand import Demand, DemandKey, Subject
from stores.locations import Location, LocationKind, by_ids, points
from subgraphs.shared.loaders import KEY_WORK, MeteredDatabase

# A row's `asked_at` is updated at most this often.
RENEW_AFTER = 30 * MINUTE
# Data is stale when it is this many refresh intervals old, so a refresh that is slightly late does not show.
INTERVALS_UNTIL_STALE = 1.5
# One response has at most this many locations fetched, which is what one request to a provider can hold.
MAX_FETCHES_PER_RESPONSE = 25
# A caller may ask about this many times more new locations than they may have forecasts fetched for. A new
# location by itself only costs a row, and a share of the requests for airport reports and warning zones.
NEW_LOCATIONS_PER_FETCH = 10
# For this long after a caller has reached a limit, their requests are refused without a write to SQL.
REFUSAL_SECONDS = 10
MAX_REFUSED_CALLERS = 10_000
POLL_SECONDS = 0.04
WRITE_TIMEOUT_SECONDS = 2.5
# How long a subscription waits to ask for more of its locations: normally, and after reaching a limit.
NEXT_BATCH_SECONDS, REFUSED_RETRY_SECONDS = 5, 300
# The charge to the request's CPU budget for each row that is written, in units of about one microsecond.
WRITE_WORK = 60

logger = logging.getLogger(__name__)


class Receipt(NamedTuple):
    """The rows for what was asked, as they are afterwards, and those that the caller's limits refused."""

    rows: Mapping[DemandKey, Demand]
    refused: Collection[DemandKey] = ()
    fetches: int = 0
    """How many fetches were requested."""
    is_complete: bool = True
    """False if anything was refused, left for a later query, or could not be written."""

    def deadline(self, keys: Collection[DemandKey]) -> Millis:
        """Returns until when to wait for these rows' data.

        The wait counts from when the fetch was requested or the request began, whichever was earlier. A slow
        provider therefore delays a response only once, however many subgraphs it needs, and later queries not
        at all.
        """
        rows = [row for key in keys if (row := self.rows.get(key))]
        starts = (
            row.asked_at if row.subject is Subject.LOCATION else row.wanted_at or row.fetched_at
            for row in rows
        )
        budget = work.current()
        return min(max(starts, default=0), budget.started_at if budget else clock.now()) + MAX_FETCH_WAIT


class DemandRecorder:
    """One instance serves all the responses of a subgraph in a process."""

    def __init__(self, connections: Connections) -> None:
        settings = connections.settings
        self._database = connections.database
        intervals = {
            Subject.FORECAST: settings.forecast_interval,
            Subject.AIR_QUALITY: AIR_QUALITY_INTERVAL,
            Subject.AIRPORT_REPORTS: settings.report_interval,
            Subject.WARNING_ZONES: DAY,
        }
        self.stale_after = {subject: int(INTERVALS_UNTIL_STALE * time) for subject, time in intervals.items()}
        has_provider = {
            Subject.FORECAST: bool(settings.forecast_providers),
            Subject.AIR_QUALITY: "open-meteo" in settings.providers,
            Subject.AIRPORT_REPORTS: "metar" in settings.providers,
            Subject.WARNING_ZONES: "nws" in settings.providers,
        }
        self.subjects = {subject for subject in has_provider if settings.live and has_provider[subject]}
        """The subjects that are fetched on demand."""
        self._implied = self.subjects & {Subject.AIRPORT_REPORTS, Subject.WARNING_ZONES}
        fetches = parse_rate(settings.rate_limit_fetches)
        self._limits = {
            Subject.FORECAST: fetches,
            Subject.AIR_QUALITY: fetches,
            Subject.LOCATION: fetches and Rate(NEW_LOCATIONS_PER_FETCH * fetches.requests, fetches.seconds),
        }
        self._refused: TTLCache[tuple[Subject, str], bool] = TTLCache(MAX_REFUSED_CALLERS, REFUSAL_SECONDS)

    async def ask(
        self,
        database: MeteredDatabase | Database,
        caller: Caller,
        locations: Collection[Location],
        keys: Sequence[DemandKey] = (),
        fresh: Collection[DemandKey] = (),
        max_fetches: int = MAX_FETCHES_PER_RESPONSE,
    ) -> Receipt:
        """Records that the caller asked about the locations, and requests a fetch for each of `keys` that is
        stale. The keys must have one subject. `fresh` are those that are known not to be stale, such as the
        keys of imported forecasts.
        """
        # Even if nothing is fetched, a point must be recorded, or it would get no alerts.
        by_id = {
            location.id: location
            for location in locations
            if self._implied or location.kind is LocationKind.POINT
        }
        keys = list(dict.fromkeys(key for key in keys if key[1] in self.subjects))
        keys_by_location = {id: self._keys_of(location) for id, location in by_id.items()}
        all_keys = [*keys, *chain.from_iterable(keys_by_location.values())]
        if not all_keys:
            return Receipt({})
        work.spend(KEY_WORK * len(all_keys))
        stored = await database.read(demand.get, all_keys)
        identity = caller.identity
        is_limited = not (identity and (identity.is_operator or identity.is_partner))
        plan = partial(self._plan, keys_by_location, keys, fresh, max_fetches)

        def allow_unless_refused(limit: Subject, count: int) -> int:
            return 0 if (limit, caller.id) in self._refused else count

        changed, receipt = plan(
            {key: stored.get(key) or Demand(*key) for key in all_keys}, allow_unless_refused
        )
        if not changed:
            return receipt
        exhausted = []

        def write(connection: Connection) -> Receipt:
            def allow(limit: Subject, count: int) -> int:
                if not (count and is_limited and (rate := self._limits[limit])):
                    return count
                allowed = demand.take_from_limit(connection, f"{limit} {caller.id}", count, rate, clock.now())
                if allowed < count:
                    exhausted.append(limit)
                return allowed

            # The plan is made again under the lock, because another query may have requested the same.
            changed, receipt = plan(demand.lock(connection, all_keys), allow)
            demand.put(connection, changed)
            renewed = [by_id[row.location] for row in changed if row.subject is Subject.LOCATION]
            points.mark_used(connection, renewed, clock.now())
            return receipt

        work.spend(WRITE_WORK * len(changed))
        try:
            receipt = await with_timeout(WRITE_TIMEOUT_SECONDS, "the database", self._database.write(write))
        except UnavailableError as error:
            # Stored weather can still be served while the database is full, read-only or overloaded.
            logger.warning("a request for weather could not be recorded: %s", error)
            return Receipt(stored, is_complete=False)
        self._refused.update({(limit, caller.id): True for limit in exhausted})
        return receipt

    def _keys_of(self, location: Location) -> list[DemandKey]:
        """Returns the rows that any query for the location needs, whichever fields it selects."""
        subjects = (
            self._implied if zones.is_covered_by_nws(location) else self._implied - {Subject.WARNING_ZONES}
        )
        return [(location.id, subject) for subject in (Subject.LOCATION, *subjects)]

    def _plan(
        self,
        keys_by_location: Mapping[str, Sequence[DemandKey]],
        keys: Sequence[DemandKey],
        fresh: Collection[DemandKey],
        max_fetches: int,
        rows: Mapping[DemandKey, Demand],
        allow: Callable[[Subject, int], int],
    ) -> tuple[list[Demand], Receipt]:
        """Returns the rows to write.

        `allow(subject, count)` says how many of `count` new rows the caller's limit for that subject allows.
        """
        now, changed = clock.now(), []

        def is_stale(row: Demand) -> bool:
            is_backing_off = row.problem is not None and now < row.due_at
            is_old = now - row.fetched_at >= self.stale_after[row.subject]
            return is_old and not (row.wanted_at or is_backing_off or row.key in fresh)

        def renew(row: Demand) -> None:
            if row.subject is not Subject.LOCATION and is_stale(row):
                changed.append(replace(row, asked_at=now, wanted_at=now))
            elif now - row.asked_at >= RENEW_AFTER:
                changed.append(replace(row, asked_at=now))

        stale = [key for key in keys if is_stale(rows[key])]
        fetches = allow(stale[0][1], min(len(stale), max_fetches)) if stale else 0
        left_out = set(stale[fetches:])
        # A key that is only left out because the response has too many is fetched by a later query.
        refused = set(left_out) if fetches < max_fetches else set()
        for key in keys:
            if key not in left_out:
                renew(rows[key])
        unasked_for = {id: now - rows[id, Subject.LOCATION].asked_at for id in keys_by_location}
        new = [id for id, duration in unasked_for.items() if duration >= demand.REFRESH_FOR]
        refused |= {(id, Subject.LOCATION) for id in new[allow(Subject.LOCATION, len(new)) :]}
        for id, duration in unasked_for.items():
            if duration >= RENEW_AFTER and (id, Subject.LOCATION) not in refused:
                for key in keys_by_location[id]:
                    renew(rows[key])
        updated = {**rows, **{row.key: row for row in changed}}
        return changed, Receipt(updated, refused, fetches, is_complete=not (left_out or refused))

    @asynccontextmanager
    async def subscription(self, caller: Caller, ids: Collection[str]) -> AsyncIterator[None]:
        """Asks about the locations again and again, so that they stay fresh while a client is subscribed."""

        async def ask_again() -> None:
            by_id = await self._database.read(by_ids, ids)
            keys = [(id, Subject.FORECAST) for id in by_id]
            receipt = await self.ask(self._database, caller, by_id.values(), keys)
            if receipt.is_complete:
                await asyncio.sleep(RENEW_AFTER / SECOND)
            else:
                await asyncio.sleep(REFUSED_RETRY_SECONDS if receipt.refused else NEXT_BATCH_SECONDS)

        task = None
        if ids and (self.subjects or any(map(points.is_point_id, ids))):
            task = asyncio.create_task(keep_running("renewing a subscription", ask_again), context=Context())
        try:
            yield
        finally:
            await stop(task)


class Waiter:
    """Waits for data to arrive. One read of SQL checks for all the responses that are waiting
    in a process.
    """

    def __init__(self, database: Database, pending: Callable[[Connection, set[str]], set[str]]) -> None:
        """`pending` returns those of the given location ids whose data may still arrive."""
        self._database = database
        self._pending = pending
        self._waiting: dict[asyncio.Event, set[str]] = {}
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, ids: Collection[str], deadline: Millis) -> bool:
        """Returns when none of the locations is pending, or at the deadline. Returns whether it waited."""
        if not ids or (seconds := (deadline - clock.now()) / SECOND) <= 0:
            return False
        done = asyncio.Event()
        self._waiting[done] = set(ids)
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll(), context=Context())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await done.wait()
        finally:
            del self._waiting[done]
        return True

    async def _poll(self) -> None:
        while waiting := dict(self._waiting):
            with suppress(UnavailableError):
                pending = await self._database.read(self._pending, set().union(*waiting.values()))
                for done, ids in waiting.items():
                    if pending.isdisjoint(ids):
                        done.set()
            await asyncio.sleep(POLL_SECONDS)
