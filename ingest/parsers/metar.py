"""Parses METAR, the coded weather reports of airports, into readings.

The input may be plain lines, bulletins from NOAA's NOAAPort broadcast, or the Aviation Weather Center's CSV
cache file. A report consists of groups separated by spaces, as in `EGLL 271250Z 24012KT 08/04 Q0992`. Its
time group gives the day and time, but not the month or the year.
"""

import csv
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice, takewhile
from typing import NamedTuple

import msgspec

from core.clock import DAY, HOUR, MINUTE, Millis, to_datetime, to_millis
from core.errors import BadInputError
from core.weather.events import Measurements, Reading, new_reading
from core.weather.providers import METAR
from core.weather.units import UNITS
from core.weather.validation import NOTHING_MEASURED, VALID_RANGES, drop_invalid_values, validate_time
from ingest.parsers.humidity import relative_humidity
from ingest.parsers.metar_sky import decode_cloud_cover, decode_condition, decode_visibility

MAX_LINE_LENGTH = 65_536
MAX_REPORT_LENGTH = 2000
_MAX_PREAMBLE_LINES = 20

# Patterns for the lines of a file. A bulletin starts with a heading such as `SAUS80 KWBC 272200 CCA`, in
# which SA means routine reports, SP special reports, and CC a correction.
_REPORT_START = re.compile(r"(?:(?:METAR|SPECI|COR) )*[A-Z][A-Z0-9]{3} (?:COR )?\d{6}Z")
_BULLETIN_HEADING = re.compile(r"([A-Z]{2})[A-Z]{2}\d\d [A-Z]{4} \d{6}(?: ([A-Z]{3}))?")
_REPORT_KIND_LINE = re.compile(r"(METAR|SPECI)(?: \d{6}Z?)?")
# This matches a bulletin's sequence number, end marker (NNNN), start marker (ZCZC) or product id (MTR and
# the airport), or a comment.
_IGNORED_LINE = re.compile(r"\d{3,5}|NNNN|ZCZC.*|MTR\w{3}|#.*")
# NOAA's station files put `2025/01/27 21:53` on the line above a report. Ogimet's files put `202501272153` in
# front of it.
_TIMESTAMP = re.compile(r"(\d{4})[-/]?(\d\d)[-/]?(\d\d) ?(\d\d):?(\d\d)(?: |$)")
_CONTROL_TO_SPACE = dict.fromkeys(map(ord, "\0\x01\x03\x1e\ufeff"), " ")

_REPORT = re.compile(
    r"(?:(?P<kind>METAR|SPECI) )?(?:COR )?(?P<icao>[A-Z][A-Z0-9]{3}) (?:COR )?(?P<time>\S+)(?P<rest>.*)"
)
_TIME_GROUP = re.compile(r"\d{6}Z?")
_CORRECTION = re.compile(r"\b(?:COR|CC([A-Z]))\b")
# A validity period such as `2712/2818` marks an airport forecast (TAF), which is not an observation.
_FORECAST_PERIOD = re.compile(r" \d{4}/\d{4} ")
# Routine hourly reports are issued at or after this minute of the hour.
_HOURLY_REPORTS_FROM = 45 * MINUTE

# These groups start a forecast or the remarks, which may mention wind and weather that were not observed at
# the airport.
_END_OF_OBSERVATION = re.compile(
    r"RMKS?|TEMPO|BECMG|NOSIG|INTER|PROB\d\d|FM\d{4,6}|(?:BLU|WHT|GRN|YLO|AMB|RED)\S*"
)

