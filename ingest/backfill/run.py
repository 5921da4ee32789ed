"""Runs a backfill: fetches the missing days one request at a time, and appends them to the event log."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from core import clock
from core.connections import Connections
from core.weather.batches import batches_of
from core.weather.providers import OPEN_METEO_ARCHIVE
from core.weather.topics import BACKFILL, by_location
from ingest.backfill import plan
from ingest.backfill.archive import Archive, OnWait
from ingest.backfill.plan import Days
from ingest.importer.writer import APPEND_TIMEOUT_SECONDS
from stores import backfills


@dataclass
class Backfill:
    """What a backfill has to do, and what it has done so far."""

    requested: list[Days]
    requests: list[Days] = field(default_factory=list)
    """The missing days, in parts that each fit into one request."""
    earlier_days: int = 0
    """The number of requested days that an earlier run has fetched."""
    stored_days: int = 0
    stored_readings: int = 0
    unavailable: list[Days] = field(default_factory=list)
    """The days that the archive does not have yet."""
    warnings: list[str] = field(default_factory=list)
    """Messages about values that were left out."""

    def add_unavailable(self, days: Days) -> None:
        """Adds the days to `unavailable`, joined with any that are next to them."""
        for other in [other for other in self.unavailable if other.location == days.location]:
            if other.end == days.start or days.end == other.start:
                self.unavailable.remove(other)
                days = replace(days, first=min(days.first, other.first), last=max(days.last, other.last))
        self.unavailable.append(days)


async def prepare(
    connections: Connections,
    archive: Archive,
    ids: Sequence[str],
    first: date,
    last: date | None,
    again: bool,
) -> Backfill:
    """Checks the input and plans the requests, without contacting the archive. `again` skips no day."""
    now, read = clock.now(), connections.database.read
    locations = await read(plan.find_locations, ids)
    backfill = Backfill([plan.requested_days(location, first, last, now) for location in locations])
    days_per_request = archive.days_per_request
    for requested in backfill.requested:
        # The archive fills the rest of today with a forecast, which must not be stored as past weather.
        past, today = requested.divide_at(now)
        if today:
            backfill.add_unavailable(today)
        if past:
            missing = [past] if again else await read(plan.missing_days, past, connections.settings, now)
            backfill.earlier_days += len(past) - sum(map(len, missing))
            backfill.requests += [part for days in missing for part in days.split(days_per_request)]
    return backfill


async def fetch_days(
    connections: Connections, archive: Archive, backfill: Backfill, days: Days, on_wait: OnWait
) -> Days | None:
    """Makes one of the backfill's requests, and returns the days that it stored.

    A day that the archive has only the start of is not stored, because its totals would be wrong.
    """
    hours = await archive.fetch(days, on_wait)
    backfill.warnings += hours.warnings
    complete, unavailable = days.divide_at(
        days.start if hours.complete_until is None else hours.complete_until
    )
    if complete and len(readings := hours.readings.between(complete.start, complete.end)):
        location = days.location.id
        batches = batches_of(readings, OPEN_METEO_ARCHIVE, location)
        await connections.log.append(by_location(BACKFILL, batches), APPEND_TIMEOUT_SECONDS)
        # After a crash just before this write, the days are fetched again and discarded as duplicates.
        fetched = backfills.FetchedRange(complete.start, complete.end, batches[0].received_at)
        await connections.database.write(backfills.add, location, fetched)
        backfill.stored_days += len(complete)
        backfill.stored_readings += len(readings)
    else:
        complete, unavailable = None, days
    if unavailable:
        backfill.add_unavailable(unavailable)
    return complete
