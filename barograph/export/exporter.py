"""Runs an export: validates the request, reads each station's readings or summaries, and writes the file.

A summary aggregates the readings of one hour, day, month or year. Old readings are trimmed (deleted by
retention), which leaves only their summaries. Rows are read from the database a page at a time into a spool
(a temporary file), and then written from there. A `Span` is a time range of one station's data, and
`span.source` identifies the station.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from datetime import date
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple, cast
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection, Table, func, select

from barograph.admin.time_options import parse_time
from barograph.export.output import atomic_write, writer_for
from barograph.export.spool import Page, Spool
from core import clock
from core.clock import DAY, HOUR, Millis, rfc3339
from core.connections import Connections
from core.database.base import Database
from core.errors import BadInputError
from core.weather.columns import Columns
from core.weather.events import CONDITION, CONDITION_CODES
from core.weather.local_time import local_day
from core.weather.topics import BACKFILL, READINGS
from core.weather.validation import EARLIEST_TIME, MAX_CLOCK_SKEW
from ingest.parsers.csv.records import MAX_COLUMNS
from stores.history import periods, summaries
from stores.history.spans import Span
from stores.history.summaries import Day, Hour
from stores.readings import series
from stores.stations.registration import require_location, require_station
from workers import pipeline

_RAW_PAGE_ROWS = 5000
_HOURLY_PAGE_DURATION = 20 * DAY


class Step(StrEnum):
    """The resolution of an export: raw readings, or one summary for each period."""

    RAW = "raw"
    HOUR = "hour"
    DAY = "day"
    MONTH = "month"
    YEAR = "year"


class ExportRequest(NamedTuple):
    """The arguments of an export. `since` and `until` are the raw values of `--from` and `--to`."""

    path: Path
    stations: Sequence[str]
    since: str | None
    until: str | None
    step: Step


class Extent(NamedTuple):
    """The time range for which a station has stored data."""

    start: Millis
    end: Millis

    def fraction_before(self, time: Millis) -> float:
        return min(1.0, max(0.0, (time - self.start) / (self.end - self.start)))


_CALENDAR_READERS: dict[Step, Callable[[Connection, Sequence[Span]], list[list[Day]]]] = {
    Step.DAY: summaries.days_within,
    Step.MONTH: periods.months_within,
    Step.YEAR: periods.years_within,
}


def parse_step(text: str) -> Step:
    try:
        return Step(text.lower())
    except ValueError:
        raise BadInputError(f"there is no --step {text!r:.40}; use one of {', '.join(Step)}") from None


async def export(
    connections: Connections, request: ExportRequest, progress: Callable[[float], None]
) -> list[str]:
    """Writes the file, and returns the lines to print. `progress` receives the fraction that is done."""
    write, database = writer_for(request.path), connections.database
    zone_by_span = await database.read(_spans_and_zones, request)
    notices = []
    # The spool is created next to the output file, because the system's temporary folder may be in memory.
    with atomic_write(request.path) as file, TemporaryFile(dir=Path(file.name).parent) as temporary:
        spool = Spool(cast(BinaryIO, temporary))
        for index, (span, zone) in enumerate(zone_by_span.items()):
            rows_before = spool.rows
            async for readings, fraction in read_pages(database, span, zone, request.step):
                spool.add(span.source, readings)
                # Reading is the first half of the progress, and writing is the second.
                progress((index + fraction) / len(zone_by_span) / 2)
            if spool.rows == rows_before:
                range_note = " in that range" if request.since or request.until else ""
                notices.append(f"Station {span.source} has nothing to export{range_note}.")
            notices += await database.read_heavy(trimming_notices, span, request.step)
        # The file is written in a thread so that Ctrl-C can interrupt the export. The thread then fails on
        # the closed files and ends.
        await asyncio.to_thread(write, file, spool.names(), _with_progress(spool, progress))
    # The file also has the two columns `time` and `station`.
    if request.path.suffix.lower() == ".csv" and len(spool.names()) + 2 > MAX_COLUMNS:
        notices.append(f"`import` reads at most {MAX_COLUMNS:,} columns; to use it, export fewer stations.")
    if await _has_pending_readings(connections, found_nothing=not spool.rows):
        notices.append(
            "Some readings are still waiting in the log. They can be exported once a server has run."
        )
    noun = "reading" if request.step is Step.RAW else request.step
    return [f"Wrote {spool.rows} {noun}{'' if spool.rows == 1 else 's'} to {request.path}.", *notices]


def _spans_and_zones(connection: Connection, request: ExportRequest) -> dict[Span, str]:
    """Maps each station's time range to the name of its time zone, in the order of the station codes."""
    zone_by_span, latest = {}, clock.now() + MAX_CLOCK_SKEW + 1
    for station in sorted(
        (require_station(connection, code) for code in request.stations), key=lambda station: station.code
    ):
        zone_name = require_location(connection, station.location).time_zone
        start, stop = EARLIEST_TIME, latest
        if request.since is not None:
            start = parse_time("--from", request.since, ZoneInfo(zone_name))
        if request.until is not None:
            stop = parse_time("--to", request.until, ZoneInfo(zone_name), whole_day=True)
        if start >= stop and request.since and request.until:
            raise BadInputError("--to must be later than --from; a reading at the time of --to is left out")
        span = Span(station.location, station.code, max(start, EARLIEST_TIME), min(stop, latest))
        if span.start >= span.stop:
            raise BadInputError("that range cannot contain readings: it is in the future or before 1800")
        zone_by_span[span] = zone_name
    return zone_by_span


