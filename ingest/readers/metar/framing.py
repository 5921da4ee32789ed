"""Finds the reports in a file, whichever way it wraps them."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from core.errors import BadInputError

MAX_LINE = 65_536
MAX_REPORT = 2000
_MAX_PREAMBLE = 20

_REPORT_START = re.compile(r"(?:(?:METAR|SPECI|COR) )*[A-Z][A-Z0-9]{3} (?:COR )?\d{6}Z")
_BULLETIN_HEADING = re.compile(r"([A-Z]{2})[A-Z]{2}\d\d [A-Z]{4} \d{6}(?: ([A-Z]{3}))?")
_KIND_LINE = re.compile(r"(METAR|SPECI)(?: \d{6}Z?)?")
_IGNORED_LINE = re.compile(r"\d{3,5}|NNNN|ZCZC.*|MTR\w{3}|#.*")
# NOAA's station files put `2025/01/27 21:53` on the line above a report. Ogimet's files put `202501272153` in
# front of it.
_TIMESTAMP = re.compile(r"(\d{4})[-/]?(\d\d)[-/]?(\d\d) ?(\d\d):?(\d\d)(?: |$)")
_CONTROL_TO_SPACE = dict.fromkeys(map(ord, "\0\x01\x03\x1e\ufeff"), " ")


class Framed(NamedTuple):
    """A report's text, with the metadata from the headers or columns around it."""

    line: int
    text: str
    kind: str = ""
    """`METAR` for a routine report, `SPECI` for a special one, or empty if the file does not say."""
    time: str = ""
    corrected: bool = False


def find_reports(lines: Iterable[str]) -> Iterator[Framed]:
    """Finds the reports in plain lines, in bulletins, or in the Aviation Weather Center's CSV cache file."""
    numbered = _number_lines(lines)
    head = list(islice(numbered, _MAX_PREAMBLE))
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
        if len(line) > MAX_LINE:
            raise BadInputError(f"line {number} is longer than {MAX_LINE:,} characters; is this METAR?")
        if number == 1 and "\0" in line:
            raise BadInputError("the file is not plain text; save it as text in UTF-8")
        if text := line.lstrip("\ufeff").translate(_CONTROL_TO_SPACE).rstrip():
            yield number, text


def _reports_in_csv(names: list[str], separator: str, lines: Iterable[tuple[int, str]]) -> Iterator[Framed]:
    for number, line in lines:
        # Each line is parsed on its own, so that a stray quote in one remark cannot swallow the reports after
        # it.
        cells = next(csv.reader([line.replace("\r", " ")], delimiter=separator))
        if (
            (extra := len(cells) - len(names)) > 0
            and names[0] == "raw_text"
            and not _is_airport_code(cells[1])
        ):
            cells[: extra + 1] = [" ".join(cells[: extra + 1])]
        row = dict(zip(names, map(str.strip, cells), strict=False))
        text = " ".join(row.get("raw_text", line).upper().split())
        if any(row.values()) and text != "RAW_TEXT":
            yield Framed(number, text, row.get("metar_type", ""), row.get("observation_time", ""))


def _is_airport_code(cell: str) -> bool:
    return len(cell) == 4 and cell.isalnum()


def _reports_in_text(lines: Iterable[tuple[int, str]]) -> Iterator[Framed]:
    """Finds the reports in plain text. A report may continue on following lines, and may end with `=`."""
    unfinished: Framed | None = None
    kind = timestamp = ""
    in_bulletin = corrected = False
    for number, line in lines:
        text = " ".join(line.upper().split())
        timestamp_match, heading, kind_match = (
            _TIMESTAMP.match(text),
            _BULLETIN_HEADING.fullmatch(text),
            _KIND_LINE.fullmatch(text),
        )
        may_continue = (in_bulletin or line[0].isspace()) and not text.startswith(("#", "NNNN"))
        if (
            unfinished
            and may_continue
            and not (timestamp_match or heading or kind_match or _REPORT_START.match(text))
        ):
            rest, terminator, text = text.partition("=")
            unfinished = unfinished._replace(text=f"{unfinished.text} {rest}"[: MAX_REPORT + 1])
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
                Framed(number, report_text, kind, timestamp, corrected)
                for report_text in ended_reports
                if report_text
            )
            unfinished = Framed(number, rest, kind, timestamp, corrected) if rest else None
            timestamp = ""
    if unfinished:
        yield unfinished
