"""A rule's criterion (which measurement must pass which threshold, and for how long), and its validation.

A value is in breach if it is past the threshold, and calm if it is back by at least the margin.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from core.clock import MINUTE, Millis
from core.errors import BadInputError
from core.weather.derived import COUNTERS
from core.weather.measurements import MEASUREMENT_KINDS, Aggregation, checked_kind, kind_of, with_symbol

MAX_FOR_MINUTES = 24 * 60
MAX_SUM_MINUTES = 7 * 24 * 60
MAX_FORECAST_HOURS = 7 * 24
# Forecasts have one step an hour at best.
MIN_FORECAST_SUM_MINUTES = 60

RELATIVE_MARGIN = 0.02
"""The margin of a kind that has none of its own, as a fraction of the threshold."""
FORECAST_MARGINS = 2
"""A forecast rule has this many times its kind's margin, because model runs differ more than readings do."""
SETTLE_TIME = 30 * MINUTE
"""How long an erratic measurement must stay calm to end an alert."""

FORECAST_MEASUREMENTS = (
    "temperature",
    "feelsLike",
    "dewPoint",
    "humidity",
    "pressure",
    "windSpeed",
    "windGust",
    "windDirection",
    "precipitation",
    "snowfall",
    "uvIndex",
    "cloudCover",
    "visibility",
)
SUMMABLE_KINDS = tuple(
    name for name, kind in MEASUREMENT_KINDS.items() if kind.aggregation is Aggregation.SUM
)


