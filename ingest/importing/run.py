"""Hands a file's contents to the log or, for a dry run, only shows them."""

from collections.abc import Callable

from core.clock import Millis, rfc3339
from core.weather.events import Measurements, Reading
from core.weather.forecasts import Step
from core.weather.validation import PUBLIC_NAMES
from core.weather.warnings.bulletins import Bulletin, Hazard
from core.weather.warnings.shapes import unpack
from ingest.importing.contents import Contents, Entry, Rows
from ingest.importing.tally import Tally
from ingest.importing.writer import CHUNK, EventWriter, Importable

PREVIEW_ENTRIES = 5


async def store(contents: Contents, writer: EventWriter, tally: Tally, progress: Callable[[], None]) -> None:
    """Imports the contents, and returns once the log has stored every valid entry."""
    tally.note(contents.faults)
    for number, entry in enumerate(contents.entries):
        _count_entry(entry, tally)
        if isinstance(entry, Rows):
            await writer.add_columns(entry.source, entry.location, entry.block.readings)
        elif entry.event is not None:
            await writer.add(entry.event)
        if isinstance(entry, Rows) or number % CHUNK == 0:
            progress()
    await writer.finish()


def rehearse(contents: Contents, tally: Tally) -> list[str]:
    """Performs a dry run, and returns the lines to print.

    It reads the whole file, so that the counts equal those of a real import.
    """
    tally.note(contents.faults)
    preview_lines: list[str] = []
    for entry in contents.entries:
        _count_entry(entry, tally)
        if len(preview_lines) < PREVIEW_ENTRIES:
            preview_lines += _preview_entry(entry)[: PREVIEW_ENTRIES - len(preview_lines)]
    units = "" if Bulletin.noun in tally.taken else ", in °C, %, hPa, m/s, degrees and mm"
    heading = ["", f"The first entries, as they would be stored{units}:"] if preview_lines else []
    return [*contents.description, *heading, *preview_lines, ""]


def _count_entry(entry: Entry | Rows, tally: Tally) -> None:
    if isinstance(entry, Rows):
        tally.count_rows(entry.block)
        tally.note(entry.remarks)
    else:
        tally.count(*entry)


def _preview_entry(entry: Entry | Rows) -> list[str]:
    if isinstance(entry, Entry):
        return [] if entry.event is None else [f"{entry.place}: {_format_event(entry.event)}"]
    readings = entry.block.readings.take(slice(PREVIEW_ENTRIES)).readings(entry.source, entry.location)
    return [
        f"line {line}: {_format_event(reading)}"
        for line, reading in zip(entry.block.lines, readings, strict=False)
    ]


def _format_event(event: Importable | Bulletin) -> str:
    if isinstance(event, Bulletin):
        return (
            "\n  ".join(map(_format_hazard, event.hazards))
            or f"a cancellation, sent {rfc3339(event.sent_at)}"
        )
    if isinstance(event, Reading):
        return _format_values(event.time, event.values)
    steps, days = event.steps(), event.days()
    rows = (_format_values(step.time, step) for step in steps[:PREVIEW_ENTRIES])
    return "\n  ".join([f"a forecast of {len(steps)} steps and {len(days)} days", *rows])


def _format_hazard(hazard: Hazard) -> str:
    polygons, circles = unpack(hazard.shapes)
    end = "it is cancelled" if hazard.ends_at is None else rfc3339(hazard.ends_at)
    # Each NWS zone is listed twice, once with a prefix for its kind (such as `FIRE:`). Only the plain code is
    # shown.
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