def _with_progress(spool: Spool, progress: Callable[[float], None]) -> Iterator[Page]:
    """Yields the spool's pages, and reports progress from 0.5 to 1 as they are written."""
    written = 0
    for page in spool.pages():
        yield page
        written += len(page.readings)
        progress((1 + written / spool.rows) / 2)


async def _has_pending_readings(connections: Connections, found_nothing: bool) -> bool:
    """Whether the event log holds unprocessed readings that the user should be told about."""
    # A few live readings are always in transit, so they matter only if they may explain an empty file.
    topics = [BACKFILL, READINGS] if found_nothing else [BACKFILL]
    return any([await connections.log.lag(pipeline.NAME, topic) for topic in topics])


async def read_pages(
    database: Database, span: Span, zone: str, step: Step
) -> AsyncIterator[tuple[Columns, float]]:
    """Yields one station's rows in time order, a page at a time, each with the fraction that is done.

    `zone` is the station's time zone. A summary whose period only partly overlaps the span is included whole.
    """
    # A month or year may overlap the span even though none of its readings lie in the span.
    margin = 366 * DAY if step in (Step.MONTH, Step.YEAR) else 0
    search_span = span._replace(start=span.start - margin, stop=span.stop + margin)
    extent = await database.read_heavy(_read_extent, summaries.days, search_span, only_trimmed=False)
    if step is Step.RAW:
        start: Millis | None = span.start
        while start is not None:
            readings, start = await database.read_heavy(
                series.page, span._replace(start=start), _RAW_PAGE_ROWS
            )
            yield readings, extent.fraction_before(start) if extent and start is not None else 1.0
    elif extent and step is Step.HOUR:
        for page_start in range(
            max(extent.start, span.start - HOUR), min(extent.end, span.stop), _HOURLY_PAGE_DURATION
        ):
            window = span._replace(start=page_start, stop=page_start + _HOURLY_PAGE_DURATION)
            [hours] = await database.read_heavy(summaries.hours_within, [window])
            yield _as_columns(hours, span), extent.fraction_before(window.stop)
    elif extent:
        years = range(local_day(extent.start, zone).date.year, local_day(extent.end - 1, zone).date.year + 1)
        for years_done, year in enumerate(years, 1):
            # Days, months and years are looked up by date ordinal rather than by timestamp.
            window = span._replace(start=date(year, 1, 1).toordinal(), stop=date(year + 1, 1, 1).toordinal())
            [rows] = await database.read_heavy(_CALENDAR_READERS[step], [window])
            yield _as_columns(rows, span), years_done / len(years)


def trimming_notices(connection: Connection, span: Span, step: Step) -> list[str]:
    """Returns notices about the periods where retention has left only summaries coarser than `step`."""
    notices = []
    if step is Step.RAW and (hours := _read_extent(connection, summaries.hours, span, only_trimmed=True)):
        notices.append(_trimming_notice(span, hours, "raw readings", Step.HOUR))
    if step in (Step.RAW, Step.HOUR) and (
        days := _read_extent(connection, summaries.days, span, only_trimmed=True)
    ):
        notices.append(_trimming_notice(span, days, "raw readings and hours", Step.DAY))
    return notices


def _trimming_notice(span: Span, extent: Extent, missing: str, remaining_step: Step) -> str:
    return (
        f"Between {rfc3339(extent.start)} and {rfc3339(extent.end)}, {missing} of {span.source} "
        f"were trimmed. Export what is left of them with --step {remaining_step}."
    )


def _read_extent(connection: Connection, table: Table, span: Span, only_trimmed: bool) -> Extent | None:
    """The time range covered by the rows of `table` (hourly or daily summaries) that overlap the span.

    `only_trimmed` counts only the summaries whose finer data has been trimmed.
    """
    column = table.c
    query = select(func.min(column.starts_at), func.max(column.ends_at)).where(
        column.location == span.location,
        column.source == span.source,
        column.starts_at < span.stop,
        column.ends_at > span.start,
    )
    start, end = connection.execute(query.where(column.trimmed) if only_trimmed else query).one()
    return None if start is None else Extent(start, end)


def _as_columns(period_summaries: Sequence[Hour] | Sequence[Day], span: Span) -> Columns:
    """Converts the summaries that overlap the span to the columnar form of readings, one row per period."""
    overlapping = [
        period for period in period_summaries if period.start < span.stop and period.end > span.start
    ]
    names = {name for period in overlapping for name in period.summary.stats}
    values = {name: [period.summary.value(name) for period in overlapping] for name in names}
    conditions = [period.summary.condition for period in overlapping]
    values[CONDITION] = [CONDITION_CODES[condition] if condition else None for condition in conditions]
    # `stamps` holds three arrays: each reading's time, time of receipt and version. A summary has only a
    # time.
    stamps = np.zeros((3, len(overlapping)), np.int64)
    stamps[0] = [period.start for period in overlapping]
    return Columns.from_mapping(
        stamps, {name: np.array(column_values, np.float64) for name, column_values in values.items()}
    )
