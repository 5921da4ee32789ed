"""Aggregates readings into the summaries that are stored for each hour, day and month.

Sums are scaled integers, so combining summaries gives exactly the same result in any order. Only custom
measurements, whose values can be of any magnitude, are summed in floating point. A measurement's name is its
kind, optionally with a channel that tells sensors apart, as in `soilMoisture.2`.
"""

from collections.abc import Sequence
from functools import reduce
from math import atan2, degrees, hypot
from typing import Any

import msgspec
import numpy as np

from core.weather.columns import Columns, Floats
from core.weather.events import CONDITION, CONDITIONS, DATA_POINT_SENSORS, Condition, Measurements
from core.weather.measurements import CUSTOM, MEASUREMENT_KINDS, Aggregation, kind_of

# Values are stored as integer thousandths of their unit, and the components of wind vectors as millionths.
SCALE = 1000
VECTOR_SCALE = 1_000_000
# Scaling custom values by a power of two is exact, and keeps a sum of finite values from overflowing.
CUSTOM_SCALE = 2.0**-40
# Values are clipped to this before they are scaled to int64. Only a custom value can be larger.
_LARGEST_VALUE = 1e10

_CONDITION_RANKS = {condition: rank for rank, condition in enumerate(Condition)}

_SHOWN_AS_MEANS = (
    "temperature",
    "humidity",
    "pressure",
    "windSpeed",
    "uvIndex",
    "batteryVoltage",
    *(name for name in DATA_POINT_SENSORS if kind_of(name).aggregation is Aggregation.MEAN),
)

Extreme = int | float | None
"""A stored minimum or maximum, or None if it is unknown.

An int is in thousandths of the unit, and takes half the bytes of a float. A float is the value itself.
"""


