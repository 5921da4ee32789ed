"""Parses the dates and times in CSV rows, in many notations, and converts them to UTC.

A wall time is the time on the local clock, in milliseconds since 1970 as if that clock showed UTC. The
`parse_` functions for single values raise ValueError for text that they cannot read. `header.time` lists the
headings of the time columns, and a heading's `note` is its text in brackets.
"""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial
from operator import itemgetter
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis, to_datetime
from core.errors import BadInputError
from core.weather.columns import Integers
from ingest.parsers.csv.header import Header
from ingest.parsers.csv.headings import Heading, normalize_name, split_words
from ingest.parsers.csv.numbers import normalize_text
from ingest.parsers.csv.options import CsvOptions, DateOrder
from ingest.parsers.csv.records import Record

Offset = int | str | None
"""A UTC offset: milliseconds ahead of UTC, an abbreviation such as `CEST`, or None if it is not stated."""

WallTimeParser = Callable[[list[str]], tuple[Millis, Offset]]
"""Returns a row's wall time and its stated UTC offset, or raises ValueError."""

_CACHE_SIZE = 4096

YEAR_LAST_DATE = re.compile(r"\s*(\d\d?)([-./ ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-./ 年] ?(\d\d?)[-./ 月] ?(\d\d?)[.日]?|(\d\d)(\d\d))")
_TIME_OF_DAY = re.compile(
    r"(?:(\d\d?)(?:[:.h](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?)?|(\d\d?)(\d\d)|(\d\d)(\d\d)(\d\d))"
    r" ?(?:([ap])\.? ?m\.?)? ?(?:uhr|(z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?|([a-z]{3,5}))"
)
# The regex groups that hold the hour, the minute and the second, for the forms 9:30:00, 930 and 093000. The
# form 930 has no seconds, so group 3 is listed twice. Group 4 is the fraction of a second.
_TIME_OF_DAY_GROUPS = ((1, 5, 7), (2, 6, 8), (3, 3, 9))

_NUMERIC_TIME = re.compile(r"\d+(?:[.,]\d*)?")
# This finds where the time of day starts in a cell that also holds the date.
_TIME_OF_DAY_START = re.compile(
    r"(?<!\d)\d\d?:|(?<=\d[Tt])\d|(?<=\s)\d\d?(?:\.\d\d){1,2}$|(?<=\s)\d\d? ?[AaPp][Mm]$"
)
_ISO_WALL_TIME = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,3})?)?"
_ISO_TIME = re.compile(rf"{_ISO_WALL_TIME}(Z|[-+][0-9]{{2}}:[0-9]{{2}}|)")

_MONTHS = {
    name: number
    for number, names in enumerate(
        (
            "jan january januar",
            "feb february februar",
            "mar march marz mrz",
            "apr april",
            "may mai",
            "jun june juni",
            "jul july juli",
            "aug august",
            "sep sept september",
            "oct october okt oktober",
            "nov november",
            "dec december dez dezember",
        ),
        1,
    )
    for name in names.split()
}
_UNIX_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()


class NoSuchTimeError(Exception):
    """The time is well formed, but never occurred in the time zone."""


def parse_date(text: str, order: DateOrder, this_year: int) -> Millis:
    """Returns the start of the day, as if the date were in UTC."""
    text = normalize_text(text).rstrip("Tt,_-@ ")
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = filter(None, match.groups())
    elif match := YEAR_LAST_DATE.fullmatch(text.rstrip(".")):
        day, month, year = match.group(1, 3, 4) if order == "dmy" else match.group(3, 1, 4)
    else:
        year, month, day = _split_date_with_month_name(text)
    return day_start(year, month, day, this_year)


def day_start(year: str, month: str, day: str, this_year: int) -> Millis:
    number = _parse_integer(year)
    # A two-digit year means the most recent such year.
    if number < 100:
        number = this_year - (this_year - number) % 100
    month_number = _MONTHS.get("".join(split_words(month))) or _parse_integer(month)
    return (date(number, month_number, _parse_integer(day)).toordinal() - _UNIX_EPOCH) * DAY


def _parse_integer(text: str) -> int:
    """Parses an integer. It accepts `2024.0`, which is how data frame libraries may write 2024."""
    if match := re.fullmatch(r"(\d{1,4})(?:[.,]0*)?", text.strip()):
        return int(match[1])
    raise ValueError(text)


def _split_date_with_month_name(text: str) -> tuple[str, str, str]:
    [month] = [word for word in re.findall(r"[a-z]+", " ".join(split_words(text))) if word in _MONTHS]
    first, last = re.findall(r"\d+", text)
    return (first, month, last) if len(first) == 4 else (last, month, first)


