"""Checks a backfill's locations and dates, and works out which of those days have not been fetched yet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from sqlalchemy import Connection

from core.clock import DAY, Millis
from core.errors import BadInputError
from core.settings import Settings
from core.weather.local_time import local_day, midnight
from core.weather.providers import OPEN_METEO_ARCHIVE
from stores import backfills
from stores.history.spans import Origin
from stores.locations import Location, names, points, search
from stores.readings import retractions
from stores.stations.registration import UnknownIdError, require_location

FIRST_DAY = date(1940, 1, 1)
MAX_LOCATIONS = 1000
MAX_SUGGESTIONS = 5
MAX_SEARCH_LENGTH = 100

_ONE_DAY = timedelta(days=1)
_Interval = tuple[Millis, Millis]
"""A start time, which is included, and an end time, which is not."""


@dataclass(frozen=True)
class Days:
    """Consecutive local days of one location, from `first` to `last` inclusive."""

    location: Location
    first: date
    last: date

    def __len__(self) -> int:
        return (self.last - self.first).days + 1

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"

    @property
    def start(self) -> Millis:
        return midnight(self.first, self.location.time_zone)

    @property
    def end(self) -> Millis:
        return midnight(self.last + _ONE_DAY, self.location.time_zone)

    def split(self, size: int) -> Iterator["Days"]:
        for offset in range(0, len(self), size):
            first = self.first + timedelta(days=offset)
            yield replace(self, first=first, last=min(self.last, first + timedelta(days=size - 1)))

    def divide_at(self, time: Millis) -> tuple["Days | None", "Days | None"]:
        """Returns the days that have ended by that time, and the others."""
        day = local_day(time, self.location.time_zone).date
        return (
            replace(self, last=min(self.last, day - _ONE_DAY)) if day > self.first else None,
            replace(self, first=max(self.first, day)) if day <= self.last else None,
        )


def parse_dates(since: str, until: str | None) -> tuple[date, date | None]:
    """Parses the values of `--from` and `--to`."""
    first, last = _parse_date("--from", since), None if until is None else _parse_date("--to", until)
    if first < FIRST_DAY:
        raise BadInputError(f"--from {first} is too early; the archive begins on {FIRST_DAY}")
    if last is not None and last < first:
        raise BadInputError(f"--from {first} is after --to {last}; swap them")
    return first, last


def _parse_date(flag: str, text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise BadInputError(f"{flag} {text!r:.80} is not a date such as 2026-03-01") from None


def requested_days(location: Location, first: date, last: date | None, now: Millis) -> Days:
    """Checks the dates against the location's own date. `last` defaults to its yesterday."""
    today = local_day(now, location.time_zone).date
    for flag, day in (("--from", first), ("--to", last)):
        if day is not None and day > today:
            raise BadInputError(f"{flag} {day} is in the future; it is {today} in {location.name}")
    if last is None and first == today:
        raise BadInputError(f"--from {first} is today in {location.name}; only past days can be fetched")
    return Days(location, first, last or today - _ONE_DAY)


def find_locations(connection: Connection, ids: Sequence[str]) -> list[Location]:
    """Returns each location once, in the order given."""
    if len(ids) > MAX_LOCATIONS:
        raise BadInputError(f"give at most {MAX_LOCATIONS:,} locations at a time, not {len(ids):,}")
    found = []
    for id in ids:
        try:
            found.append(require_location(connection, id))
        except UnknownIdError:
            if not (suggestions := _suggestions(connection, id)):
                raise
            raise UnknownIdError(
                f"there is no location with the id {id!r:.80}; did you mean {' or '.join(suggestions)}?"
            ) from None
    return list(dict.fromkeys(found))


def _suggestions(connection: Connection, text: str) -> list[str]:
    if point := points.from_id(points.ID_PREFIX + text):
        return [point.id]
    # Digits alone are a mistyped GeoNames id, which no name resembles.
    if len(text) > MAX_SEARCH_LENGTH or re.fullmatch(r"\d*", normalized := names.normalize(text)):
        return []
    query = search.Search(normalized, first=MAX_SUGGESTIONS, commas=names.comma_positions(text))
    return [
        f"{match.id} ({', '.join(filter(None, (match.name, match.region, match.country)))})"
        for match in search.find(connection, query)
    ]


def missing_days(connection: Connection, requested: Days, settings: Settings, now: Millis) -> list[Days]:
    """Returns the days that were never fetched, or that were deleted or have expired since, oldest first."""
    location = requested.location
    deletions = retractions.by_origin(connection, [location.id])[Origin(location.id, OPEN_METEO_ARCHIVE)]
    summary_days = settings.keep_hourly_days or settings.keep_daily_days
    stored: list[_Interval] = []
    for start, end, received_at in backfills.of_location(connection, location.id):
        # Retention deletes old summaries only once their readings have expired, counted from their arrival.
        if summary_days and received_at < now - (settings.effective_readings_days or summary_days) * DAY:
            start = max(start, local_day(now - summary_days * DAY, location.time_zone).start)
        deleted = [
            (deletion.start, deletion.end) for deletion in deletions if deletion.received_at >= received_at
        ]
        stored += _subtract((start, end), deleted)

    missing: list[Days] = []
    for start, end in _subtract((requested.start, requested.end), stored):
        first, last = (local_day(time, location.time_zone).date for time in (start, end - 1))
        if missing and first <= missing[-1].last + _ONE_DAY:
            first = missing.pop().first
        missing.append(Days(location, first, last))
    return missing


def _subtract(whole: _Interval, parts: Iterable[_Interval]) -> Iterator[_Interval]:
    """Yields what remains of `whole` without the parts, which may overlap each other."""
    start, end = whole
    for part_start, part_end in sorted(parts):
        if start < min(part_start, end):
            yield start, min(part_start, end)
        start = max(start, part_end)
    if start < end:
        yield start, end


def retention_warning(requested: Iterable[Days], settings: Settings, now: Millis) -> str | None:
    """Returns a warning if the retention settings will delete the summaries of some of these days."""
    start = min(days.start for days in requested)
    for variable, limit, loss in (
        ("BAROGRAPH_KEEP_DAILY_DAYS", settings.keep_daily_days, "all weather"),
        ("BAROGRAPH_KEEP_HOURLY_DAYS", settings.keep_hourly_days, "the hourly weather"),
    ):
        if limit and start < now - limit * DAY:
            return (
                f"{variable} is {limit}, so of the days that are older than that, {loss} will be deleted "
                f"{count(settings.effective_readings_days or limit, 'day')} after it is fetched; "
                "raise or unset it to keep them"
            )
    return None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
