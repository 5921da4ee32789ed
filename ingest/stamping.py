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
    station: Station, reports: Reports, received_at: Millis, idempotency_key: str | None
) -> tuple[Sequence[Reading | ReadingBatch], Fault | None]:
    """Converts a request's valid readings into events for the log.

    The second result is an error that says why a sea-level pressure could not be derived, or None.
    """
    if isinstance(reports, Columns):
        return _to_batches(station, reports, idempotency_key)
    if len(reports) >= batches.LEAST_READINGS:
        return _to_batches(
            station,
            Columns.of([_to_reading(station, report, received_at) for report in reports]),
            idempotency_key,
        )
    readings, first_error = [], None
    for report in reports:
        reading, error = with_sea_level(
            _to_reading(station, report, received_at, idempotency_key), station.elevation
        )
        readings.append(reading)
        first_error = first_error or error
    if len(readings) > 1:
        readings.sort(key=lambda reading: reading.time)
    return readings, first_error


def _to_reading(
    station: Station, report: Report, received_at: Millis, idempotency_key: str | None = None
) -> Reading:
    time, values = report
    if time is None:
        time, id = received_at, event_id(station.code, idempotency_key) if idempotency_key else ""
    else:
        # The id includes the content, so a client that reuses one idempotency key for different readings
        # loses none of them.
        id = event_id(station.code, idempotency_key, time, values) if idempotency_key else ""
    return Reading(id, station.code, station.location, time, received_at, values)


def _to_batches(
    station: Station, columns: Columns, idempotency_key: str | None
) -> tuple[list[ReadingBatch], Fault | None]:
    id = ""
    if idempotency_key:
        content = blake2b(columns.times.tobytes() + columns.values.tobytes()).hexdigest()
        id = event_id(station.code, idempotency_key, columns.names, content)
    columns, faults = columns_with_sea_level(columns.in_order(), station.elevation)
    return batches.batches_of(columns, station.code, station.location, id), next(iter(faults.values()), None)
