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
"""Returns a row's wall time and its stated UTC offset, or raises ValueError."""

_CACHE_SIZE = 4096
_NUMERIC_TIME = re.compile(r"\d+(?:[.,]\d*)?")
_CLOCK_START = re.compile(
    r"(?<!\d)\d\d?:|(?<=\d[Tt])\d|(?<=\s)\d\d?(?:\.\d\d){1,2}$|(?<=\s)\d\d? ?[AaPp][Mm]$"
)
_ISO_WALL = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,3})?)?"
_ISO_TIME = re.compile(rf"{_ISO_WALL}(Z|[-+][0-9]{{2}}:[0-9]{{2}}|)")


class NoSuchTimeError(Exception):
    """The time is well formed, but never occurred in the time zone."""


def choose_zone(header: Header, options: CsvOptions) -> tuple[tzinfo, str]:
    """Returns the time zone for times without an offset, and a phrase that says where the zone came from."""
    option_zone = _zone(options.zone) if options.zone else None
    for heading in header.time:
        if re.fullmatch(r"[A-Z]\w+/[A-Z][\w/+-]+", heading.note) and heading.note in available_timezones():
            return ZoneInfo(heading.note), "as the header says"
        if match := re.search(r"(?:utc|gmt)(?: ?[-+−][\d:]+)?", f"{heading.text} {heading.note}".casefold()):
            return _fixed_zone(match[0]), "as the header says"
    if header.export:
        return UTC, "the export's own" + (", so --tz does not apply" if option_zone else "")
    return (
        (option_zone, "from --tz")
        if option_zone
        else (_zone(options.location_zone), "the location's; --tz overrides it")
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
    """Whether the date is in three columns (year, month and day) rather than in one."""
    years = [cells[time[0].index].strip() for cells in sample]
    return len(time) >= 3 and any(re.fullmatch(r"\d{1,4}([.,]0*)?", year) for year in years)


def wall_reader(header: Header, split_date: bool, order: DateOrder, received_at: Millis) -> WallReader:
    indexes = [heading.index for heading in header.time]
    this_year = to_datetime(received_at).year
    read_date = lru_cache(_CACHE_SIZE)(partial(parse_date, order=order, this_year=this_year))
    read_day = lru_cache(_CACHE_SIZE)(partial(day_start, this_year=this_year))
    read_clock = lru_cache(_CACHE_SIZE)(clock_of_parts)

    def read_timestamp(text: str) -> tuple[Millis, Offset]:
        text = text.strip()
        if _NUMERIC_TIME.fullmatch(text):
            return parse_count(text, received_at)
        if match := _CLOCK_START.search(text):
            elapsed, offset = read_clock(text[match.start() :])
            return read_date(text[: match.start()]) + elapsed, offset
        return read_date(text), None

    if len(indexes) == 1:
        return _with_zone_column(header, lambda cells: read_timestamp(cells[indexes[0]]))
    pick = itemgetter(*indexes)
    read_midnight = lru_cache(_CACHE_SIZE)(read_timestamp)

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
    """Fast path that parses a whole block of ISO 8601 times with the same UTC offset.

    Returns their wall times and that offset, or None if the block does not qualify.
    """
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
        wall_times = np.array(text.split(ending)[:-1], "datetime64[ms]").astype(np.int64)
        offset = int(parse_clock(f"0:00{first[1]}")[1] or 0) if first[1] else None
    except ValueError:
        return None
    # A quoted cell may contain a line break, and would then count as two times.
    return (wall_times, offset) if len(wall_times) == len(block) else None


def zone_column(header: Header) -> Heading | None:
    return next((heading for heading in header.headings if key_of(heading.text) in ("timezone", "tz")), None)


def _with_zone_column(header: Header, read: WallReader) -> WallReader:
    """Uses the file's time zone column, if it has one. Older files of the Finnish Meteorological Institute
    do.
    """
    heading = zone_column(header)
    if heading is None:
        return read

    @lru_cache(_CACHE_SIZE)
    def read_zone(text: str) -> Offset:
        try:
            return parse_clock(f"0:00 {text}")[1]
        except ValueError:
            return text.strip()

    def read_with_zone(cells: list[str]) -> tuple[Millis, Offset]:
        wall_time, offset = read(cells)
        return wall_time, read_zone(cells[heading.index]) if offset is None else offset

    return read_with_zone


class LocalClock:
    """Converts wall times in one time zone to UTC.

    When daylight saving time ends, one hour occurs twice. The order of the rows shows which occurrence is
    meant.
    """

    def __init__(self, zone: tzinfo, newest_first: bool) -> None:
        self._zone = zone
        self._newest_first = newest_first
        self._cached_day_offset = lru_cache(_CACHE_SIZE)(self._offset_all_day)
        self._repeated: set[Millis] = set()
        self._previous = 0
        self._in_second_pass = False

    def instant(self, wall_time: Millis, offset: Offset) -> Millis:
        if offset is None:
            offset = self._cached_day_offset(wall_time // DAY)
            if offset is None:
                offset = self._offset_near_change(wall_time)
        elif isinstance(offset, str):
            offset = self._offset_for_zone_name(wall_time, offset)
        return wall_time - offset

    def steady_instants(self, wall_times: Integers, offset: int | None) -> Integers | None:
        """Converts many wall times at once.

        Returns None if the UTC offset changes on one of their days. Each time must then be converted with
        `to_utc`.
        """
        if offset is not None:
            return wall_times - offset
        days, positions = np.unique(wall_times // DAY, return_inverse=True)
        offsets = list(map(self._cached_day_offset, days.tolist()))
        return None if None in offsets else wall_times - np.array(offsets, np.int64)[positions]

    def _local(self, wall_time: Millis, fold: int) -> datetime:
        return to_datetime(wall_time).replace(tzinfo=self._zone, fold=fold)

    def _offset(self, wall_time: Millis, fold: int) -> int:
        return (self._local(wall_time, fold).utcoffset() or timedelta()) // timedelta(milliseconds=1)

    def _offset_all_day(self, day: int) -> int | None:
        offset = self._offset(day * DAY, 0)
        return offset if offset == self._offset((day + 1) * DAY - 1, 1) else None

    def _offset_for_zone_name(self, wall_time: Millis, name: str) -> int:
        if name == str(self._zone):
            return wall_time - self.instant(wall_time, None)
        for fold in (0, 1):
            if self._local(wall_time, fold).tzname() == name:
                return self._offset(wall_time, fold)
        raise NoSuchTimeError(f"is marked {name[:40]!r}, unlike {self._zone} then; name its zone with --tz")

    def _offset_near_change(self, wall_time: Millis) -> int:
        """Returns the UTC offset of a wall time on a day when the offset changes."""
        before, after = self._offset(wall_time, 0), self._offset(wall_time, 1)
        if before == after:
            return before
        if before < after:
            raise NoSuchTimeError(
                f"was skipped when clocks went forward in {self._zone}; "
                "if the station ignores summer time, use its offset, such as --tz UTC+01:00"
            )
        if abs(wall_time - self._previous) > DAY:
            self._repeated.clear()
            self._in_second_pass = False
        elif wall_time != self._previous and (wall_time > self._previous) == self._newest_first:
            self._in_second_pass = True
        second_pass = self._in_second_pass or wall_time in self._repeated
        self._repeated.add(wall_time)
        self._previous = wall_time
        return before if second_pass == self._newest_first else after
