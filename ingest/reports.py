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
    """A reading as its station sent it."""

    time: Millis | None
    values: Measurements


Reports = Sequence[Report] | Columns
"""A request's valid readings. Many come as columns, which cost a fraction of the CPU."""


def checked_report(report: Report, received_at: Millis, *, one_of_many: bool) -> tuple[Report, list[Fault]]:
    """Takes `sensors` as they were sent, and returns them as they are stored."""
    time, values = report
    if values.sensors is not None:
        values, faults = _with_tidy_sensors(values, values.sensors)
        if faults:
            return report, faults
        report = Report(time, values)
    faults = reading_faults(received_at if time is None else time, values, received_at)
    # Without its time, a retry would be a new reading: readings would merge, or rain count twice.
    if time is None and one_of_many:
        faults.append(Fault("time", "time is required when several readings are sent together"))
    elif time is None and values.precipitation is not None:
        faults.append(Fault("time", "time is required with precipitation"))
    if values.precipitation is not None and values.precipitation_total is not None:
        faults.append(Fault("precipitationTotal", "send precipitation or precipitationTotal, not both"))
    return report, faults


def _with_tidy_sensors(
    values: Measurements, sent: Mapping[str, float | None]
) -> tuple[Measurements, list[Fault]]:
    """Moves standard names to their fields, and leaves out nulls."""
    if len(sent) > MAX_NAMES:
        name = next(islice(sent, MAX_NAMES, None))[:80]
        message = f"{name!r} would exceed the limit of {MAX_NAMES} measurement names for a station"
        return values, [Fault(name, message)]
    fields, sensors, faults = {}, {}, []
    # Sorted, since a reading's id is a hash of its values and protobuf's maps have no order.
    for name, value in sorted(sent.items()):
        if fault := _name_fault(name) if value is None else value_fault(name, value):
            faults.append(fault)
            if len(faults) >= MAX_FAULTS:  # Suggesting the nearest name is slow.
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


def _name_fault(name: str) -> Fault | None:
    try:
        checked_kind(name)
    except BadInputError as error:
        return Fault(name[:80], str(error))
    return None


def valid_columns(times: Integers, values: Iterable[Measurements], received_at: Millis) -> Columns | None:
    """Checks by column what `checked_report` checks. None means that each reading needs a closer look."""
    if time_fault(int(times.min()), received_at) or time_fault(int(times.max()), received_at):
        return None
    by_field = list(zip(*map(astuple, values), strict=True))
    conditions, sensors = by_field[len(STANDARD_FIELDS) :][:2]
    sent: dict[str, Sequence[float | None]] = dict(zip(STANDARD_FIELDS, by_field, strict=False))
    if any(sensors):
        sensors = tuple(own or {} for own in sensors)
        names = set(chain.from_iterable(sensors))
        if len(names) > MAX_NAMES or not names.isdisjoint(sent) or any(map(_name_fault, names)):
            return None
        sent |= {name: [own.get(name) for own in sensors] for name in names}
    named = {}
    for name, numbers in sent.items():
        if numbers[0] is None and numbers.count(None) == len(numbers):
            continue
        named[name] = np.array(numbers, np.float64)
        # Counting also finds a NaN that was sent, which in a column would pass for "not measured".
        others = len(numbers) - _count_possible(kind_of(name), named[name])
        if others and others != numbers.count(None):
            return None
    if any(conditions):
        named[CONDITION] = np.array(list(map(CONDITION_CODES.get, conditions)), np.float64)
    stamps = np.zeros((3, len(times)), np.int64)
    stamps[0], stamps[1] = times, received_at
    columns = Columns.from_mapping(stamps, named)
    return columns if _are_whole_readings(columns) else None


def _count_possible(kind: Kind, column: Floats) -> int:
    possible = np.isin(column, (0, 1)) if kind.is_flag else (column >= kind.low) & (column <= kind.high)
    return int(np.count_nonzero(possible))


def _are_whole_readings(columns: Columns) -> bool:
    """Each has a measurement, and none has both an amount of rain and a counter."""
    amounts, totals = columns.get("precipitation"), columns.get("precipitationTotal")
    has_both = amounts is not None and totals is not None and not np.isnan(amounts + totals).all()
    return not has_both and not np.isnan(columns.values).all(axis=0).any()


def names_in(reports: Reports) -> Collection[str]:
    """Of their measurements."""
    if isinstance(reports, Columns):
        return [name for name in reports.names if name != CONDITION]
    names = reports[0].values.by_name()
    for report in reports[1:]:
        names |= report.values.by_name()
    names.pop(CONDITION, None)
    return names


def first_with(name: str, reports: Reports) -> int:
    """The position of the first reading that has this measurement."""
    if isinstance(reports, Columns):
        return int(np.isnan(reports.as_mapping()[name]).argmin())
    return next(number for number, report in enumerate(reports) if name in report.values.by_name())
