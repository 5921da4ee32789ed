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

SHOWN_ENTRIES = 5


async def store(contents: Contents, writer: EventWriter, tally: Tally, progress: Callable[[], None]) -> None:
    """Returns once the log holds every good entry."""
    tally.note(contents.faults)
    for number, entry in enumerate(contents.entries):
        _count(entry, tally)
        if isinstance(entry, Rows):
            await writer.add_columns(entry.source, entry.location, entry.block.readings)
        elif entry.event is not None:
            await writer.add(entry.event)
        if isinstance(entry, Rows) or number % CHUNK == 0:
            progress()
    await writer.finish()


def rehearse(contents: Contents, tally: Tally) -> list[str]:
    """Reads to the end, so that the tally is that of a real import."""
    tally.note(contents.faults)
    first: list[str] = []
    for entry in contents.entries:
        _count(entry, tally)
        if len(first) < SHOWN_ENTRIES:
            first += _shown(entry)[: SHOWN_ENTRIES - len(first)]
    units = "" if Bulletin.noun in tally.taken else ", in °C, %, hPa, m/s, degrees and mm"
    heading = ["", f"The first, as they would be stored{units}:"] if first else []
    return [*contents.description, *heading, *first, ""]


def _count(entry: Entry | Rows, tally: Tally) -> None:
    if isinstance(entry, Rows):
        tally.count_rows(entry.block)
        tally.note(entry.remarks)
    else:
        tally.count(*entry)


def _shown(entry: Entry | Rows) -> list[str]:
    if isinstance(entry, Entry):
        return [] if entry.event is None else [f"{entry.place}: {_summary(entry.event)}"]
    readings = entry.block.readings.take(slice(SHOWN_ENTRIES)).readings(entry.source, entry.location)
    return [f"line {line}: {_summary(each)}" for line, each in zip(entry.block.lines, readings, strict=False)]


def _summary(event: Importable | Bulletin) -> str:
    if isinstance(event, Bulletin):
        return "\n  ".join(map(_hazard, event.hazards)) or f"a cancellation, sent {rfc3339(event.sent_at)}"
    if isinstance(event, Reading):
        return _row(event.time, event.values)
    steps, days = event.steps(), event.days()
    rows = (_row(step.time, step) for step in steps[:SHOWN_ENTRIES])
    return "\n  ".join([f"a forecast of {len(steps)} steps and {len(days)} days", *rows])


def _hazard(hazard: Hazard) -> str:
    polygons, circles = unpack(hazard.shapes)
    end = "it is cancelled" if hazard.ends_at is None else rfc3339(hazard.ends_at)
    # Each NWS zone is also there with its kind before it.
    zones = [code for code in hazard.zones if ":" not in code]
    return (
        f"{hazard.event!r} {hazard.severity} from {rfc3339(hazard.starts_at)} until {end} "
        f"polygons={len(polygons)} circles={len(circles)} zones={','.join(zones[:8])}{'…' * (len(zones) > 8)}"
    )


def _row(time: Millis, values: Measurements | Step) -> str:
    given = {name: getattr(values, field, None) for field, name in PUBLIC_NAMES.items()}
    given |= getattr(values, "sensors", None) or {}
    return " ".join(
        [rfc3339(time), *(f"{name}={value}" for name, value in given.items() if value is not None)]
    )
