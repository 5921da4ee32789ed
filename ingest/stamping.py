"""Turns a request's valid readings into the events for the log."""

from collections.abc import Sequence
from hashlib import blake2b

from core.clock import Millis
from core.weather import batches
from core.weather.columns import Columns
from core.weather.events import Reading, ReadingBatch, event_id
from core.weather.sea_level import columns_with_sea_level, with_sea_level
from core.weather.validation import Fault
from ingest.reports import Report, Reports
from stores.stations import Station


def events_of(
    station: Station, reports: Reports, received_at: Millis, key: str | None
) -> tuple[Sequence[Reading | ReadingBatch], Fault | None]:
    """`key` is the idempotency key. The fault says why a sea-level pressure could not be derived."""
    if isinstance(reports, Columns):
        return _batches(station, reports, key)
    if len(reports) >= batches.LEAST_READINGS:
        return _batches(station, Columns.of([_reading(station, one, received_at) for one in reports]), key)
    readings, first_fault = [], None
    for report in reports:
        reading, fault = with_sea_level(_reading(station, report, received_at, key), station.elevation)
        readings.append(reading)
        first_fault = first_fault or fault
    if len(readings) > 1:
        readings.sort(key=lambda reading: reading.time)
    return readings, first_fault


def _reading(station: Station, report: Report, received_at: Millis, key: str | None = None) -> Reading:
    time, values = report
    if time is None:
        time, id = received_at, event_id(station.code, key) if key else ""
    else:
        # With the content in the id, a client that uses one key for different readings loses none of them.
        id = event_id(station.code, key, time, values) if key else ""
    return Reading(id, station.code, station.location, time, received_at, values)


def _batches(station: Station, columns: Columns, key: str | None) -> tuple[list[ReadingBatch], Fault | None]:
    id = ""
    if key:
        content = blake2b(columns.times.tobytes() + columns.values.tobytes()).hexdigest()
        id = event_id(station.code, key, columns.names, content)
    columns, faults = columns_with_sea_level(columns.in_order(), station.elevation)
    return batches.batches_of(columns, station.code, station.location, id), next(iter(faults.values()), None)
