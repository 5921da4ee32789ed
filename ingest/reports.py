"""Validates the readings that a station sent, and converts them into events for the event log.

A report is a reading as it was sent, before it has an id, a station and a location. Its standard
measurements, such as temperature, are fields; all others are in its `sensors` mapping. `precipitation` is the
rain amount of one reading, and `precipitationTotal` is a cumulative rain counter.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple, replace

from core.clock import Millis
from core.errors import BadInputError
from core.weather import batches
from core.weather.columns import Columns, Floats, Integers
from core.weather.events import (
    CONDITION,
    CONDITION_CODES,
    STANDARD_FIELDS,
    Measurements,
    Reading,
    ReadingBatch,
    event_id,
)
from core.weather.measurements import MAX_MEASUREMENT_NAMES, MeasurementKind, checked_kind, kind_of
from core.weather.sea_level import columns_with_sea_level, with_sea_level
from core.weather.validation import FieldError, validate_reading, validate_time, validate_value
from stores.stations.registry import Station

MAX_ERRORS = 20


class Report(NamedTuple):
    """A reading as its station sent it. The time is None if the station sent none."""

    time: Millis | None
    values: Measurements


Reports = Sequence[Report] | Columns
"""The valid readings of one request. Large requests use `Columns` (one NumPy array for each measurement, with
NaN for a missing value), which need a fraction of the CPU time.
"""


def validate_report(
    report: Report, received_at: Millis, *, in_batch: bool
) -> tuple[Report, list[FieldError]]:
    """Returns the report with its `sensors` normalized for storage, and its validation errors."""
    time, values = report
    if values.sensors is not None:
        values, errors = _normalize_sensors(values, values.sensors)
        if errors:
            return report, errors
        report = Report(time, values)
    errors = validate_reading(received_at if time is None else time, values, received_at)
    # A reading without a time is given the time of its arrival. The readings of a batch would then share one
    # time, and be merged. A retry would get a new time, so its rain would be counted twice.
    if time is None and in_batch:
        errors.append(FieldError("time", "time is required when several readings are sent together"))
    elif time is None and values.precipitation is not None:
        errors.append(FieldError("time", "time is required with precipitation"))
    if values.precipitation is not None and values.precipitation_total is not None:
        errors.append(FieldError("precipitationTotal", "send precipitation or precipitationTotal, not both"))
    return report, errors


def _normalize_sensors(
    values: Measurements, sent_sensors: Mapping[str, float | None]
) -> tuple[Measurements, list[FieldError]]:
    """Moves standard measurements from `sensors` to their own fields, and removes null values."""
    if len(sent_sensors) > MAX_MEASUREMENT_NAMES:
        name = next(islice(sent_sensors, MAX_MEASUREMENT_NAMES, None))[:80]
        message = (
            f"{name!r} would exceed the limit of {MAX_MEASUREMENT_NAMES} measurement names for a station"
        )
        return values, [FieldError(name, message)]
    fields, sensors, errors = {}, {}, []
    # The names are sorted because a reading's id is a hash of its values, and protobuf maps have no order.
    for name, value in sorted(sent_sensors.items()):
        if error := _name_error(name) if value is None else validate_value(name, value):
            errors.append(error)
            if len(errors) >= MAX_ERRORS:  # Each error suggests the most similar name, which is slow.
                break
        elif value is None:
            continue
        elif (field := STANDARD_FIELDS.get(name)) is None:
            sensors[name] = value
        elif getattr(values, field) is None:
            fields[field] = value
        else:
            errors.append(FieldError(name, f"{name} is given twice, as a field and in sensors"))
    return replace(values, **fields, sensors=sensors or None), errors


def _name_error(name: str) -> FieldError | None:
    try:
        checked_kind(name)
    except BadInputError as error:
        return FieldError(name[:80], str(error))
    return None


def valid_columns(times: Integers, values: Iterable[Measurements], received_at: Millis) -> Columns | None:
    """Fast path that makes the checks of `validate_report` on whole columns.

    Returns None if any check fails. The caller must then validate the readings one by one.
    """
    if validate_time(int(times.min()), received_at) or validate_time(int(times.max()), received_at):
        return None
    by_field = list(zip(*map(astuple, values), strict=True))
    # `Measurements` has the standard fields first, then `condition`, then `sensors`.
    conditions, sensors = by_field[len(STANDARD_FIELDS) :][:2]
    values_by_name: dict[str, Sequence[float | None]] = dict(zip(STANDARD_FIELDS, by_field, strict=False))
    if any(sensors):
        sensors = tuple(reading_sensors or {} for reading_sensors in sensors)
        names = set(chain.from_iterable(sensors))
        if (
            len(names) > MAX_MEASUREMENT_NAMES
            or not names.isdisjoint(values_by_name)
            or any(map(_name_error, names))
        ):
            return None
        values_by_name |= {name: [reading_sensors.get(name) for reading_sensors in sensors] for name in names}
    columns_by_name = {}
    for name, numbers in values_by_name.items():
        if numbers[0] is None and numbers.count(None) == len(numbers):
            continue
        columns_by_name[name] = np.array(numbers, np.float64)
        # In the column, both a missing value (None) and a NaN that the station sent are NaN. Only the missing
        # values are allowed, so the number of values outside the range must equal the number of Nones.
        invalid_or_missing = len(numbers) - _count_in_range(kind_of(name), columns_by_name[name])
        if invalid_or_missing and invalid_or_missing != numbers.count(None):
            return None
    if any(conditions):
        columns_by_name[CONDITION] = np.array(list(map(CONDITION_CODES.get, conditions)), np.float64)
    # The three rows of this array hold each reading's time, the time when it was received, and its sequence
    # number, which is assigned later and is 0 here.
    stamps = np.zeros((3, len(times)), np.int64)
    stamps[0], stamps[1] = times, received_at
    columns = Columns.from_mapping(stamps, columns_by_name)
    return columns if _are_valid_readings(columns) else None


def _count_in_range(measurement_kind: MeasurementKind, column: Floats) -> int:
    """Counts the valid values. A flag must be 0 or 1."""
    in_range = (
        np.isin(column, (0, 1))
        if measurement_kind.is_flag
        else (column >= measurement_kind.low) & (column <= measurement_kind.high)
    )
    return int(np.count_nonzero(in_range))


def _are_valid_readings(columns: Columns) -> bool:
    """Whether every reading has a measurement, and none has both a rain amount and a rain counter."""
    amounts, totals = columns.get("precipitation"), columns.get("precipitationTotal")
    has_both = amounts is not None and totals is not None and not np.isnan(amounts + totals).all()
    return not has_both and not np.isnan(columns.values).all(axis=0).any()


def measurement_names(reports: Reports) -> Collection[str]:
    """Returns the names of all measurements in the readings."""
    if isinstance(reports, Columns):
        return [name for name in reports.names if name != CONDITION]
    names = reports[0].values.by_name()
    for report in reports[1:]:
        names |= report.values.by_name()
    names.pop(CONDITION, None)
    return names


def first_index_with(name: str, reports: Reports) -> int:
    """Returns the index of the first reading that has this measurement."""
    if isinstance(reports, Columns):
        return int(np.isnan(reports.as_mapping()[name]).argmin())
    return next(index for index, report in enumerate(reports) if name in report.values.by_name())


def build_events(
    station: Station, reports: Reports, received_at: Millis, idempotency_key: str | None
) -> tuple[Sequence[Reading | ReadingBatch], FieldError | None]:
    """Converts a request's valid readings into events: one for each reading or, if there are many, batch
    events that each hold many readings.

    Sea-level pressures are derived from the pressures measured at the station. The second result is an error
    that says why one could not be derived, or None.
    """
    if isinstance(reports, Columns):
        return _to_batches(station, reports, idempotency_key)
    if len(reports) >= batches.MIN_BATCH_READINGS:
        return _to_batches(
            station,
            Columns.from_readings([_to_reading(station, report, received_at) for report in reports]),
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
) -> tuple[list[ReadingBatch], FieldError | None]:
    id = ""
    if idempotency_key:
        content = blake2b(columns.times.tobytes() + columns.values.tobytes()).hexdigest()
        id = event_id(station.code, idempotency_key, columns.names, content)
    columns, errors = columns_with_sea_level(columns.in_order(), station.elevation)
    return batches.batches_of(columns, station.code, station.location, id), next(iter(errors.values()), None)
