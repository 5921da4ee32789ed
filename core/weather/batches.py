"""Many readings of one source as one event, which costs a fraction of the CPU and bytes of single ones."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace

from core.weather.columns import Columns, concatenate, pack, unpack
from core.weather.events import ALTIMETER, CONDITION, CONDITIONS, Reading, ReadingBatch, Retraction, event_id
from core.weather.measurements import KINDS
from core.weather.validation import Fault, time_fault, value_fault

# Fewer readings than this are quicker one by one.
LEAST_READINGS = 16
# These bound the time for which one event holds up a worker, and keep it within a message's size.
MAX_READINGS = 1000
MAX_VALUES = 50_000


def batched(readings: Sequence[Reading]) -> list[Reading | ReadingBatch]:
    """Takes readings of one source and location, in order of time, with the same `id` or none."""
    if len(readings) < LEAST_READINGS:
        return list(readings)
    first = readings[0]
    return list(batches_of(Columns.of(readings), first.source, first.location, first.id))


def batches_of(columns: Columns, source: str, location: str, id: str = "") -> list[ReadingBatch]:
    size = max(1, min(MAX_READINGS, MAX_VALUES // max(1, len(columns.names))))
    batches = []
    for start in range(0, len(columns), size):
        part = columns.take(slice(start, start + size))
        data = pack(part)
        first, last, received_at = (int(each) for each in (*_ends(part), part.received_at.max()))
        own_id = id and event_id(id, first, last, start)
        batches.append(
            ReadingBatch(
                own_id,
                source,
                location,
                first,
                last,
                received_at,
                len(part),
                data,
                0,
                not part.has_rising_times(),
            )
        )
    return batches


def columns_of(event: Reading | ReadingBatch) -> Columns:
    """A batch's readings have consecutive versions, from its own on."""
    if isinstance(event, Reading):
        return Columns.of([event])
    columns = unpack(event.data)
    if (len(columns), *_ends(columns)) != (event.count, event.time, event.last_time):
        raise ValueError("the packed readings are not those that their batch describes")
    columns.versions[:] = np.arange(event.version, event.version + event.count)
    return columns


def with_only(batch: ReadingBatch, columns: Columns) -> ReadingBatch:
    """The batch with some of its readings, at least one."""
    first, last = _ends(columns)
    return replace(batch, time=first, last_time=last, count=len(columns), data=pack(columns))


def all_columns(events: Iterable[Reading | ReadingBatch]) -> Columns:
    """Keeps their order."""
    parts: list[Columns] = []
    for are_single, run in groupby(events, lambda event: isinstance(event, Reading)):
        own: list[Any] = list(run)
        parts += [Columns.of(own)] if are_single else map(columns_of, own)
    return concatenate(parts)


def unretracted(readings: Columns, retractions: Iterable[Retraction]) -> Columns:
    """Takes the retractions of the readings' own source."""
    for each in retractions:
        times = readings.times
        covered = (times >= each.start) & (times < each.end) & (readings.received_at <= each.received_at)
        if covered.any():
            readings = readings.take(~covered)
    return readings


def batch_faults(batch: ReadingBatch) -> list[Fault]:
    readings = columns_of(batch)
    faults = [time_fault(time, batch.received_at) for time in (batch.time, batch.last_time)]
    lows, highs = (extreme.reduce(readings.values, axis=1).tolist() for extreme in (np.fmin, np.fmax))
    for name, column, *extremes in zip(readings.names, readings.values, lows, highs, strict=True):
        if name == CONDITION:
            if not np.isin(column[~np.isnan(column)], range(len(CONDITIONS))).all():
                faults.append(Fault(name, "a condition is unknown"))
        elif name != ALTIMETER and extremes[0] == extremes[0]:
            # A flag can be wrong between its lowest and its highest value, too.
            is_flag = (kind := KINDS.get(name.partition(".")[0])) and kind.is_flag
            faults += [
                value_fault(name, value)
                for value in {*(column[~np.isnan(column)].tolist() if is_flag else extremes)}
            ]
    if np.isnan(readings.values).all(axis=0).any():
        faults.append(Fault(None, "a reading needs at least one measurement"))
    return [fault for fault in faults if fault]


def _ends(columns: Columns) -> tuple[int, int]:
    return int(columns.times.min()), int(columns.times.max())
