"""Reads a row's time from its cells, and places local times on the world's clock."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial
from operator import itemgetter
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from core.clock import DAY, Millis, to_datetime
from core.errors import BadInputError
from core.weather.columns import Integers
from ingest.readers.csv.dates import Offset, clock_of_parts, day_start, parse_clock, parse_count, parse_date
from ingest.readers.csv.header import Header
from ingest.readers.csv.headings import Heading, key_of
from ingest.readers.csv.options import CsvOptions, DateOrder
from ingest.readers.csv.sheet import Record

WallReader = Callable[[list[str]], tuple[Millis, Offset]]
"""Gives the time on the wall, as if it were UTC, or raises ValueError."""

_REMEMBERED = 4096
_COUNT = re.compile(r"\d+(?:[.,]\d*)?")
_CLOCK_START = re.compile(
    r"(?<!\d)\d\d?:|(?<=\d[Tt])\d|(?<=\s)\d\d?(?:\.\d\d){1,2}$|(?<=\s)\d\d? ?[AaPp][Mm]$"
)
_ISO_WALL = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,3})?)?"
_ISO_TIME = re.compile(rf"{_ISO_WALL}(Z|[-+][0-9]{{2}}:[0-9]{{2}}|)")


class NoSuchTimeError(Exception):
    """The time is well written, but the zone's clocks never showed it."""


def choose_zone(header: Header, options: CsvOptions) -> tuple[tzinfo, str]:
    """The zone of times with no offset, and who says so."""
    given = _zone(options.zone) if options.zone else None
    for heading in header.time:
        if re.fullmatch(r"[A-Z]\w+/[A-Z][\w/+-]+", heading.note) and heading.note in available_timezones():
            return ZoneInfo(heading.note), "as the header says"
        if match := re.search(r"(?:utc|gmt)(?: ?[-+−][\d:]+)?", f"{heading.text} {heading.note}".casefold()):
            return _fixed_zone(match[0]), "as the header says"
    if header.export:
        return UTC, "the export's own" + (", so --tz does not apply" if given else "")
    return (
        (given, "from --tz") if given else (_zone(options.location_zone), "the location's; --tz overrides it")
    )


def _zone(name: str) -> tzinfo:
    if re.fullmatch(r"(?i)utc|gmt|z|(utc|gmt)?[-+][\d:]+", name):
        return _fixed_zone(name)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise BadInputError(f"{name!r} is not a time zone; use a name such as --tz Europe/Berlin") from None


def _fixed_zone(name: str) -> tzinfo:
    try:
        return timezone(timedelta(milliseconds=int(parse_clock(f"0:00 {name}")[1] or 0)))
    except ValueError:
        raise BadInputError(f"{name!r} is not an offset from UTC; write it like UTC+01:00") from None


def has_split_date(time: Sequence[Heading], sample: Sequence[list[str]]) -> bool:
    """Whether the time starts with a year, a month and a day, rather than with a date."""
    years = [cells[time[0].index].strip() for cells in sample]
    return len(time) >= 3 and any(re.fullmatch(r"\d{1,4}([.,]0*)?", year) for year in years)


def wall_reader(header: Header, split_date: bool, order: DateOrder, received_at: Millis) -> WallReader:
    indexes = [heading.index for heading in header.time]
    this_year = to_datetime(received_at).year
    read_date = lru_cache(_REMEMBERED)(partial(parse_date, order=order, this_year=this_year))
    read_day = lru_cache(_REMEMBERED)(partial(day_start, this_year=this_year))
    read_clock = lru_cache(_REMEMBERED)(clock_of_parts)

    def read_whole(text: str) -> tuple[Millis, Offset]:
        text = text.strip()
        if _COUNT.fullmatch(text):
            return parse_count(text, received_at)
        if match := _CLOCK_START.search(text):
            elapsed, offset = read_clock(text[match.start() :])
            return read_date(text[: match.start()]) + elapsed, offset
        return read_date(text), None

    if len(indexes) == 1:
        return _with_zone_column(header, lambda cells: read_whole(cells[indexes[0]]))
    pick = itemgetter(*indexes)
    read_midnight = lru_cache(_REMEMBERED)(read_whole)

    def read_parts(cells: list[str]) -> tuple[Millis, Offset]:
        parts = pick(cells)
        if split_date:
            start, clock = read_day(*parts[:3]), parts[3:]
        else:
            start, clock = read_midnight(parts[0])[0] // DAY * DAY, parts[1:]
        elapsed, offset = read_clock(*clock) if clock else (0, None)
        return start + elapsed, offset

    return _with_zone_column(header, read_parts)