# Patterns for the groups of a report. A `_GARBLED_` pattern matches anything that resembles that group.
# `_WIND` captures the direction, speed, gust and unit.
_WIND = re.compile(r"E?(\d{3}|VRB|///)P?(\d{2,3}|//)(?:GP?(\d{2,3}|//))?(KT|MPS|KMH)")
_GARBLED_WIND = re.compile(r"\S*\d(?:KTS?|MPS|KMH)|(?:\d{3}|VRB)\d\d\S*")
_WIND_UNITS = {"KT": UNITS["kt"], "MPS": UNITS["m/s"], "KMH": UNITS["km/h"]}
# Temperature and dew point in °C. Minus is written as M in whole degrees, and as a leading 1 in tenths.
_TEMPERATURES = re.compile(r"(M?\d\d)/(?:(M?\d\d)|\d|//|XX|MM?)?")
_TEMPERATURES_IN_TENTHS = re.compile(r"T([01]\d{3})([01]\d{3}|////)?")
_ALTIMETER_HPA = re.compile(r"Q(\d{4})(?:\.\d)?")
_ALTIMETER_INHG = re.compile(r"A(\d{4})")
_GARBLED_ALTIMETER = re.compile(r"(?!AUTO)[AQ]\S{3,5}")
_SEA_LEVEL_PRESSURE = re.compile(r"SLP(\d{3})")
# The rain since the last hourly report, in hundredths of an inch.
_HOURLY_RAIN = re.compile(r"P(\d{4})")
_STANDARD_PRESSURE = 1013.25  # hPa


class Month(NamedTuple):
    year: int
    month: int

    def plus(self, months: int) -> "Month":
        year, index = divmod(self.year * 12 + self.month - 1 + months, 12)
        return Month(year, index + 1)


class RawReport(NamedTuple):
    """A report's text, with the metadata from the headers or columns around it."""

    line: int
    text: str
    kind: str = ""
    """`METAR` for a routine report, `SPECI` for a special one, or empty if the file does not say."""
    time: str = ""
    """The full time in ISO 8601, or empty if the file does not give it."""
    corrected: bool = False
    """Whether the bulletin's heading marks it as a correction."""


class ParsedMetar(NamedTuple):
    """One parsed report. `icao` is the airport's four-character code."""

    line: int
    icao: str | None
    time: Millis | None
    values: Measurements | None
    """None if the report is skipped."""
    errors: Sequence[str]
    correction: int = 0
    """0 for an original report, 1 for a correction marked COR or CCA, 2 for CCB, and so on."""
    altimeter: float | None = None
    """The altimeter setting in hPa."""


def read_metars(
    lines: Iterable[str], received_at: Millis, month: Month | None = None
) -> Iterator[ParsedMetar]:
    """Yields every report. An invalid one is yielded with its errors.

    A report whose file gives no full time is dated in `month`, or else at its most recent possible time.
    Raises BadInputError only if the input is not lines of text.
    """
    return (_parse_report(raw, received_at, month) for raw in _find_reports(lines))


def airport_reading(report: ParsedMetar, received_at: Millis) -> Reading | None:
    if report.icao is None or report.time is None or report.values is None:
        return None
    # For each time, the reading received last wins. A correction therefore counts as received a few
    # milliseconds after the rest of its file.
    reading = new_reading(METAR, report.icao, report.time, report.values, received_at + report.correction)
    return msgspec.structs.replace(reading, altimeter=report.altimeter)


def airport_readings(
    reports: Iterable[ParsedMetar], airports: Container[str], received_at: Millis
) -> Iterator[Reading]:
    """Yields the readings of the valid reports whose ICAO code is in `airports`."""
    readings = (airport_reading(report, received_at) for report in reports)
    return (reading for reading in readings if reading and reading.location in airports)


def _find_reports(lines: Iterable[str]) -> Iterator[RawReport]:
    """Finds the reports in plain lines, in bulletins, or in the Aviation Weather Center's CSV cache file."""
    numbered = _number_lines(lines)
    head = list(islice(numbered, _MAX_PREAMBLE_LINES))
    for position, (_, line) in enumerate(head):
        names = [name.strip(' "').lower().replace(" ", "_") for name in re.split("[,;\t]", line)]
        if "raw_text" in names:
            return _reports_in_csv(names, max(",;\t", key=line.count), chain(head[position + 1 :], numbered))
    return _reports_in_text(chain(head, numbered))


