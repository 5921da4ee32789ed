"""What is kept of an hour's or a day's readings.

Sums are whole numbers, so summaries combine to the same digits in any order.
"""

from collections.abc import Sequence
from math import atan2, cos, degrees, hypot, radians, sin
from operator import add, attrgetter

import msgspec

from core.weather.events import Condition, Measurements

# Stored by position, so a new one goes at the end.
AVERAGED = ("temperature", "humidity", "pressure", "wind_speed", "uv_index", "battery_voltage")
SCALE = 1000
VECTOR_SCALE = 1_000_000

_averaged = attrgetter(*AVERAGED)
_NOTABILITY = {condition: rank for rank, condition in enumerate(Condition)}


class Summary(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Stored by position, for good: a field may be added at the end but never changed."""

    readings: int
    high: float | None
    low: float | None
    gust: float | None
    condition: Condition | None
    rain: int | None
    sums: tuple[int, ...]
    counts: tuple[int, ...]
    wind_east: int
    wind_north: int

    @property
    def precipitation(self) -> float | None:
        return None if self.rain is None else self.rain / SCALE

    @property
    def wind_direction(self) -> float | None:
        # Winds that cancel out leave only what rounding added, at most one for each reading.
        if hypot(self.wind_east, self.wind_north) <= self.readings:
            return None
        return round(degrees(atan2(self.wind_east, self.wind_north)) % 360, 1) % 360

    def measurements(self) -> Measurements:
        """Means, but for the highest gust, the total of rain and the most notable condition."""
        temperature, humidity, pressure, wind_speed, uv_index, battery_voltage = [
            round(total / count) / SCALE if count else None
            for total, count in zip(self.sums, self.counts, strict=True)
        ]
        return Measurements(
            temperature=temperature,
            humidity=humidity,
            pressure=pressure,
            wind_speed=wind_speed,
            wind_gust=self.gust,
            wind_direction=self.wind_direction,
            precipitation=self.precipitation,
            uv_index=uv_index,
            battery_voltage=battery_voltage,
            condition=self.condition,
        )


def summarize(readings: Sequence[Measurements]) -> Summary:
    """Takes one source's readings, at least one, with any counter already turned into `precipitation`."""
    sums, counts = [0] * len(AVERAGED), [0] * len(AVERAGED)
    high = low = gust = condition = rain = None
    east = north = 0
    for each in readings:
        for position, value in enumerate(_averaged(each)):
            if value is not None:
                sums[position] += round(value * SCALE)
                counts[position] += 1
        high, low = higher(high, each.temperature), lower(low, each.temperature)
        gust = higher(gust, each.wind_gust)
        condition = more_notable(condition, each.condition)
        if each.precipitation is not None:
            rain = (rain or 0) + round(each.precipitation * SCALE)
        if each.wind_direction is not None:
            length = VECTOR_SCALE * (1 if each.wind_speed is None else each.wind_speed)
            bearing = radians(each.wind_direction)
            east += round(length * sin(bearing))
            north += round(length * cos(bearing))
    return Summary(len(readings), high, low, gust, condition, rain, tuple(sums), tuple(counts), east, north)


def combine(first: Summary, second: Summary) -> Summary:
    """Takes two summaries of one source that have no reading in common."""
    return Summary(
        readings=first.readings + second.readings,
        high=higher(first.high, second.high),
        low=lower(first.low, second.low),
        gust=higher(first.gust, second.gust),
        condition=more_notable(first.condition, second.condition),
        rain=second.rain if first.rain is None else first.rain + (second.rain or 0),
        sums=tuple(map(add, first.sums, second.sums)),
        counts=tuple(map(add, first.counts, second.counts)),
        wind_east=first.wind_east + second.wind_east,
        wind_north=first.wind_north + second.wind_north,
    )


def higher(kept: float | None, other: float | None) -> float | None:
    # Adding zero turns -0.0 into 0.0, or else the order of arrival would choose between them.
    return other + 0.0 if other is not None and (kept is None or other > kept) else kept


def lower(kept: float | None, other: float | None) -> float | None:
    return other + 0.0 if other is not None and (kept is None or other < kept) else kept


def more_notable(kept: Condition | None, other: Condition | None) -> Condition | None:
    return other if other and (kept is None or _NOTABILITY[other] > _NOTABILITY[kept]) else kept