def parse_time_of_day(text: str) -> tuple[Millis, Offset]:
    """Parses a time of day into the time since midnight and its UTC offset. 24:00 is the end of the day."""
    match = _TIME_OF_DAY.fullmatch(normalize_text(text).casefold())
    if not match:
        raise ValueError(text)
    hour, minute, second = (int(match[a] or match[b] or match[c] or 0) for a, b, c in _TIME_OF_DAY_GROUPS)
    am_pm, utc, sign, offset_hours, offset_minutes, abbreviation = match.groups()[9:]
    if am_pm:
        if hour > 12:
            raise ValueError(text)
        hour = hour % 12 + (12 if am_pm == "p" else 0)
    elapsed = hour * HOUR + minute * MINUTE + second * SECOND + int((match[4] or "").ljust(3, "0")[:3])
    if minute > 59 or second > 60 or elapsed > DAY or int(offset_hours or 0) > 14:
        raise ValueError(text)
    if sign:
        offset = int(offset_hours) * HOUR + int(offset_minutes or 0) * MINUTE
        return elapsed, -offset if sign == "-" else offset
    return elapsed, 0 if utc else abbreviation and abbreviation.upper()


def parse_time_of_day_cells(*parts: str) -> tuple[Millis, Offset]:
    """Parses a time of day from one cell, or from separate cells for the hour, minute and second."""
    if len(parts) == 1:
        return parse_time_of_day(re.sub(r"^(\d+)[.,]0$", r"\1", parts[0]))
    return parse_time_of_day(":".join(f"{_parse_integer(part):02}" for part in parts))


def parse_numeric_time(text: str, received_at: Millis) -> tuple[Millis, Offset]:
    """Parses a time that is written as one number.

    That is either digits such as 2024060112, a spreadsheet's serial day number, or seconds or milliseconds
    since 1970.
    """
    whole, _, fraction = text.replace(",", ".").partition(".")
    number = float(f"{whole}.{fraction}")
    # Five digits are a spreadsheet's day number. Twelve that start with a century are a date, not
    # milliseconds.
    if len(whole) == 5:
        return round((number + _SPREADSHEET_EPOCH - _UNIX_EPOCH) * DAY / SECOND) * SECOND, None
    if len(whole) == 13 or (len(whole) == 12 and not whole.startswith(("18", "19", "20"))):
        return round(number), 0
    if len(whole) in (9, 10) and number * SECOND < received_at + DAY:
        return round(number * SECOND), 0
    if len(whole) in (8, 10, 12, 14):
        start = day_start(whole[:4], whole[4:6], whole[6:8], to_datetime(received_at).year)
        return start + parse_time_of_day(whole[8:] or "0")[0], None
    raise ValueError(text)


def choose_zone(header: Header, options: CsvOptions) -> tuple[tzinfo, str]:
    """Returns the time zone for times without an offset, and a phrase that says where the zone came from."""
    option_zone = _zone(options.zone) if options.zone else None
    for heading in header.time:
        if re.fullmatch(r"[A-Z]\w+/[A-Z][\w/+-]+", heading.note) and heading.note in available_timezones():
            return ZoneInfo(heading.note), "as the header says"
        if match := re.search(r"(?:utc|gmt)(?: ?[-+−][\d:]+)?", f"{heading.text} {heading.note}".casefold()):
            return _fixed_zone(match[0]), "as the header says"
    # Other programs' known export formats all use UTC.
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
    """Parses an offset such as `UTC+01:00`, by reading it as the suffix of a time of day."""
    try:
        return timezone(timedelta(milliseconds=int(parse_time_of_day(f"0:00 {name}")[1] or 0)))
    except ValueError:
        raise BadInputError(f"{name!r} is not an offset from UTC; write it like UTC+01:00") from None


def has_split_date(time: Sequence[Heading], sample: Sequence[list[str]]) -> bool:
    """Whether the date is in three columns (year, month and day) rather than in one."""
    years = [cells[time[0].index].strip() for cells in sample]
    return len(time) >= 3 and any(re.fullmatch(r"\d{1,4}([.,]0*)?", year) for year in years)


def wall_time_parser(
    header: Header, split_date: bool, order: DateOrder, received_at: Millis
) -> WallTimeParser:
    indexes = [heading.index for heading in header.time]
    this_year = to_datetime(received_at).year
    read_date = lru_cache(_CACHE_SIZE)(partial(parse_date, order=order, this_year=this_year))
    read_day = lru_cache(_CACHE_SIZE)(partial(day_start, this_year=this_year))
    read_time_of_day = lru_cache(_CACHE_SIZE)(parse_time_of_day_cells)

    def read_timestamp(text: str) -> tuple[Millis, Offset]:
        text = text.strip()
        if _NUMERIC_TIME.fullmatch(text):
            return parse_numeric_time(text, received_at)
        if match := _TIME_OF_DAY_START.search(text):
            elapsed, offset = read_time_of_day(text[match.start() :])
            return read_date(text[: match.start()]) + elapsed, offset
        return read_date(text), None

    if len(indexes) == 1:
        return _with_zone_column(header, lambda cells: read_timestamp(cells[indexes[0]]))
    get_time_cells = itemgetter(*indexes)
    cached_read_timestamp = lru_cache(_CACHE_SIZE)(read_timestamp)

    def read_parts(cells: list[str]) -> tuple[Millis, Offset]:
        parts = get_time_cells(cells)
        if split_date:
            start, clock = read_day(*parts[:3]), parts[3:]
        else:
            start, clock = cached_read_timestamp(parts[0])[0] // DAY * DAY, parts[1:]
        elapsed, offset = read_time_of_day(*clock) if clock else (0, None)
        return start + elapsed, offset

    return _with_zone_column(header, read_parts)


