"""Runs an import: sends a parsed file's entries to the event log or, in a dry run, previews them.

It also counts what was imported and skipped, for the summary. An entry is either a `FileEntry`, which has one
event, or `StationRows`, a block of CSV rows from one station. An event is a reading, a forecast or a bulletin
(an official warning message).
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from core.clock import Millis, rfc3339
from core.weather.events import Measurements, Reading
from core.weather.forecasts import Step
from core.weather.validation import PUBLIC_NAMES
from core.weather.warnings.bulletins import Bulletin, Hazard
from core.weather.warnings.shapes import unpack
from ingest.importer.formats import FileContents, FileEntry, StationRows
from ingest.importer.writer import MAX_EVENTS_PER_APPEND, EventWriter, Importable
from ingest.parsers.csv import Block

PREVIEW_ENTRIES = 5

EXAMPLES_PER_KIND = 10
MAX_ERROR_KINDS = 20
# Errors that differ only in a quoted text or a number are grouped as one kind.
_VARIABLE_PARTS = re.compile(r"'[^']*'|\"[^\"]*\"|-?\d[\d.e+]*")


@dataclass
class ImportStats:
    """Counts what an import stored and skipped, and collects examples of its errors."""

    noun: str = "reading"
    """The kind of item that the summary names if nothing was imported."""
    imported: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    incomplete: int = 0
    """The number of items that had invalid fields, and were imported with those fields left out."""
    _error_counts: Counter[str] = field(default_factory=Counter)
    _examples: dict[str, list[str]] = field(default_factory=dict)

    def count(self, position: str, event: object | None, errors: Sequence[str]) -> None:
        """Counts one item, which was skipped if `event` is None. `position` is its place in the file, such as
        `line 14`.
        """
        if event is not None:
            # An event type may define `noun`, the word for it in the summary.
            self.imported[getattr(event, "noun", type(event).__name__.lower())] += 1
            self.incomplete += bool(errors)
        else:
            self.skipped += 1
        if errors:
            self.record_errors(errors, f"{position}: ")

    def count_rows(self, block: Block) -> None:
        if len(block.readings):
            self.imported["reading"] += len(block.readings)
        for line, is_skipped, errors in block.bad_rows:
            self.skipped += is_skipped
            self.incomplete += not is_skipped
            self.record_errors(errors, f"line {line}: ")

    def record_errors(self, errors: Sequence[str], prefix: str = "") -> None:
        """Keeps a few examples of each kind of error, so that a common error does not hide a rare one."""
        for error in errors:
            kind = _VARIABLE_PARTS.sub("", error)
            if kind not in self._error_counts and len(self._error_counts) >= MAX_ERROR_KINDS:
                # The empty kind collects all further kinds of errors.
                kind = ""
            self._error_counts[kind] += 1
            if self._error_counts[kind] <= EXAMPLES_PER_KIND:
                self._examples.setdefault(kind, []).append(prefix + error)

    def report(self, dry_run: bool = False) -> list[str]:
        import_verb, skip_verb = ("Would take", "skip") if dry_run else ("Took", "skipped")
        counts = (self.imported or {self.noun: 0}).items()
        imported = " and ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts)
        incomplete_note = f" ({self.incomplete} with a bad field left out)" if self.incomplete else ""
        lines = [f"{import_verb} {imported}{incomplete_note}, {skip_verb} {self.skipped}."]
        for kind, examples in self._examples.items():
            lines += examples
            if omitted := self._error_counts[kind] - len(examples):
                lines.append(f"… and {omitted} more {'like it' if kind else 'of other kinds'}")
        return lines


async def store_contents(
    contents: FileContents, writer: EventWriter, stats: ImportStats, progress: Callable[[], None]
) -> None:
    """Imports the contents, and returns once the log has stored every valid entry."""
    stats.record_errors(contents.errors)
    for number, entry in enumerate(contents.entries):
        _count_entry(entry, stats)
        if isinstance(entry, StationRows):
            await writer.add_columns(entry.source, entry.location, entry.block.readings)
        elif entry.event is not None:
            await writer.add(entry.event)
        if isinstance(entry, StationRows) or number % MAX_EVENTS_PER_APPEND == 0:
            progress()
    await writer.finish()


def preview_contents(contents: FileContents, stats: ImportStats) -> list[str]:
    """Performs a dry run, and returns the lines to print.

    It reads the whole file, so that the counts equal those of a real import.
    """
    stats.record_errors(contents.errors)
    preview_lines: list[str] = []
    for entry in contents.entries:
        _count_entry(entry, stats)
        if len(preview_lines) < PREVIEW_ENTRIES:
            preview_lines += _preview_entry(entry)[: PREVIEW_ENTRIES - len(preview_lines)]
    units = "" if Bulletin.noun in stats.imported else ", in °C, %, hPa, m/s, degrees and mm"
    heading = ["", f"The first entries, as they would be stored{units}:"] if preview_lines else []
    return [*contents.description, *heading, *preview_lines, ""]


def _count_entry(entry: FileEntry | StationRows, stats: ImportStats) -> None:
    if isinstance(entry, StationRows):
        stats.count_rows(entry.block)
        stats.record_errors(entry.warnings)
    else:
        stats.count(*entry)


def _preview_entry(entry: FileEntry | StationRows) -> list[str]:
    if isinstance(entry, FileEntry):
        return [] if entry.event is None else [f"{entry.position}: {_format_event(entry.event)}"]
    readings = entry.block.readings.take(slice(PREVIEW_ENTRIES)).readings(entry.source, entry.location)
    return [
        f"line {line}: {_format_event(reading)}"
        for line, reading in zip(entry.block.lines, readings, strict=False)
    ]


def _format_event(event: Importable | Bulletin) -> str:
    if isinstance(event, Bulletin):
        noun = "a green message" if event.is_all_clear else "a cancellation"
        return "\n  ".join(map(_format_hazard, event.hazards)) or f"{noun}, sent {rfc3339(event.sent_at)}"
    if isinstance(event, Reading):
        return _format_values(event.time, event.values)
    steps, days = event.steps(), event.days()
    rows = (_format_values(step.time, step) for step in steps[:PREVIEW_ENTRIES])
    return "\n  ".join([f"a forecast of {len(steps)} steps and {len(days)} days", *rows])


def _format_hazard(hazard: Hazard) -> str:
    polygons, circles = unpack(hazard.shapes)
    end = "it is cancelled" if hazard.ends_at is None else rfc3339(hazard.ends_at)
    # The US National Weather Service's zones (areas such as counties) are each listed twice, once with a
    # prefix for the kind (such as `FIRE:`). Only the plain code is shown.
    zones = [code for code in hazard.zones if ":" not in code]
    return (
        f"{hazard.event!r} {hazard.severity} from {rfc3339(hazard.starts_at)} until {end} "
        f"polygons={len(polygons)} circles={len(circles)} zones={','.join(zones[:8])}{'…' * (len(zones) > 8)}"
    )


def _format_values(time: Millis, values: Measurements | Step) -> str:
    measurements = {name: getattr(values, field, None) for field, name in PUBLIC_NAMES.items()}
    measurements |= getattr(values, "sensors", None) or {}
    return " ".join(
        [rfc3339(time), *(f"{name}={value}" for name, value in measurements.items() if value is not None)]
    )
