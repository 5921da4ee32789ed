"""What is kept of the readings of an hour, a day or a month.

Sums are whole numbers, so summaries combine to the same digits in any order. Only custom measurements, which
may be of any size, have sums in floating point.
"""

from collections.abc import Sequence
from functools import reduce
from math import atan2, degrees, hypot
from typing import Any

import msgspec
import numpy as np

from core.weather.columns import Columns, Floats
from core.weather.events import CONDITION, CONDITIONS, POINT_SENSORS, Condition, Measurements
from core.weather.measurements import CUSTOM, KINDS, Aggregation, kind_of

SCALE = 1000
VECTOR_SCALE = 1_000_000
# A power of two loses no digit, and with it no sum of finite numbers overflows.
CUSTOM_SCALE = 2.0**-40
# Only a custom value is larger, and it would overflow the whole numbers that the others become.
_LARGEST = 1e10

_NOTABILITY = {condition: rank for rank, condition in enumerate(Condition)}

Extreme = int | float | None
"""An int is in thousandths, which takes half the bytes of a float. None is unknown."""


class Stats(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Of one measurement. It is stored by position: a field may be added at the end but never changed."""

    count: int
    total: int | float
    """Scaled. For a direction, the sum of the vectors' eastward parts."""
    stored_low: Extreme
    stored_high: Extreme
    north: int = 0

    @property
    def low(self) -> float | None:
        return None if self.stored_low is None else _as_float(self.stored_low)

    @property
    def high(self) -> float | None:
        return None if self.stored_high is None else _as_float(self.stored_high)


class Summary(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """It is stored by position too."""

    readings: int
    condition: Condition | None
    stats: dict[str, Stats]
    """By the measurement's name."""

    @property
    def high(self) -> float | None:
        return stats.high if (stats := self.stats.get("temperature")) else None

    @property
    def low(self) -> float | None:
        return stats.low if (stats := self.stats.get("temperature")) else None

    @property
    def precipitation(self) -> float | None:
        return stats.total / SCALE if (stats := self.stats.get("precipitation")) else None

    def value(self, name: str) -> float | None:
        """As the kind's aggregation says. None if it was not measured, or for winds that cancel out."""
        if (stats := self.stats.get(name)) is None:
            return None
        kind = kind_of(name)
        if kind.aggregation is Aggregation.SUM:
            return stats.total / SCALE
        if kind.aggregation is Aggregation.DIRECTION:
            return self._direction(stats)
        # Of gusts, format 1 kept only the highest.
        if kind.aggregation is Aggregation.COUNTER or not stats.count:
            return stats.high
        if kind.name == CUSTOM:
            mean = float(f"{stats.total / stats.count / CUSTOM_SCALE:.12g}")
            return min(max(mean, kind.low), kind.high)
        return round(stats.total / stats.count) / SCALE

    def measurements(self) -> Measurements:
        """What a data point shows: means, except for the highest gust, the rain's total and the condition."""
        get = self.stats.get
        means = {
            name: round(stats.total / stats.count) / SCALE for name in _SHOWN_AS_MEANS if (stats := get(name))
        }
        pop = means.pop
        return Measurements(
            pop("temperature", None),
            pop("humidity", None),
            pop("pressure", None),
            pop("windSpeed", None),
            stats.high if (stats := get("windGust")) else None,
            self._direction(stats) if (stats := get("windDirection")) else None,
            self.precipitation,
            None,
            pop("uvIndex", None),
            pop("batteryVoltage", None),
            self.condition,
            means or None,
        )

    def _direction(self, stats: Stats) -> float | None:
        # Winds that cancel out leave only what rounding added, at most one for each reading.
        if hypot(stats.total, stats.north) <= self.readings:
            return None
        return round(degrees(atan2(stats.total, stats.north)) % 360, 1) % 360


_SHOWN_AS_MEANS = (
    "temperature",
    "humidity",
    "pressure",
    "windSpeed",
    "uvIndex",
    "batteryVoltage",
    *POINT_SENSORS,
)


def summarize(readings: Columns, starts: Sequence[int]) -> list[Summary]:
    """Takes one reading for each time, with the derived values. A summary begins at each of the positions."""
    rows = [row for row, name in enumerate(readings.names) if name.partition(".")[0] in KINDS]
    names, values = [readings.names[row] for row in rows], readings.values[rows]
    measured = ~np.isnan(values)
    counts = np.add.reduceat(measured, starts, axis=1, dtype=np.int64).tolist()
    lows = _extremes(np.fmin.reduceat(values, starts, axis=1))
    highs = _extremes(np.fmax.reduceat(values, starts, axis=1))
    filled = np.where(measured, values, 0.0)
    totals = _whole_sums(np.clip(filled, -_LARGEST, _LARGEST) * SCALE, starts)
    by_name = []
    for row, name in enumerate(names):
        kind, norths = kind_of(name), []
        if kind.name == CUSTOM:
            totals[row] = np.add.reduceat(filled[row] * CUSTOM_SCALE, starts).tolist()
        elif kind.aggregation is Aggregation.DIRECTION:
            totals[row], *norths = _whole_sums(_vectors(readings, name), starts)
        by_name.append(map(Stats, counts[row], totals[row], lows[row], highs[row], *norths))
    sizes = np.diff([*starts, len(readings)]).tolist()
    return [
        Summary(size, condition, {name: one for name, one in zip(names, stats, strict=True) if one.count})
        for size, condition, *stats in zip(sizes, _conditions(readings, starts), *by_name, strict=True)
    ]


def combine(summaries: Sequence[Summary]) -> Summary:
    """Takes summaries of one source that have no reading in common, at least one."""
    if len(summaries) == 1:
        return summaries[0]
    combined = dict(summaries[0].stats)
    for summary in summaries[1:]:
        for name, stats in summary.stats.items():
            combined[name] = _combined(combined[name], stats) if name in combined else stats
    condition = reduce(more_notable, [summary.condition for summary in summaries])
    return Summary(
        sum([summary.readings for summary in summaries]), condition, dict(sorted(combined.items()))
    )


def _combined(first: Stats, second: Stats) -> Stats:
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
    return None if value is None else _extremes(np.array([[value]]))[0][0]


def _extremes(values: Floats) -> list[list[Extreme]]:
    values = np.where(np.isnan(values), 0.0, values)
    scaled = np.rint(np.clip(values, -_LARGEST, _LARGEST) * SCALE)
    exact, whole = scaled / SCALE == values, scaled.astype(np.int64)
    chosen = whole if exact.all() else np.where(exact, whole.astype(object), values.astype(object))
    return chosen.tolist()  # type: ignore[no-any-return]


def _as_float(extreme: float) -> float:
    return extreme / SCALE if type(extreme) is int else extreme


def _whole_sums(values: Floats, starts: Sequence[int]) -> list[list[Any]]:
    return np.add.reduceat(np.rint(values).astype(np.int64), starts, axis=1).tolist()  # type: ignore[no-any-return]


def _vectors(readings: Columns, name: str) -> Floats:
    """Eastward and northward, each as long as the wind speed of the same channel, or else 1."""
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
    return [CONDITIONS[int(code)] if code == code else None for code in highest]


def higher(kept: float | None, other: float | None) -> float | None:
    # Adding zero turns -0.0 into 0.0, or else the order of arrival would choose between them.
    return other + 0.0 if other is not None and (kept is None or other > kept) else kept


def lower(kept: float | None, other: float | None) -> float | None:
    return other + 0.0 if other is not None and (kept is None or other < kept) else kept


def more_notable(kept: Condition | None, other: Condition | None) -> Condition | None:
    return other if other and (kept is None or _NOTABILITY[other] > _NOTABILITY[kept]) else kept