def iso_walls(block: Sequence[Record], header: Header) -> tuple[Integers, int | None] | None:
    """The fast path: all the wall times and their offset, if they are good ISO 8601 and share the offset."""
    if len(header.time) > 1 or zone_column(header):
        return None
    index = header.time[0].index
    if not (first := _ISO_TIME.fullmatch(block[0][1][index])):
        return None
    ending = f"{first[1]}\n"
    text = "\n".join([cells[index] for _, cells in block]) + "\n"
    if not re.fullmatch(f"(?:{_ISO_WALL}{re.escape(ending)})+", text):
        return None
    try:
        walls = np.array(text.split(ending)[:-1], "datetime64[ms]").astype(np.int64)
        offset = int(parse_clock(f"0:00{first[1]}")[1] or 0) if first[1] else None
    except ValueError:
        return None
    # A quoted cell may hold a line break, and so two times.
    return (walls, offset) if len(walls) == len(block) else None


def zone_column(header: Header) -> Heading | None:
    return next((each for each in header.headings if key_of(each.text) in ("timezone", "tz")), None)


def _with_zone_column(header: Header, read: WallReader) -> WallReader:
    """FMI's older files say `UTC` in a column of its own."""
    heading = zone_column(header)
    if heading is None:
        return read

    @lru_cache(_REMEMBERED)
    def read_zone(text: str) -> Offset:
        try:
            return parse_clock(f"0:00 {text}")[1]
        except ValueError:
            return text.strip()

    def read_with_zone(cells: list[str]) -> tuple[Millis, Offset]:
        wall, offset = read(cells)
        return wall, read_zone(cells[heading.index]) if offset is None else offset

    return read_with_zone


class LocalClock:
    """Places wall times in a zone. Where clocks go back, the order of the rows tells the two hours apart."""

    def __init__(self, zone: tzinfo, newest_first: bool) -> None:
        self._zone = zone
        self._newest_first = newest_first
        self._steady_offset = lru_cache(_REMEMBERED)(self._offset_all_day)
        self._repeated: set[Millis] = set()
        self._previous = 0
        self._turned_back = False

    def instant(self, wall: Millis, offset: Offset) -> Millis:
        if offset is None:
            offset = self._steady_offset(wall // DAY)
            if offset is None:
                offset = self._offset_near_change(wall)
        elif isinstance(offset, str):
            offset = self._offset_named(wall, offset)
        return wall - offset

    def steady_instants(self, walls: Integers, offset: int | None) -> Integers | None:
        """None if the clocks change on one of these days, when each time must go through `instant`."""
        if offset is not None:
            return walls - offset
        days, positions = np.unique(walls // DAY, return_inverse=True)
        offsets = list(map(self._steady_offset, days.tolist()))
        return None if None in offsets else walls - np.array(offsets, np.int64)[positions]

    def _local(self, wall: Millis, fold: int) -> datetime:
        return to_datetime(wall).replace(tzinfo=self._zone, fold=fold)

    def _offset(self, wall: Millis, fold: int) -> int:
        return (self._local(wall, fold).utcoffset() or timedelta()) // timedelta(milliseconds=1)

    def _offset_all_day(self, day: int) -> int | None:
        offset = self._offset(day * DAY, 0)
        return offset if offset == self._offset((day + 1) * DAY - 1, 1) else None

    def _offset_named(self, wall: Millis, name: str) -> int:
        if name == str(self._zone):
            return wall - self.instant(wall, None)
        for fold in (0, 1):
            if self._local(wall, fold).tzname() == name:
                return self._offset(wall, fold)
        raise NoSuchTimeError(f"is marked {name[:40]!r}, unlike {self._zone} then; name its zone with --tz")

    def _offset_near_change(self, wall: Millis) -> int:
        before, after = self._offset(wall, 0), self._offset(wall, 1)
        if before == after:
            return before
        if before < after:
            raise NoSuchTimeError(
                f"was skipped when clocks went forward in {self._zone}; "
                "if the station ignores summer time, use its offset, such as --tz UTC+01:00"
            )
        if abs(wall - self._previous) > DAY:
            self._repeated.clear()
            self._turned_back = False
        elif wall != self._previous and (wall > self._previous) == self._newest_first:
            self._turned_back = True
        second_pass = self._turned_back or wall in self._repeated
        self._repeated.add(wall)
        self._previous = wall
        return before if second_pass == self._newest_first else after
