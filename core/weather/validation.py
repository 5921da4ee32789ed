"""Validates readings, and retractions (requests to delete the readings in a time range).

The ingest endpoints call these functions so that they can report errors to the sender, and the pipeline
worker calls them again before it stores an event.
"""

from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

from core.clock import MINUTE, Millis, rfc3339
from core.errors import BadInputError
from core.weather.events import CONDITION, STANDARD_FIELDS, Measurements, Retraction
from core.weather.measurements import MEASUREMENT_KINDS, checked_kind

MAX_CLOCK_SKEW = 10 * MINUTE
"""How far ahead of its arrival an event's time may be."""
EARLIEST_TIME = -5_364_662_400_000  # 1800-01-01
NOTHING_MEASURED = Measurements()


class Range(NamedTuple):
    low: float
    high: float
    unit: str


# A kind describes one measurement: its public name, its unit and its valid range. The standard fields are the
# numeric attributes of `Measurements`. All other measurements are in its `sensors` dict, by name.
_STANDARD_KINDS = {field: MEASUREMENT_KINDS[name] for name, field in STANDARD_FIELDS.items()}
# These three mappings are keyed by the attribute name in `Measurements`, such as `wind_speed`.
VALID_RANGES = {field: Range(kind.low, kind.high, kind.unit or "") for field, kind in _STANDARD_KINDS.items()}
# A field's quantity, such as SPEED, says how to convert it between metric and imperial units. A field that
# needs no conversion has none.
QUANTITIES = {field: kind.quantity for field, kind in _STANDARD_KINDS.items() if kind.quantity}
# CONDITION names the weather condition, such as rain, which is an enum and has no range.
PUBLIC_NAMES = {field: kind.name for field, kind in _STANDARD_KINDS.items()} | {CONDITION: CONDITION}

_get_ranged_values = attrgetter(*VALID_RANGES)
_BOUNDS = [(float(low), float(high)) for low, high, _ in VALID_RANGES.values()]


class FieldError(NamedTuple):
    """A validation error. It is returned as a value, not raised."""

    field: str | None
    """The field's public name, such as `windSpeed`. None means that the error applies to the whole event."""
    message: str


def validate_time(time: Millis, received_at: Millis) -> FieldError | None:
    if time > received_at + MAX_CLOCK_SKEW:
        return FieldError(
            "time", f"time is more than 10 minutes ahead of {rfc3339(received_at)}; check the clock"
        )
    if time < EARLIEST_TIME:
        return FieldError("time", "time is before the year 1800; check the clock")
    return None


def validate_value(name: str, value: float) -> FieldError | None:
    try:
        kind = checked_kind(name)
    except BadInputError as error:
        return FieldError(name[:80], str(error))
    return None if kind.allows(value) else FieldError(name, kind.error_message(name, value))


def drop_invalid_values(values: Measurements) -> tuple[Measurements, list[FieldError]]:
    """Returns the valid values, and an error for each invalid one.

    It is used for station firmware and files, which cannot correct and resend a rejected reading.
    """
    if _all_valid(values):
        return values, []
    named = values.by_name()
    errors = {
        name: error
        for name, value in named.items()
        if name != CONDITION and (error := validate_value(name, value))
    }
    kept = {name: value for name, value in named.items() if name not in errors}
    return Measurements.from_names(kept), list(errors.values())


def _all_valid(values: Measurements) -> bool:
    for value, (low, high) in zip(_get_ranged_values(values), _BOUNDS, strict=True):
        if value is not None and not low <= value <= high:
            return False
    return not values.sensors or not any(starmap(validate_value, values.sensors.items()))


def validate_reading(time: Millis, values: Measurements, received_at: Millis) -> list[FieldError]:
    _, errors = drop_invalid_values(values)
    if values == NOTHING_MEASURED:
        errors.append(FieldError(None, "a reading needs at least one measurement"))
    if error := validate_time(time, received_at):
        errors.append(error)
    return errors


def validate_retraction(retraction: Retraction) -> list[FieldError]:
    if retraction.start >= retraction.end:
        return [FieldError(None, "a retraction must end after it starts")]
    edges = (retraction.start, retraction.end - 1)
    return [error for edge in edges if (error := validate_time(edge, retraction.received_at))]