class Criterion(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """It is stored as an array, so a field may only be added at the end."""

    measurement: str
    is_above: bool
    threshold: float
    """As the user gave it, in `units`."""
    units: str = "METRIC"
    for_minutes: int = 0
    sum_minutes: int = 0
    """0 if single values are compared, and not a total."""
    forecast_hours: int = 0
    """0 if readings are compared, and not the forecast."""

    @property
    def levels(self) -> "Levels":
        return _levels(self)

    @property
    def margin(self) -> float:
        """The margin in `units`."""
        unit = kind_of(self.measurement).unit_in(self.units)
        return round(self.levels.margin / unit.scale, 3) if unit else self.levels.margin

    def in_metric(self) -> "Criterion":
        return replace(self, threshold=self.levels.threshold, units="METRIC")


class Levels(NamedTuple):
    """The metric values at which a criterion raises and ends an alert."""

    sign: int
    """1 if higher values are worse, and -1 if lower ones are."""
    threshold: float
    margin: float
    calm: float
    settle_time: Millis

    def is_breach(self, value: float) -> bool:
        return self.sign * value > self.sign * self.threshold

    def is_calm(self, value: float) -> bool:
        return self.sign * value <= self.sign * self.calm


@lru_cache(maxsize=4096)
def _levels(criterion: Criterion) -> Levels:
    kind, sign = kind_of(criterion.measurement), 1 if criterion.is_above else -1
    # Readings are converted in the same way, so one that equals the threshold in the user's unit still does.
    unit = kind.unit_in(criterion.units)
    threshold = unit.to_metric(criterion.threshold) if unit else criterion.threshold
    margin = RELATIVE_MARGIN * abs(threshold) if kind.margin is None else kind.margin
    if criterion.forecast_hours:
        margin *= FORECAST_MARGINS
    # A full margin could put the calm level out of range, such as below 0 mm, and the alert would never end.
    low, high = _valid_range(criterion)
    margin = _without_noise(min(margin, abs(threshold - (low if criterion.is_above else high)) / 2))
    calm = _without_noise(threshold - sign * margin) if margin else threshold
    return Levels(sign, threshold, margin, calm, SETTLE_TIME if kind.is_erratic else 0)


def _without_noise(value: float) -> float:
    """Rounds away floating-point error, so that 1.1 - 1 is exactly 0.1."""
    return float(f"{value:.12g}")


def _valid_range(criterion: Criterion) -> tuple[float, float]:
    kind = kind_of(criterion.measurement)
    return kind.low, kind.high * (criterion.sum_minutes or 1)


def checked_criterion(
    measurement: str,
    *,
    above: float | None = None,
    below: float | None = None,
    units: str = "METRIC",
    for_minutes: int = 0,
    sum_minutes: int | None = None,
    forecast_hours: int | None = None,
) -> Criterion:
    """Builds a criterion, or raises BadInputError with the name of the API's field that is wrong."""
    checked_kind(measurement)
    threshold = below if above is None else above
    if threshold is None or (above is not None and below is not None):
        raise BadInputError("give exactly one of `above` and `below`; a range needs two rules")
    _check_range("forMinutes", for_minutes, 0, MAX_FOR_MINUTES)
    if sum_minutes is not None:
        _check_range("sumMinutes", sum_minutes, 1, MAX_SUM_MINUTES)
        _check_summable(measurement)
    if forecast_hours is not None:
        _check_range("forecastHours", forecast_hours, 1, MAX_FORECAST_HOURS)
    criterion = Criterion(
        measurement, above is not None, threshold, units, for_minutes, sum_minutes or 0, forecast_hours or 0
    )
    _check_threshold(criterion)
    if forecast_hours:
        _check_forecast(criterion)
    return criterion


def _check_range(field: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise BadInputError(f"`{field}` must be from {lowest} to {highest:,}, not {value:,}")


def _check_summable(measurement: str) -> None:
    if amount := COUNTERS.get(measurement):
        raise BadInputError(
            f"{measurement} is a running counter; with `sumMinutes`, use {amount}, which is derived from it"
        )
    if kind_of(measurement).name not in SUMMABLE_KINDS:
        raise BadInputError(
            f"a total of {measurement} means nothing, so `sumMinutes` is only for "
            f"{', '.join(SUMMABLE_KINDS)}; use `forMinutes` for a condition that must last"
        )


def _check_threshold(criterion: Criterion) -> None:
    name, field = criterion.measurement, "above" if criterion.is_above else "below"
    if not math.isfinite(criterion.threshold):
        raise BadInputError(f"`{field}` must be a finite number")
    levels, (low, high) = criterion.levels, _valid_range(criterion)
    worst, mildest = (high, low) if criterion.is_above else (low, high)
    if levels.is_breach(worst) and not levels.is_breach(mildest):
        return
    kind = kind_of(name)
    bound, outcome = (mildest, "always") if levels.is_breach(worst) else (worst, "never")
    unit = kind.unit_in(criterion.units)
    limit = with_symbol(name, unit.from_metric(bound) if unit else bound, criterion.units)
    reason = (
        "it is 0 or 1, so use `above: 0` or `below: 1`"
        if kind.is_flag
        else f"its {'highest' if bound == high else 'lowest'} valid value is {limit}"
    )
    threshold = with_symbol(name, criterion.threshold, criterion.units)
    raise BadInputError(f"{name} is {outcome} `{field}` {threshold}: {reason}")


def _check_forecast(criterion: Criterion) -> None:
    if criterion.measurement not in FORECAST_MEASUREMENTS:
        raise BadInputError(
            f"forecasts do not have {criterion.measurement}; `forecastHours` is for "
            f"{', '.join(FORECAST_MEASUREMENTS)}"
        )
    minutes = criterion.forecast_hours * 60
    for field, value in (("forMinutes", criterion.for_minutes), ("sumMinutes", criterion.sum_minutes)):
        if value > minutes:
            raise BadInputError(
                f"`{field}` is {value:,}, but `forecastHours` covers only {minutes:,} minutes"
            )
    if 0 < criterion.sum_minutes < MIN_FORECAST_SUM_MINUTES:
        raise BadInputError(
            f"forecasts are hourly, so with `forecastHours`, `sumMinutes` must be at least "
            f"{MIN_FORECAST_SUM_MINUTES}"
        )
