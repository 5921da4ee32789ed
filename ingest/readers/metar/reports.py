"""Turns the text of reports into validated measurements, and those into airports' readings."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from core.clock import HOUR, MINUTE, Millis
from core.weather.events import Measurements, Reading, stamp_reading
from core.weather.providers import METAR
from core.weather.validation import NOTHING_MEASURED, keep_possible, time_fault
from ingest.readers.metar.dating import Month, in_month, most_recent, stated_time
from ingest.readers.metar.framing import MAX_REPORT, Framed, find_reports
from ingest.readers.metar.groups import altimeter_of, decode

_REPORT = re.compile(
    r"(?:(?P<kind>METAR|SPECI) )?(?:COR )?(?P<icao>[A-Z][A-Z0-9]{3}) (?:COR )?(?P<time>\S+)(?P<rest>.*)"
)
_TIME = re.compile(r"\d{6}Z?")
_CORRECTION = re.compile(r"\b(?:COR|CC([A-Z]))\b")
_FORECAST_PERIOD = re.compile(r" \d{4}/\d{4} ")
_HOURLY_REPORTS_FROM = 45 * MINUTE


class Report(NamedTuple):
    """One parsed report. `icao` is the airport's four-character code."""

    line: int
    icao: str | None
    time: Millis | None
    values: Measurements | None
    """None if the report is skipped."""
    faults: Sequence[str]
    correction: int = 0
    """0 for an original report, 1 for a correction marked COR or CCA, 2 for CCB, and so on."""
    altimeter: float | None = None


def read_metars(lines: Iterable[str], received_at: Millis, month: Month | None = None) -> Iterator[Report]:
    """Yields every report. An invalid one is yielded with its errors.

    Raises BadInputError only if the input is not lines of text.
    """
    return (_parse_report(raw, received_at, month) for raw in find_reports(lines))


def airport_reading(report: Report, received_at: Millis) -> Reading | None:
    if report.icao is None or report.time is None or report.values is None:
        return None
    # For each time, the reading received last wins. A correction therefore counts as received a few
    # milliseconds after the rest of its file.
    reading = stamp_reading(METAR, report.icao, report.time, report.values, received_at + report.correction)
    return msgspec.structs.replace(reading, altimeter=report.altimeter)


def airport_readings(
    reports: Iterable[Report], airports: Container[str], received_at: Millis
) -> Iterator[Reading]:
    """Yields the readings of the valid reports whose ICAO code is in `airports`."""
    readings = (airport_reading(report, received_at) for report in reports)
    return (reading for reading in readings if reading and reading.location in airports)


def _parse_report(raw: Framed, received_at: Millis, month: Month | None) -> Report:
    if len(raw.text) > MAX_REPORT:
        return Report(raw.line, None, None, None, [f"the report is longer than {MAX_REPORT:,} characters"])
    match = _REPORT.fullmatch(raw.text)
    if not match or _FORECAST_PERIOD.match(match["rest"]) or not (raw.time or _has_time_group(match)):
        error = f"{raw.text[:40]!r} is not a METAR, which starts like 'EGLL 271250Z 24012KT'"
        return Report(raw.line, None, None, None, [error])

    skipped = Report(raw.line, match["icao"], None, None, ())
    groups = match["rest"].rstrip("=").split()
    if "NIL" in (match["time"], *groups[:2]):
        return skipped._replace(faults=["the airport sent no observation (NIL)"])
    time = _resolve_time(raw, match["time"], received_at, month)
    if time is None:
        within = f" in {month.year}-{month.month:02}" if month and not raw.time else ""
        return skipped._replace(faults=[f"there is no time {(raw.time or match['time'])[:40]!r}{within}"])
    if time_error := time_fault(time, received_at):
        return skipped._replace(faults=[time_error.message])

    decoded, faults = decode(groups, _is_hourly_report(match["kind"] or raw.kind, time, match["rest"]))
    values, range_errors = keep_possible(decoded)
    faults += [error.message for error in range_errors]
    if values == NOTHING_MEASURED:
        return skipped._replace(time=time, faults=faults or ["the report has no measurement"])
    altimeter = altimeter_of(groups) if values.pressure else None
    return Report(raw.line, match["icao"], time, values, faults, _correction_number(raw), altimeter)


def _has_time_group(match: re.Match[str]) -> bool:
    return match["time"] == "NIL" or bool(_TIME.fullmatch(match["time"]))


def _resolve_time(raw: Framed, group: str, received_at: Millis, month: Month | None) -> Millis | None:
    if raw.time:
        return stated_time(raw.time)
    return in_month(group, month) if month else most_recent(group, received_at)


def _is_hourly_report(kind: str, time: Millis, text: str) -> bool:
    """Whether this is the routine hourly report.

    Only its rain is stored. Rain is accumulated from one hourly report to the next, so the reports in between
    repeat part of it.
    """
    return time % HOUR >= _HOURLY_REPORTS_FROM and (kind == "METAR" if kind else " SLP" in text)


def _correction_number(raw: Framed) -> int:
    match = _CORRECTION.search(raw.text.partition(" RMK")[0])
    return ord(match[1] or "A") - ord("A") + 1 if match else int(raw.corrected)
