"""The command `barograph backfill`, which fetches past weather from Open-Meteo's archive."""

import sys
from datetime import date
from math import ceil
from typing import TYPE_CHECKING, Annotated

import typer

from barograph.cli.common import progress_bars, with_connections
from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.errors import BarographError

if TYPE_CHECKING:
    from core.connections import Connections
    from ingest.backfill.archive import Archive
    from ingest.backfill.run import Backfill

TERMS_URL = "https://open-meteo.com/en/terms"
# Shorter waits for the quota come before almost every request, so only the progress bar shows them.
MIN_REPORTED_WAIT = 5 * SECOND
MAX_WARNINGS = 10


def backfill(
    locations: Annotated[
        list[str],
        typer.Argument(
            metavar="LOCATION...",
            help="GeoNames ids, ICAO codes, sites' ids, or points such as geo:44.43,-110.59.",
        ),
    ],
    since: Annotated[
        str, typer.Option("--from", metavar="DATE", help="The first local day, from 1940-01-01 on.")
    ],
    until: Annotated[
        str | None, typer.Option("--to", metavar="DATE", help="The last local day. The default is yesterday.")
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also fetch the days that an earlier run has fetched.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the calls and the time needed, and contact nobody.")
    ] = False,
) -> None:
    """Fetch modelled past weather from Open-Meteo's archive. It appears once a server has processed it."""
    from ingest.backfill.plan import parse_dates

    first, last = parse_dates(since, until)
    with_connections(lambda connections: _run(connections, locations, first, last, again, dry_run))


async def _run(
    connections: "Connections", ids: list[str], first: date, last: date | None, again: bool, dry_run: bool
) -> None:
    from ingest.backfill.archive import Archive
    from ingest.backfill.plan import count, retention_warning
    from ingest.backfill.run import prepare
    from ingest.crawlers.client import open_session

    await _load_towns_if_needed(connections, ids)
    async with open_session(connections.settings.provider_contact) as session:
        archive = Archive(connections, session)
        job = await prepare(connections, archive, ids, first, last, again)
        if job.earlier_days:
            _say(f"Skipping {count(job.earlier_days, 'day')} that an earlier run has fetched.")
        if not job.requests:
            _say("There is nothing to fetch.")
            _report(job)
            return
        await _announce(archive, job, dry_run)
        if warning := retention_warning(job.requests, connections.settings, clock.now()):
            _warn(warning)
        if dry_run:
            return
        try:
            await _fetch(connections, archive, job)
        except BaseException as error:
            _report(job)
            # This follows Ctrl-C and errors alike. A bug's traceback needs no advice.
            if isinstance(error, BarographError) or not isinstance(error, Exception):
                _say("Stopped early. Run the command again to fetch the remaining days.")
            raise
        _report(job)


async def _load_towns_if_needed(connections: "Connections", ids: list[str]) -> None:
    """A server loads the small towns after its first start, but a backfill may come before that."""
    from stores.locations import by_ids, seeding
    from workers import places

    read = connections.database.read
    geonames_ids = {id for id in ids if id.isascii() and id.isdigit()}
    if len(await read(by_ids, geonames_ids)) < len(geonames_ids) and await read(
        seeding.lacks_towns, connections.settings.min_population
    ):
        _say("Loading the small towns first, which is needed only once.")
        await places.load(connections, in_background=False)


async def _announce(archive: "Archive", job: "Backfill", dry_run: bool) -> None:
    from ingest.backfill.archive import calls_for
    from ingest.backfill.plan import count

    terms = "Your API key's plan applies" if archive.has_key else "It is free for non-commercial use only"
    waiting = await archive.time_waiting_for_quota(job.requests)
    places = len({days.location for days in job.requests})
    _say(
        f"{'Would fetch' if dry_run else 'Fetching'} {count(sum(map(len, job.requests)), 'day')} of modelled "
        f"weather for {count(places, 'location')} from Open-Meteo's archive at {archive.host}."
    )
    _say(f"{terms} ({TERMS_URL}). The data is under CC BY 4.0, so credit Open-Meteo.com where you show it.")
    _say(
        f"This takes {count(len(job.requests), 'request')}, which Open-Meteo counts as "
        f"{count(ceil(sum(map(calls_for, job.requests))), 'call')}. "
        + (
            f"Staying within the quota takes about {_duration(waiting)}."
            if waiting
            else "The quota allows that now."
        )
    )


async def _fetch(connections: "Connections", archive: "Archive", job: "Backfill") -> None:
    from ingest.backfill.run import fetch_days

    total, done = sum(map(len, job.requests)), 0
    with progress_bars() as progress:
        bar = progress.add_task("Fetching", total=total)

        def show_wait(duration: Millis, error: str | None) -> None:
            progress.update(bar, description="Waiting to try again" if error else "Waiting for the quota")
            if error:
                _warn(f"the request failed, and is tried again in {_duration(duration)}: {error}")
            elif progress.disable and duration >= MIN_REPORTED_WAIT:
                _report_progress(f"Waiting {_duration(duration)} for the quota.")

        for days in job.requests:
            stored = await fetch_days(connections, archive, job, days, show_wait)
            done += len(days)
            progress.update(bar, completed=done, description="Fetching")
            if progress.disable and stored:
                _report_progress(f"{done * 100 // total:3}%  {days.location.name}: {stored}")


def _report(job: "Backfill") -> None:
    from ingest.backfill.plan import count

    for warning in job.warnings[:MAX_WARNINGS]:
        _warn(f"{warning}, so it is left out")
    if len(job.warnings) > MAX_WARNINGS:
        _warn(f"… and {len(job.warnings) - MAX_WARNINGS:,} more like these")
    if job.stored_days:
        _say(
            f"Stored {count(job.stored_readings, 'hourly reading')} for {count(job.stored_days, 'day')}. "
            "They appear once a server has processed them."
        )
    for days in job.unavailable:
        _say(f"The archive does not have {days} for {days.location.name} yet. A later run will fetch that.")


def _duration(duration: Millis) -> str:
    from ingest.backfill.plan import count

    for length, unit in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        if duration >= 2 * length:
            return count(round(duration / length), unit)
    return count(ceil(duration / SECOND), "second")


def _say(line: str) -> None:
    # A backfill can take hours, so a line must not wait in a pipe's buffer.
    print(line, flush=True)


def _report_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _warn(message: str) -> None:
    print(f"barograph: warning: {message}", file=sys.stderr, flush=True)
