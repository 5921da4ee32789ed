"""The one validator. The doors call it so that senders hear of a fault, and the pipeline calls it again."""

from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

from core.clock import MINUTE, Millis, rfc3339
from core.errors import BadInputError
from core.weather.events import CONDITION, STANDARD_FIELDS, Measurements, Retraction
from core.weather.measurements import KINDS, checked_kind

MAX_AHEAD = 10 * MINUTE
EARLIEST = -5_364_662_400_000  # 1800-01-01
NOTHING_MEASURED = Measurements()


class Range(NamedTuple):
    low: float
    high: float
    unit: str


_STANDARD = {field: KINDS[name] for name, field in STANDARD_FIELDS.items()}
# These three are by the name of the field in `Measurements`, such as `wind_speed`.
RANGES = {field: Range(kind.low, kind.high, kind.unit or "") for field, kind in _STANDARD.items()}
QUANTITIES = {field: kind.quantity for field, kind in _STANDARD.items() if kind.quantity}
PUBLIC_NAMES = {field: kind.name for field, kind in _STANDARD.items()} | {CONDITION: CONDITION}

_ranged = attrgetter(*RANGES)
_BOUNDS = [(float(low), float(high)) for low, high, _ in RANGES.values()]


class Fault(NamedTuple):
    field: str | None
    """As senders spell it, such as `windSpeed`. None is the whole reading."""
    message: str


def time_fault(time: Millis, received_at: Millis) -> Fault | None:
    if time > received_at + MAX_AHEAD:
        return Fault("time", f"time is more than 10 minutes ahead of {rfc3339(received_at)}; check the clock")
    if time < EARLIEST:
        return Fault("time", "time is before the year 1800; check the clock")
    return None


def value_fault(name: str, value: float) -> Fault | None:
    try:
        kind = checked_kind(name)
    except BadInputError as error:
        return Fault(name[:80], str(error))
    return None if kind.allows(value) else Fault(name, kind.why_not(name, value))


def keep_possible(values: Measurements) -> tuple[Measurements, list[Fault]]:
    """For firmware and files, which cannot act on an error: the good values, and what was wrong."""
    if _is_possible(values):
        return values, []
    named = values.by_name()
    faults = {
        name: fault
        for name, value in named.items()
        if name != CONDITION and (fault := value_fault(name, value))
    }
    kept = {name: value for name, value in named.items() if name not in faults}
    return Measurements.from_names(kept), list(faults.values())


def _is_possible(values: Measurements) -> bool:
    for value, (low, high) in zip(_ranged(values), _BOUNDS, strict=True):
        if value is not None and not low <= value <= high:
            return False
    return not values.sensors or not any(starmap(value_fault, values.sensors.items()))


def reading_faults(time: Millis, values: Measurements, received_at: Millis) -> list[Fault]:
    faults = keep_possible(values)[1]
    if values == NOTHING_MEASURED:
        faults.append(Fault(None, "a reading needs at least one measurement"))
    if fault := time_fault(time, received_at):
        faults.append(fault)
    return faults


def retraction_faults(retraction: Retraction) -> list[Fault]:
    if retraction.start >= retraction.end:
        return [Fault(None, "a retraction must end after it starts")]
    edges = (retraction.start, retraction.end - 1)
    return [fault for edge in edges if (fault := time_fault(edge, retraction.received_at))]
