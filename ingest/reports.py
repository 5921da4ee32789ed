"""Readings as a station sent them, and their checks."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple, replace

from core.clock import Millis
from core.errors import BadInputError
from core.weather.columns import Columns, Floats, Integers
from core.weather.events import (
    CONDITION,
    CONDITION_CODES,
    STANDARD_FIELDS,
    Measurements,
)
from core.weather.measurements import MAX_NAMES, Kind, checked_kind, kind_of
from core.weather.validation import Fault, reading_faults, time_fault, value_fault

MAX_FAULTS = 20


class Report(NamedTuple):
    """A reading as its station sent it. The time is None if the station sent none."""

    time: Millis | None
    values: Measurements


Reports = Sequence[Report] | Columns
"""The valid readings of one request. Large requests use columns, which need a fraction of the CPU time."""


def checked_report(report: Report, received_at: Millis, *, one_of_many: bool) -> tuple[Report, list[Fault]]:
    """Returns the report with its `sensors` normalized for storage, and its validation errors."""
    time, values = report
    if values.sensors is not None:
        values, faults = _normalize_sensors(values, values.sensors)
        if faults:
            return report, faults
        report = Report(time, values)
    faults = reading_faults(received_at if time is None else time, values, received_at)
    # Without a time, a retry would look like a new reading. Readings sent together would also be merged into
    # one, and rain would be counted twice.
    if time is None and one_of_many:
        faults.append(Fault("time", "time is required when several readings are sent together"))
    elif time is None and values.precipitation is not None:
        faults.append(Fault("time", "time is required with precipitation"))
    if values.precipitation is not None and values.precipitation_total is not None:
        faults.append(Fault("precipitationTotal", "send precipitation or precipitationTotal, not both"))
    return report, faults


def _normalize_sensors(
    values: Measurements, sent: Mapping[str, float | None]
) -> tuple[Measurements, list[Fault]]:
    """Moves standard measurements from `sensors` to their own fields, and removes null values."""
    if len(sent) > MAX_NAMES:
        name = next(islice(sent, MAX_NAMES, None))[:80]
        message = f"{name!r} would exceed the limit of {MAX_NAMES} measurement names for a station"
        return values, [Fault(name, message)]
    fields, sensors, faults = {}, {}, []
    # The names are sorted because a reading's id is a hash of its values, and protobuf maps have no order.
    for name, value in sorted(sent.items()):
        if error := _name_error(name) if value is None else value_fault(name, value):
            faults.append(error)
            if len(faults) >= MAX_FAULTS:  # Each error suggests the most similar name, which is slow.
                break
        elif value is None:
            continue
        elif (field := STANDARD_FIELDS.get(name)) is None:
            sensors[name] = value
        elif getattr(values, field) is None:
            fields[field] = value
        else:
            faults.append(Fault(name, f"{name} is given twice, as a field and in sensors"))
    return replace(values, **fields, sensors=sensors or None), faults


def _name_error(name: str) -> Fault | None:
    try:
        checked_kind(name)
    except BadInputError as error:
        return Fault(name[:80], str(error))
    return None


def valid_columns(times: Integers, values: Iterable[Measurements], received_at: Millis) -> Columns | None:
    """Fast path that makes the checks of `validate_report` on whole columns.

    Returns None if any check fails. The caller must then validate the readings one by one.
    """
    if time_fault(int(times.min()), received_at) or time_fault(int(times.max()), received_at):
        return None
    by_field = list(zip(*map(astuple, values), strict=True))
    conditions, sensors = by_field[len(STANDARD_FIELDS) :][:2]
    sent: dict[str, Sequence[float | None]] = dict(zip(STANDARD_FIELDS, by_field, strict=False))
    if any(sensors):
        sensors = tuple(reading_sensors or {} for reading_sensors in sensors)
        names = set(chain.from_iterable(sensors))
        if len(names) > MAX_NAMES or not names.isdisjoint(sent) or any(map(_name_error, names)):
            return None
        sent |= {name: [reading_sensors.get(name) for reading_sensors in sensors] for name in names}
    columns_by_name = {}
    for name, numbers in sent.items():
        if numbers[0] is None and numbers.count(None) == len(numbers):
            continue
        columns_by_name[name] = np.array(numbers, np.float64)
        # Comparing the counts also detects a NaN that was sent, which in a column would look like a missing
        # value.
        invalid_or_missing = len(numbers) - _count_in_range(kind_of(name), columns_by_name[name])
        if invalid_or_missing and invalid_or_missing != numbers.count(None):
            return None
    if any(conditions):
        columns_by_name[CONDITION] = np.array(list(map(CONDITION_CODES.get, conditions)), np.float64)
    stamps = np.zeros((3, len(times)), np.int64)
    stamps[0], stamps[1] = times, received_at
    columns = Columns.from_mapping(stamps, columns_by_name)
    return columns if _are_valid_readings(columns) else None


def _count_in_range(kind: Kind, column: Floats) -> int:
    in_range = np.isin(column, (0, 1)) if kind.is_flag else (column >= kind.low) & (column <= kind.high)
    return int(np.count_nonzero(in_range))


def _are_valid_readings(columns: Columns) -> bool:
    """Whether every reading has a measurement, and none has both a rain amount and a rain counter."""
    amounts, totals = columns.get("precipitation"), columns.get("precipitationTotal")
    has_both = amounts is not None and totals is not None and not np.isnan(amounts + totals).all()
    return not has_both and not np.isnan(columns.values).all(axis=0).any()


def names_in(reports: Reports) -> Collection[str]:
    """Returns the names of all measurements in the readings."""
    if isinstance(reports, Columns):
        return [name for name in reports.names if name != CONDITION]
    names = reports[0].values.by_name()
    for report in reports[1:]:
        names |= report.values.by_name()
    names.pop(CONDITION, None)
    return names


def first_with(name: str, reports: Reports) -> int:
    """Returns the index of the first reading that has this measurement."""
    if isinstance(reports, Columns):
        return int(np.isnan(reports.as_mapping()[name]).argmin())
    return next(index for index, report in enumerate(reports) if name in report.values.by_name())
