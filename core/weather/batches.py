"""Builds, reads and validates `ReadingBatch` events, which pack many readings of one source.

A source is a station or a provider. A batch costs a fraction of the CPU time and bytes of single events.
`Columns` holds readings as arrays: its `values` are indexed by measurement and then by reading, and NaN means
not measured. A reading's version is a sequence number, which is 0 until the pipeline worker assigns it.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace

from core.weather.columns import Columns, concatenate, pack, unpack
from core.weather.events import ALTIMETER, CONDITION, CONDITIONS, Reading, ReadingBatch, Retraction, event_id
from core.weather.measurements import MEASUREMENT_KINDS
from core.weather.validation import FieldError, validate_time, validate_value

# Below this number of readings, single events are faster than a batch.
MIN_BATCH_READINGS = 16
# These two limits bound how long one batch occupies a worker, and keep it within the message size limit.
MAX_READINGS = 1000
MAX_VALUES = 50_000


def batched(readings: Sequence[Reading]) -> list[Reading | ReadingBatch]:
    """Packs the readings into batches, or returns them unchanged if there are too few.

    The readings must be sorted by time and share one source, location and `id`. A reading's `id` comes from
    the idempotency key of its upload, and is empty if there was none.
    """
    if len(readings) < MIN_BATCH_READINGS:
        return list(readings)
    first = readings[0]
    return list(batches_of(Columns.from_readings(readings), first.source, first.location, first.id))


def batches_of(columns: Columns, source: str, location: str, id: str = "") -> list[ReadingBatch]:
    """Splits the readings into batches within the size limits. Their ids derive from `id`, if it is given."""
    readings_per_batch = max(1, min(MAX_READINGS, MAX_VALUES // max(1, len(columns.names))))
    batches = []
    for start in range(0, len(columns), readings_per_batch):
        part = columns.take(slice(start, start + readings_per_batch))
        data = pack(part)
        first, last, received_at = (
            int(timestamp) for timestamp in (*_time_range(part), part.received_at.max())
        )
        batch_id = id and event_id(id, first, last, start)
        batches.append(
            ReadingBatch(
                batch_id,
                source,
                location,
                first,
                last,
                received_at,
                len(part),
                data,
                version=0,
                unordered=not part.has_rising_times(),
            )
        )
    return batches


def columns_of(event: Reading | ReadingBatch) -> Columns:
    """Returns the event's readings as columns. A batch's readings get consecutive versions, starting at the
    batch's own.
    """
    if isinstance(event, Reading):
        return Columns.from_readings([event])
    columns = unpack(event.data)
    if (len(columns), *_time_range(columns)) != (event.count, event.time, event.last_time):
        raise ValueError("the packed readings do not match the batch's count or time range")
    columns.versions[:] = np.arange(event.version, event.version + event.count)
    return columns


def replace_readings(batch: ReadingBatch, columns: Columns) -> ReadingBatch:
    """Returns a copy of the batch that holds only these readings. There must be at least one."""
    first, last = _time_range(columns)
    return replace(batch, time=first, last_time=last, count=len(columns), data=pack(columns))


def all_columns(events: Iterable[Reading | ReadingBatch]) -> Columns:
    """Returns the readings of all the events as columns, in the order of the events."""
    parts: list[Columns] = []
    for are_single, run in groupby(events, lambda event: isinstance(event, Reading)):
        group: list[Any] = list(run)
        parts += [Columns.from_readings(group)] if are_single else map(columns_of, group)
    return concatenate(parts)


def unretracted(readings: Columns, retractions: Iterable[Retraction]) -> Columns:
    """Removes the readings that the retractions (deletions of a time range) cover.

    The retractions must be for the readings' source. A reading that arrived after a retraction is kept.
    """
    for retraction in retractions:
        times = readings.times
        covered = (
            (times >= retraction.start)
            & (times < retraction.end)
            & (readings.received_at <= retraction.received_at)
        )
        if covered.any():
            readings = readings.take(~covered)
    return readings


def validate_batch(batch: ReadingBatch) -> list[FieldError]:
    """Returns the batch's validation errors."""
    readings = columns_of(batch)
    errors = [validate_time(time, batch.received_at) for time in (batch.time, batch.last_time)]
    lows, highs = (extreme.reduce(readings.values, axis=1).tolist() for extreme in (np.fmin, np.fmax))
    for name, column, *extremes in zip(readings.names, readings.values, lows, highs, strict=True):
        # The weather condition is stored as an index into `CONDITIONS`. The altimeter setting is an internal
        # column that is not validated.
        if name == CONDITION:
            if not np.isin(column[~np.isnan(column)], range(len(CONDITIONS))).all():
                errors.append(FieldError(name, "a reading has an unknown condition code"))
        elif name != ALTIMETER and extremes[0] == extremes[0]:  # An empty column has NaN here.
            # For most columns it is enough to check that the lowest and highest values are in range. A flag
            # must be exactly 0 or 1, so all its values are checked.
            is_flag = (kind := MEASUREMENT_KINDS.get(name.partition(".")[0])) and kind.is_flag
            errors += [
                validate_value(name, value)
                for value in {*(column[~np.isnan(column)].tolist() if is_flag else extremes)}
            ]
    if np.isnan(readings.values).all(axis=0).any():
        errors.append(FieldError(None, "a reading needs at least one measurement"))
    return [error for error in errors if error]


def _time_range(columns: Columns) -> tuple[int, int]:
    return int(columns.times.min()), int(columns.times.max())