def _number_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    number, previous = 0, ""
    for line in lines:
        # Bulletins end a line with CR CR LF, which Python reads as two lines.
        number += not (line == "\r\n" and previous.endswith("\r"))
        previous = line
        if len(line) > MAX_LINE_LENGTH:
            raise BadInputError(
                f"line {number} is longer than {MAX_LINE_LENGTH:,} characters; is this METAR?"
            )
        if number == 1 and "\0" in line:
            raise BadInputError("the file is not plain text; save it as text in UTF-8")
        if text := line.lstrip("\ufeff").translate(_CONTROL_TO_SPACE).rstrip():
            yield number, text


def _reports_in_csv(
    names: list[str], separator: str, lines: Iterable[tuple[int, str]]
) -> Iterator[RawReport]:
    for number, line in lines:
        # Each line is parsed on its own, so that a stray quote in one remark cannot swallow the reports after
        # it.
        cells = next(csv.reader([line.replace("\r", " ")], delimiter=separator))
        # An unquoted separator in the report's text splits it into extra cells, which are joined again.
        if (
            (extra := len(cells) - len(names)) > 0
            and names[0] == "raw_text"
            and not _is_airport_code(cells[1])
        ):
            cells[: extra + 1] = [" ".join(cells[: extra + 1])]
        row = dict(zip(names, map(str.strip, cells), strict=False))
        text = " ".join(row.get("raw_text", line).upper().split())
        if any(row.values()) and text != "RAW_TEXT":
            yield RawReport(number, text, row.get("metar_type", ""), row.get("observation_time", ""))


def _is_airport_code(cell: str) -> bool:
    return len(cell) == 4 and cell.isalnum()


def _reports_in_text(lines: Iterable[tuple[int, str]]) -> Iterator[RawReport]:
    """Finds the reports in plain text. A report may continue on following lines, and may end with `=`."""
    unfinished: RawReport | None = None
    kind = timestamp = ""
    in_bulletin = corrected = False
    for number, line in lines:
        text = " ".join(line.upper().split())
        timestamp_match, heading, kind_match = (
            _TIMESTAMP.match(text),
            _BULLETIN_HEADING.fullmatch(text),
            _REPORT_KIND_LINE.fullmatch(text),
        )
        may_continue = (in_bulletin or line[0].isspace()) and not text.startswith(("#", "NNNN"))
        if (
            unfinished
            and may_continue
            and not (timestamp_match or heading or kind_match or _REPORT_START.match(text))
        ):
            rest, terminator, text = text.partition("=")
            unfinished = unfinished._replace(text=f"{unfinished.text} {rest}"[: MAX_REPORT_LENGTH + 1])
            if not terminator:
                continue
        if unfinished:
            yield unfinished
            unfinished = None
        if timestamp_match:
            timestamp, text = (
                "{}-{}-{}T{}:{}Z".format(*timestamp_match.groups()),
                text[timestamp_match.end() :],
            )
        if heading:
            kind = {"SA": "METAR", "SP": "SPECI"}.get(heading[1], "")
            in_bulletin, corrected = True, (heading[2] or "").startswith("CC")
        elif kind_match:
            kind = kind_match[1]
        elif text and not _IGNORED_LINE.fullmatch(text):
            *ended_reports, rest = map(str.strip, text.split("="))
            yield from (
                RawReport(number, report_text, kind, timestamp, corrected)
                for report_text in ended_reports
                if report_text
            )
            unfinished = RawReport(number, rest, kind, timestamp, corrected) if rest else None
            timestamp = ""
    if unfinished:
        yield unfinished


