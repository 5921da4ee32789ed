"""Dates and times of day as people spell them. Each parser raises ValueError for what it cannot read."""

import re
from datetime import date

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis, to_datetime
from ingest.readers.csv.headings import words_of
from ingest.readers.csv.numbers import plain
from ingest.readers.csv.options import DateOrder

Offset = int | str | None
"""A UTC offset: milliseconds ahead of UTC, an abbreviation such as `CEST`, or None if it is not stated."""

YEAR_LAST = re.compile(r"\s*(\d\d?)([-./ ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-./ 年] ?(\d\d?)[-./ 月] ?(\d\d?)[.日]?|(\d\d)(\d\d))")
_CLOCK = re.compile(
    r"(?:(\d\d?)(?:[:.h](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?)?|(\d\d?)(\d\d)|(\d\d)(\d\d)(\d\d))"
    r" ?(?:([ap])\.? ?m\.?)? ?(?:uhr|(z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?|([a-z]{3,5}))"
)
# The regex groups that hold the hour, the minute and the second, for the forms 9:30:00, 930 and 093000.
_CLOCK_GROUPS = ((1, 5, 7), (2, 6, 8), (3, 3, 9))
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


def parse_date(text: str, order: DateOrder, this_year: int) -> Millis:
    """Returns the start of the day, as if the date were in UTC."""
    text = plain(text).rstrip("Tt,_-@ ")
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = filter(None, match.groups())
    elif match := YEAR_LAST.fullmatch(text.rstrip(".")):
        day, month, year = match.group(1, 3, 4) if order == "dmy" else match.group(3, 1, 4)
    else:
        year, month, day = _split_date_with_month_name(text)
    return day_start(year, month, day, this_year)


def day_start(year: str, month: str, day: str, this_year: int) -> Millis:
    number = _parse_integer(year)
    if number < 100:
        number = this_year - (this_year - number) % 100
    month_number = _MONTHS.get("".join(words_of(month))) or _parse_integer(month)
    return (date(number, month_number, _parse_integer(day)).toordinal() - _UNIX_EPOCH) * DAY


def _parse_integer(text: str) -> int:
    """Parses an integer. It accepts `2024.0`, which is how data frame libraries may write 2024."""
    if match := re.fullmatch(r"(\d{1,4})(?:[.,]0*)?", text.strip()):
        return int(match[1])
    raise ValueError(text)


def _split_date_with_month_name(text: str) -> tuple[str, str, str]:
    [month] = [word for word in re.findall(r"[a-z]+", " ".join(words_of(text))) if word in _MONTHS]
    first, last = re.findall(r"\d+", text)
    return (first, month, last) if len(first) == 4 else (last, month, first)


def parse_clock(text: str) -> tuple[Millis, Offset]:
    """Parses a time of day into the time since midnight and its UTC offset. 24:00 is the end of the day."""
    match = _CLOCK.fullmatch(plain(text).casefold())
    if not match:
        raise ValueError(text)
    hour, minute, second = (int(match[a] or match[b] or match[c] or 0) for a, b, c in _CLOCK_GROUPS)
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


def clock_of_parts(*parts: str) -> tuple[Millis, Offset]:
    """Parses a time of day from one cell, or from separate cells for the hour, minute and second."""
    if len(parts) == 1:
        return parse_clock(re.sub(r"^(\d+)[.,]0$", r"\1", parts[0]))
    return parse_clock(":".join(f"{_parse_integer(part):02}" for part in parts))


def parse_count(text: str, received_at: Millis) -> tuple[Millis, Offset]:
    """Parses a time that is written as one number.

    That is either digits such as 2024060112, a spreadsheet's serial day number, or seconds or milliseconds
    since 1970.
    """
    whole, _, fraction = text.replace(",", ".").partition(".")
    number = float(f"{whole}.{fraction}")
    if len(whole) == 5:
        return round((number + _SPREADSHEET_EPOCH - _UNIX_EPOCH) * DAY / SECOND) * SECOND, None
    if len(whole) == 13 or (len(whole) == 12 and not whole.startswith(("18", "19", "20"))):
        return round(number), 0
    if len(whole) in (9, 10) and number * SECOND < received_at + DAY:
        return round(number * SECOND), 0
    if len(whole) in (8, 10, 12, 14):
        start = day_start(whole[:4], whole[4:6], whole[6:8], to_datetime(received_at).year)
        return start + parse_clock(whole[8:] or "0")[0], None
    raise ValueError(text)