class Stats(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The statistics of one measurement over a period.

    It is stored as an array, so a field may be added at the end but never moved or changed.
    """

    count: int
    total: int | float
    """The scaled sum of the values. For a direction, it is the sum of the vectors' eastward components."""
    stored_low: Extreme
    stored_high: Extreme
    north: int = 0
    """For a direction, the scaled sum of the vectors' northward components."""

    @property
    def low(self) -> float | None:
        return None if self.stored_low is None else _as_float(self.stored_low)

    @property
    def high(self) -> float | None:
        return None if self.stored_high is None else _as_float(self.stored_high)


class Summary(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The statistics of all measurements over a period. Like `Stats`, it is stored as an array."""

    readings: int
    """The number of readings."""
    condition: Condition | None
    """The most notable kind of weather, such as rain. `Condition` is ordered from the mildest."""
    stats: dict[str, Stats]
    """Keyed by measurement name."""

    @property
    def high(self) -> float | None:
        """The highest temperature."""
        return stats.high if (stats := self.stats.get("temperature")) else None

    @property
    def low(self) -> float | None:
        """The lowest temperature."""
        return stats.low if (stats := self.stats.get("temperature")) else None

    @property
    def precipitation(self) -> float | None:
        return stats.total / SCALE if (stats := self.stats.get("precipitation")) else None

    def value(self, name: str) -> float | None:
        """Aggregates a measurement as its kind specifies.

        Returns None if it was not measured, or for wind directions that cancel out.
        """
        if (stats := self.stats.get(name)) is None:
            return None
        kind = kind_of(name)
        if kind.aggregation is Aggregation.SUM:
            return stats.total / SCALE
        if kind.aggregation is Aggregation.DIRECTION:
            return self._direction(stats)
        # The count is 0 for gusts from storage format 1, which stored only the highest gust.
        if kind.aggregation is Aggregation.COUNTER or not stats.count:
            return stats.high
        if kind.name == CUSTOM:
            mean = float(f"{stats.total / stats.count / CUSTOM_SCALE:.12g}")
            # Rounding must not take the mean outside the kind's valid range.
            return min(max(mean, kind.low), kind.high)
        return round(stats.total / stats.count) / SCALE

    def measurements(self) -> Measurements:
        """Returns the values for a data point in the API.

        They are means, except for the highest gust, the total rain and snow, and the most notable condition.
        """
        get = self.stats.get
        values = {
            name: round(stats.total / stats.count) / SCALE for name in _SHOWN_AS_MEANS if (stats := get(name))
        }
        if stats := get("snowfall"):
            values["snowfall"] = stats.total / SCALE
        pop = values.pop
        return Measurements(
            pop("temperature", None),
            pop("humidity", None),
            pop("pressure", None),
            pop("windSpeed", None),
            stats.high if (stats := get("windGust")) else None,
            self._direction(stats) if (stats := get("windDirection")) else None,
            self.precipitation,
            # A summary has no value for the running rain counter.
            None,
            pop("uvIndex", None),
            pop("batteryVoltage", None),
            self.condition,
            # The remaining values are the extra sensors.
            values or None,
        )

    def _direction(self, stats: Stats) -> float | None:
        # If the winds cancel out, only rounding error remains, which is at most 1 for each reading.
        if hypot(stats.total, stats.north) <= self.readings:
            return None
        return round(degrees(atan2(stats.total, stats.north)) % 360, 1) % 360


def summarize(readings: Columns, starts: Sequence[int]) -> list[Summary]:
    """Returns one summary for each run of readings. `starts` holds the index at which each run begins.

    No two readings in a run may have the same time. Derived values, such as the dew point and rain amounts,
    are not calculated here, so the caller must add them first.
    """
    # `readings.values` has a row for each measurement, and a column for each reading.
    rows = [row for row, name in enumerate(readings.names) if name.partition(".")[0] in MEASUREMENT_KINDS]
    names, values = [readings.names[row] for row in rows], readings.values[rows]
    measured = ~np.isnan(values)
    counts = np.add.reduceat(measured, starts, axis=1, dtype=np.int64).tolist()
    lows = _encode_extremes(np.fmin.reduceat(values, starts, axis=1))
    highs = _encode_extremes(np.fmax.reduceat(values, starts, axis=1))
    filled = np.where(measured, values, 0.0)
    totals = _integer_sums(np.clip(filled, -_LARGEST_VALUE, _LARGEST_VALUE) * SCALE, starts)
    # For each measurement, an iterator that yields one `Stats` per run.
    stats_iterators = []
    for row, name in enumerate(names):
        kind, norths = kind_of(name), []
        if kind.name == CUSTOM:
            totals[row] = np.add.reduceat(filled[row] * CUSTOM_SCALE, starts).tolist()
        elif kind.aggregation is Aggregation.DIRECTION:
            totals[row], *norths = _integer_sums(_vectors(readings, name), starts)
        stats_iterators.append(map(Stats, counts[row], totals[row], lows[row], highs[row], *norths))
    sizes = np.diff([*starts, len(readings)]).tolist()
    return [
        Summary(
            size,
            condition,
            {name: name_stats for name, name_stats in zip(names, stats, strict=True) if name_stats.count},
        )
        for size, condition, *stats in zip(
            sizes, _conditions(readings, starts), *stats_iterators, strict=True
        )
    ]


def combine(summaries: Sequence[Summary]) -> Summary:
    """Merges one or more summaries of the same station or provider. They must not share any reading."""
    if len(summaries) == 1:
        return summaries[0]
    combined = dict(summaries[0].stats)
    for summary in summaries[1:]:
        for name, stats in summary.stats.items():
            combined[name] = combine_stats(combined[name], stats) if name in combined else stats
    condition = reduce(more_notable, [summary.condition for summary in summaries])
    return Summary(
        sum([summary.readings for summary in summaries]), condition, dict(sorted(combined.items()))
    )


def combine_stats(first: Stats, second: Stats) -> Stats:
    """Adds up two `Stats`. If either has an unknown minimum or maximum, so does the result."""
    low, high, other_low, other_high = (
        first.stored_low,
        first.stored_high,
        second.stored_low,
        second.stored_high,
    )
    if low is not None and (other_low is None or _is_less(other_low, low)):
        low = other_low
    if high is not None and (other_high is None or _is_less(high, other_high)):
        high = other_high
    return Stats(
        first.count + second.count, first.total + second.total, low, high, first.north + second.north
    )


def _is_less(first: float, second: float) -> bool:
    return first < second if type(first) is type(second) else _as_float(first) < _as_float(second)


def as_extreme(value: float | None) -> Extreme:
    """Converts a minimum or maximum to its stored form."""
    return None if value is None else _encode_extremes(np.array([[value]]))[0][0]


def _encode_extremes(values: Floats) -> list[list[Extreme]]:
    """Converts minima or maxima to their stored form: integer thousandths where that is exact."""
    values = np.where(np.isnan(values), 0.0, values)
    scaled = np.rint(np.clip(values, -_LARGEST_VALUE, _LARGEST_VALUE) * SCALE)
    exact, integers = scaled / SCALE == values, scaled.astype(np.int64)
    encoded = integers if exact.all() else np.where(exact, integers.astype(object), values.astype(object))
    return encoded.tolist()  # type: ignore[no-any-return]


def _as_float(extreme: float) -> float:
    return extreme / SCALE if type(extreme) is int else extreme


def _integer_sums(values: Floats, starts: Sequence[int]) -> list[list[Any]]:
    return np.add.reduceat(np.rint(values).astype(np.int64), starts, axis=1).tolist()  # type: ignore[no-any-return]


def _vectors(readings: Columns, name: str) -> Floats:
    """Returns the eastward and northward components of each direction.

    A vector's length is the wind speed of the same channel, or 1 if there is no speed.
    """
    _, dot, channel = name.partition(".")
    bearings, speeds = (
        np.radians(readings.values[readings.names.index(name)]),
        readings.get(f"windSpeed{dot}{channel}"),
    )
    lengths = VECTOR_SCALE * (1 if speeds is None else np.where(np.isnan(speeds), 1, speeds))
    vectors = lengths * np.array([np.sin(bearings), np.cos(bearings)])
    return np.where(np.isnan(vectors), 0.0, vectors)


def _conditions(readings: Columns, starts: Sequence[int]) -> list[Condition | None]:
    if (codes := readings.get(CONDITION)) is None:
        return [None] * len(starts)
    highest = np.fmax.reduceat(codes, starts).tolist()
    # NaN, which means that no reading had a condition, is unequal to itself.
    return [CONDITIONS[int(code)] if code == code else None for code in highest]


def higher(current: float | None, other: float | None) -> float | None:
    # Adding zero turns -0.0 into 0.0. Otherwise the order of arrival would decide which one is stored.
    return other + 0.0 if other is not None and (current is None or other > current) else current


def lower(current: float | None, other: float | None) -> float | None:
    return other + 0.0 if other is not None and (current is None or other < current) else current


def more_notable(current: Condition | None, other: Condition | None) -> Condition | None:
    return (
        other
        if other and (current is None or _CONDITION_RANKS[other] > _CONDITION_RANKS[current])
        else current
    )