def _parse_report(raw: RawReport, received_at: Millis, month: Month | None) -> ParsedMetar:
    if len(raw.text) > MAX_REPORT_LENGTH:
        return ParsedMetar(
            raw.line, None, None, None, [f"the report is longer than {MAX_REPORT_LENGTH:,} characters"]
        )
    match = _REPORT.fullmatch(raw.text)
    if not match or _FORECAST_PERIOD.match(match["rest"]) or not (raw.time or _has_time_group(match)):
        error = f"{raw.text[:40]!r} is not a METAR, which starts like 'EGLL 271250Z 24012KT'"
        return ParsedMetar(raw.line, None, None, None, [error])

    skipped = ParsedMetar(raw.line, match["icao"], None, None, ())
    groups = match["rest"].rstrip("=").split()
    if "NIL" in (match["time"], *groups[:2]):
        return skipped._replace(errors=["the airport sent no observation (NIL)"])
    time = _resolve_time(raw, match["time"], received_at, month)
    if time is None:
        within = f" in {month.year}-{month.month:02}" if month and not raw.time else ""
        return skipped._replace(errors=[f"there is no time {(raw.time or match['time'])[:40]!r}{within}"])
    if time_error := validate_time(time, received_at):
        return skipped._replace(errors=[time_error.message])

    decoded, errors = _decode_groups(
        groups, _is_hourly_report(match["kind"] or raw.kind, time, match["rest"])
    )
    values, range_errors = drop_invalid_values(decoded)
    errors += [error.message for error in range_errors]
    if values == NOTHING_MEASURED:
        return skipped._replace(time=time, errors=errors or ["the report has no measurement"])
    altimeter = _decode_altimeter(groups) if values.pressure else None
    return ParsedMetar(raw.line, match["icao"], time, values, errors, _correction_number(raw), altimeter)


def _has_time_group(match: re.Match[str]) -> bool:
    return match["time"] == "NIL" or bool(_TIME_GROUP.fullmatch(match["time"]))


def _resolve_time(raw: RawReport, group: str, received_at: Millis, month: Month | None) -> Millis | None:
    if raw.time:
        return _parse_iso_time(raw.time)
    return _time_in_month(group, month) if month else _most_recent_time(group, received_at)


def _parse_iso_time(text: str) -> Millis | None:
    try:
        timestamp = datetime.fromisoformat(text)
        return to_millis(timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC))
    except ValueError:
        return None


def _time_in_month(group: str, month: Month) -> Millis | None:
    """Resolves a `DDHHMM` group within the given month. Returns None if there is no such time."""
    try:
        return to_millis(datetime(*month, int(group[:2]), int(group[2:4]), int(group[4:6]), tzinfo=UTC))
    except ValueError:
        return None


def _most_recent_time(group: str, received_at: Millis) -> Millis | None:
    """Resolves a `DDHHMM` group, which has no month or year, to its most recent occurrence."""
    # A time up to a day ahead is treated as a wrong clock, and rejected later, rather than as a report from
    # last month.
    latest = received_at + DAY
    timestamp = to_datetime(latest)
    times = (
        _time_in_month(group, Month(timestamp.year, timestamp.month).plus(-months_back))
        for months_back in range(3)
    )
    return next((time for time in times if time is not None and time <= latest), None)


def _is_hourly_report(kind: str, time: Millis, text: str) -> bool:
    """Whether this is the routine hourly report.

    Only the hourly report's rain is stored. Rain is accumulated from one hourly report to the next, so the
    reports in between repeat part of it. If `kind` is unknown, a report counts as routine if it has an SLP
    (sea-level pressure) group.
    """
    return time % HOUR >= _HOURLY_REPORTS_FROM and (kind == "METAR" if kind else " SLP" in text)


def _correction_number(raw: RawReport) -> int:
    match = _CORRECTION.search(raw.text.partition(" RMK")[0])
    return ord(match[1] or "A") - ord("A") + 1 if match else int(raw.corrected)


