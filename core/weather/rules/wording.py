"""Writes the headline and description of a rule's alert."""

from collections.abc import Callable
from enum import StrEnum
from zoneinfo import ZoneInfo

import msgspec

from core.clock import Millis, to_datetime
from core.weather.alerts import Wording
from core.weather.measurements import format_value, kind_of, label_of, with_symbol
from core.weather.rules.criteria import Criterion


class Basis(StrEnum):
    MEASURED = "MEASURED"
    ESTIMATED = "ESTIMATED"
    FORECAST = "FORECAST"


class Finding(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The value that meets a rule. It is stored as an array, so a field may only be added at the end."""

    basis: Basis
    source: str
    time: Millis
    """For a forecast, the start of the first period in breach."""
    value: float
    """In the metric unit. For a forecast, the worst value."""
    distance_km: float = 0
    end: Millis = 0
    """For a forecast, the end of the last period in breach."""
    channel: str = ""
    """For a rule that watches several channels, the name of the one that has the value, such as `leak.2`."""


def wording(
    name: str, place: str, time_zone: str, criterion: Criterion, finding: Finding
) -> Callable[[str], Wording]:
    """Returns a function that writes the alert's texts in a system of units."""
    measurement, side = criterion.measurement, "above" if criterion.is_above else "below"
    subject = f"{_label(finding.channel or measurement)} at {place}"
    window = f" within {_duration(criterion.sum_minutes)}" if criterion.sum_minutes else ""
    lasting = f" for {_duration(criterion.for_minutes)}" if criterion.for_minutes else ""
    when = f"{to_datetime(finding.time, ZoneInfo(time_zone)):%a %H:%M}"
    distance = ", {} away" if finding.distance_km >= 0.1 else ""
    # The headline keeps the value that raised the alert, so it must not claim to be the present one.
    verb, origin = {
        Basis.MEASURED: ("reached", f"Measured by {finding.source} on {when}"),
        Basis.ESTIMATED: (
            "reached an estimated",
            f"Not measured, but estimated by {finding.source} for {when}",
        ),
        Basis.FORECAST: ("is forecast to reach", f"Expected from {when}, according to {finding.source}"),
    }[finding.basis]

    def write(system: str) -> Wording:
        description = origin + distance.format(format_value("visibility", finding.distance_km, system)) + "."
        if kind_of(measurement).is_flag:
            state = ("has been" if lasting else "is") + (" reported" if finding.value else " absent")
            return Wording(f"{name}: {subject} {state}{lasting}.", description)
        value = format_value(measurement, finding.value, system)
        threshold = _threshold(criterion, system)
        # Rounding can make a value look equal to the threshold that it has passed.
        if value == format_value(measurement, criterion.levels.threshold, system):
            plain_verb = {Basis.MEASURED: "went", Basis.ESTIMATED: "was estimated to be"}
            claim = f"{plain_verb.get(finding.basis, 'is forecast to be')} just {side} {threshold}{window}"
        else:
            claim = f"{verb} {value}{window}, {side} {threshold}"
        return Wording(f"{name}: {subject} {claim}{lasting}.", description)

    return write


def _label(measurement: str) -> str:
    label, channel = kind_of(measurement).label, measurement.partition(".")[2]
    # "PM2.5 1" would read as one number.
    return (
        f"{label} (sensor {channel})" if label[-1].isdigit() and channel.isdigit() else label_of(measurement)
    )


def _threshold(criterion: Criterion, system: str) -> str:
    """Writes the threshold exactly as the user gave it, unless the system has another unit."""
    kind = kind_of(criterion.measurement)
    if kind.unit_in(system) == kind.unit_in(criterion.units):
        return with_symbol(criterion.measurement, criterion.threshold, system)
    return format_value(criterion.measurement, criterion.levels.threshold, system)


def _duration(minutes: int) -> str:
    count, unit = minutes, "minute"
    if minutes % 60 == 0:
        count, unit = (
            (minutes // 1440, "day") if minutes % 1440 == 0 and minutes > 1440 else (minutes // 60, "hour")
        )
    return f"{count} {unit}{'' if count == 1 else 's'}"
