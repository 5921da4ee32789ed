"""Checks what was asked for, and exports it."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple, cast
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from barograph.exporting.history import Step, pages, trimming_notices
from barograph.exporting.spool import Page, Spool
from barograph.exporting.target import writer_for, written_whole
from barograph.time_flags import parse_time
from core import clock
from core.connections import Connections
from core.errors import BadInputError
from core.weather.topics import BACKFILL, READINGS
from core.weather.validation import EARLIEST, MAX_AHEAD
from ingest.readers.csv.sheet import MAX_COLUMNS
from stores.history.spans import Span
from stores.registration import known_location, known_station
from workers import pipeline


class Request(NamedTuple):
    """The arguments of an export. `since` and `until` are the raw values of `--from` and `--to`."""

    path: Path
    stations: Sequence[str]
    since: str | None
    until: str | None
    step: Step


def checked_step(text: str) -> Step:
    try:
        return Step(text.lower())
    except ValueError:
        raise BadInputError(f"there is no --step {text!r:.40}; use one of {', '.join(Step)}") from None


async def export(connections: Connections, request: Request, progress: Callable[[float], None]) -> list[str]:
    """Writes the file, and returns the lines to print. `progress` receives the fraction that is done."""
    write, database = writer_for(request.path), connections.database
    zones = await database.read(_spans_and_zones, request)
    notices = []
    # The spool is created next to the output file, because the system's temporary folder may be in memory.
    with written_whole(request.path) as file, TemporaryFile(dir=Path(file.name).parent) as temporary:
        spool = Spool(cast(BinaryIO, temporary))
        for number, (span, zone) in enumerate(zones.items()):
            rows_before = spool.rows
            async for readings, fraction in pages(database, span, zone, request.step):
                spool.add(span.source, readings)
                progress((number + fraction) / len(zones) / 2)
            if spool.rows == rows_before:
                within = " in that range" if request.since or request.until else ""
                notices.append(f"Station {span.source} has nothing to export{within}.")
            notices += await database.read_history(trimming_notices, span, request.step)
        # The file is written in a thread so that Ctrl-C can interrupt the export. The thread then fails on
        # the closed files and ends.
        await asyncio.to_thread(write, file, spool.names(), _with_progress(spool, progress))
    if request.path.suffix.lower() == ".csv" and len(spool.names()) + 2 > MAX_COLUMNS:
        notices.append(f"`import` reads at most {MAX_COLUMNS:,} columns; to use it, export fewer stations.")
    if await _has_pending_readings(connections, found_nothing=not spool.rows):
        notices.append(
            "Some readings are still waiting in the log. They can be exported once a server has run."
        )
    noun = "reading" if request.step is Step.RAW else request.step
    return [f"Wrote {spool.rows} {noun}{'' if spool.rows == 1 else 's'} to {request.path}.", *notices]


def _spans_and_zones(connection: Connection, request: Request) -> dict[Span, str]:
    """Maps each station's time range to the name of its time zone, in the order of the station codes."""
    zones, latest = {}, clock.now() + MAX_AHEAD + 1
    for station in sorted(
        (known_station(connection, code) for code in request.stations), key=lambda station: station.code
    ):
        zone_name = known_location(connection, station.location).time_zone
        start, stop = EARLIEST, latest
        if request.since is not None:
            start = parse_time("--from", request.since, ZoneInfo(zone_name))
        if request.until is not None:
            stop = parse_time("--to", request.until, ZoneInfo(zone_name), whole_day=True)
        if start >= stop and request.since and request.until:
            raise BadInputError("--to must be later than --from; a reading at the time of --to is left out")
        span = Span(station.location, station.code, max(start, EARLIEST), min(stop, latest))
        if span.start >= span.stop:
            raise BadInputError("no reading can lie in that range: it is in the future or before 1800")
        zones[span] = zone_name
    return zones


def _with_progress(spool: Spool, progress: Callable[[float], None]) -> Iterator[Page]:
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