def _decode_groups(groups: Sequence[str], is_hourly: bool) -> tuple[Measurements, list[str]]:
    """Decodes the groups that follow the time. Returns values that are not yet validated, and errors.

    A group must match its pattern completely, so a garbled group never produces a number.
    """
    body = _observation_groups(groups)
    remarks = groups[groups.index("RMK") :] if "RMK" in groups else ()
    wind = _first_match(_WIND, body)
    direction, speed, gust = _decode_wind(wind) if wind else (None, None, None)
    temperature, dew_point = _decode_temperatures(body, remarks)
    rain = _first_match(_HOURLY_RAIN, remarks) if is_hourly else None
    sky = {"cloudCover": decode_cloud_cover(body), "visibility": decode_visibility(body)}
    values = Measurements(
        temperature=temperature,
        humidity=relative_humidity(temperature, dew_point),
        pressure=_decode_pressure(body, remarks),
        wind_speed=speed,
        wind_gust=gust,
        wind_direction=direction,
        precipitation=UNITS["in"].to_metric(int(rain[1]) / 100) if rain else None,
        condition=decode_condition(body),
        sensors={name: value for name, value in sky.items() if value is not None} or None,
    )
    garbled = None if wind else _first_match(_GARBLED_WIND, body[:2])
    return values, [f"wind {garbled[0][:40]!r} is garbled"] if garbled else []


def _observation_groups(groups: Sequence[str]) -> list[str]:
    return list(takewhile(lambda group: not _END_OF_OBSERVATION.fullmatch(group), groups))


def _first_match(pattern: re.Pattern[str], groups: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.fullmatch, groups)), None)


def _decode_wind(group: re.Match[str]) -> tuple[float | None, float | None, float | None]:
    to_metric = _WIND_UNITS[group[4]].to_metric
    speed, gust = (to_metric(int(text)) if text and text.isdigit() else None for text in group.group(2, 3))
    # North is reported as 360. The value 000 means calm, or wind without a direction.
    direction = int(group[1]) if group[1].isdigit() and speed != 0 else 0
    return float(direction) or None, speed, gust


def _decode_temperatures(body: Sequence[str], remarks: Sequence[str]) -> tuple[float | None, float | None]:
    whole, tenths = _first_match(_TEMPERATURES, body), _first_match(_TEMPERATURES_IN_TENTHS, remarks)
    temperature, dew_point = (
        _decode_degrees(whole and whole[index], tenths and tenths[index]) for index in (1, 2)
    )
    return temperature, dew_point


def _decode_degrees(whole: str | None, tenths: str | None) -> float | None:
    """Prefers the temperature in tenths from the remarks, unless it is over 1 °C from the rounded one."""
    rounded = float(int(whole.replace("M", "-"))) if whole else None
    if not (tenths and tenths.isdigit()):
        return rounded
    exact = int(tenths[1:]) * (-1 if tenths[0] == "1" else 1) / 10
    return exact if rounded is None or abs(exact - rounded) <= 1 else rounded


def _decode_altimeter(groups: Sequence[str]) -> float | None:
    """Returns the altimeter setting (the pressure that pilots use, from a Q or an A group) in hPa."""
    body = _observation_groups(groups)
    if hectopascals := _first_match(_ALTIMETER_HPA, body):
        return float(hectopascals[1])
    inches = _first_match(_ALTIMETER_INHG, body)
    return round(UNITS["inHg"].to_metric(int(inches[1]) / 100), 1) if inches else None


def _decode_pressure(body: Sequence[str], remarks: Sequence[str]) -> float | None:
    """Returns the sea-level pressure, or else the altimeter setting. The two can differ by many hPa."""
    sea_level, altimeter = _first_match(_SEA_LEVEL_PRESSURE, remarks), _decode_altimeter(body)
    low, high, _ = VALID_RANGES["pressure"]
    # Pressure alerts use a reading's altimeter setting or, if it has none, this pressure. So when the setting
    # is unusable, the sea-level pressure is dropped too. Otherwise it would be compared with an earlier
    # report's altimeter setting.
    unusable = _first_match(_GARBLED_ALTIMETER, body) if altimeter is None else not low <= altimeter <= high
    if not sea_level or unusable:
        return altimeter
    # The SLP group omits the leading 9 or 10, so the candidate nearer to the altimeter setting is chosen.
    reference = altimeter or _STANDARD_PRESSURE
    return min(
        ((base + int(sea_level[1])) / 10 for base in (9000, 10_000)), key=lambda hpa: abs(hpa - reference)
    )