def parse_iso_wall_times(block: Sequence[Record], header: Header) -> tuple[Integers, int | None] | None:
    """Fast path that parses a whole block of rows whose times are in ISO 8601, with the same UTC offset.

    Returns their wall times and that offset, or None if the block does not qualify.
    """
    if len(header.time) > 1 or zone_column(header):
        return None
    index = header.time[0].index
    _, first_cells = block[0]
    if not (first := _ISO_TIME.fullmatch(first_cells[index])):
        return None
    offset_text = first[1]
    ending = f"{offset_text}\n"
    text = "\n".join([cells[index] for _, cells in block]) + "\n"
    if not re.fullmatch(f"(?:{_ISO_WALL_TIME}{re.escape(ending)})+", text):
        return None
    try:
        wall_times = np.array(text.split(ending)[:-1], "datetime64[ms]").astype(np.int64)
        offset = int(parse_time_of_day(f"0:00{offset_text}")[1] or 0) if offset_text else None
    except ValueError:
        return None
    # A quoted cell may contain a line break, and would then count as two times.
    return (wall_times, offset) if len(wall_times) == len(block) else None


def zone_column(header: Header) -> Heading | None:
    return next(
        (heading for heading in header.headings if normalize_name(heading.text) in ("timezone", "tz")), None
    )


def _with_zone_column(header: Header, read: WallTimeParser) -> WallTimeParser:
    """Applies the file's time zone column, if any.

    Older files of the Finnish Meteorological Institute have such a column, which says `UTC`.
    """
    heading = zone_column(header)
    if heading is None:
        return read

    @lru_cache(_CACHE_SIZE)
    def read_zone(text: str) -> Offset:
        try:
            return parse_time_of_day(f"0:00 {text}")[1]
        except ValueError:
            return text.strip()

    def read_with_zone(cells: list[str]) -> tuple[Millis, Offset]:
        wall_time, offset = read(cells)
        return wall_time, read_zone(cells[heading.index]) if offset is None else offset

    return read_with_zone


class ZoneConverter:
    """Converts wall times in one time zone to UTC.

    When daylight saving time ends, one hour occurs twice. The order of the rows shows which occurrence is
    meant.
    """

    def __init__(self, zone: tzinfo, newest_first: bool) -> None:
        self._zone = zone
        self._newest_first = newest_first
        self._cached_day_offset = lru_cache(_CACHE_SIZE)(self._offset_all_day)
        self._seen_wall_times: set[Millis] = set()
        self._previous_wall_time = 0
        self._in_second_occurrence = False

    def to_utc(self, wall_time: Millis, offset: Offset) -> Millis:
        if offset is None:
            offset = self._cached_day_offset(wall_time // DAY)
            if offset is None:
                offset = self._offset_near_change(wall_time)
        elif isinstance(offset, str):
            offset = self._offset_for_zone_name(wall_time, offset)
        return wall_time - offset

    def block_to_utc(self, wall_times: Integers, offset: int | None) -> Integers | None:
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
        """Returns the UTC offset of a day (counted from 1970), or None if the offset changes during it."""
        offset = self._offset(day * DAY, 0)
        return offset if offset == self._offset((day + 1) * DAY - 1, 1) else None

    def _offset_for_zone_name(self, wall_time: Millis, name: str) -> int:
        if name == str(self._zone):
            return wall_time - self.to_utc(wall_time, None)
        for fold in (0, 1):
            if self._local(wall_time, fold).tzname() == name:
                return self._offset(wall_time, fold)
        raise NoSuchTimeError(
            f"is marked {name[:40]!r}, which {self._zone} did not use then; name its zone with --tz"
        )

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
        # This time occurs twice. Once a row repeats a time or steps back against the file's order, the file
        # has moved on to the other occurrence of the hour.
        if abs(wall_time - self._previous_wall_time) > DAY:
            self._seen_wall_times.clear()
            self._in_second_occurrence = False
        elif (
            wall_time != self._previous_wall_time
            and (wall_time > self._previous_wall_time) == self._newest_first
        ):
            self._in_second_occurrence = True
        is_repeat = self._in_second_occurrence or wall_time in self._seen_wall_times
        self._seen_wall_times.add(wall_time)
        self._previous_wall_time = wall_time
        # In a newest-first file, the occurrence that is listed second is the earlier one.
        return before if is_repeat == self._newest_first else after
