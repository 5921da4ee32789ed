"""Turns one source's readings into the values that rules compare: measured, derived or totalled.

All of a source's rules on one measurement and window share a `Series`. The structs are stored as arrays, so a
field may only be added at the end.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from math import inf
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from core.clock import MINUTE, Millis
from core.weather import derived, rain
from core.weather.columns import Columns
from core.weather.derived import LIGHTNING_COUNTER, RAIN_COUNTER
from core.weather.events import STANDARD_FIELDS, Measurements, Reading
from core.weather.providers import METAR
from core.weather.storms.samples import Sample

MAX_GAP = 90 * MINUTE
"""Nothing is assumed about a longer time between two readings. Hourly readings may be half an hour late."""

RAIN_RATE = "rainRate"
# For the measurements that a source need not send itself: the amount that they come from, and its counter.
_AMOUNT_INPUTS = {
    "precipitation": ("precipitation", RAIN_COUNTER),
    RAIN_RATE: ("precipitation", RAIN_COUNTER),
    "lightningStrikes": ("lightningStrikes", LIGHTNING_COUNTER),
}
_OTHER_INPUTS = {
    "dewPoint": ("temperature", "humidity"),
    "feelsLike": ("temperature", "humidity", "windSpeed"),
    "windGust": ("windSpeed",),
}
# Amounts are added as whole thousandths, so that a total does not depend on the order of additions.
_SCALE = 1000


class Source(NamedTuple):
    """What a series needs to know about its station or airport."""

    location: str
    name: str
    time_zone: str
    max_gap: Millis
    read: Callable[[Millis, Millis], Columns]
    """Returns the stored, unretracted readings from the first time up to the second, in time order."""


class Point(NamedTuple):
    """A value of a series."""

    sample: Sample
    follows_gap: bool = False
    is_partial: bool = False
    """True for a total whose window is not covered by readings, so that the real total may be higher."""


def sent_value(values: Measurements, name: str) -> float | None:
    if field := STANDARD_FIELDS.get(name):
        value: float | None = getattr(values, field)
        return value
    return values.sensors.get(name) if values.sensors else None


def instant_value(values: Measurements, name: str, source: str) -> float | None:
    """Returns a value that was sent, or that can be derived from the same reading."""
    if (sent := sent_value(values, name)) is not None:
        return sent
    if name == "dewPoint":
        return derived.dew_point(values.temperature, values.humidity)
    if name == "feelsLike":
        return derived.feels_like(values.temperature, values.humidity, values.wind_speed)
    # An airport reports a gust only if it is well above the wind speed.
    return values.wind_speed if name == "windGust" and source == METAR else None


def last_measured(name: str, source: str, times: Mapping[str, Millis]) -> Millis:
    """Returns when a source last had a value for a rule, or 0. `times` has that for each name it sent."""
    candidates = [times.get(input_name, 0) for input_name in (name, *_AMOUNT_INPUTS.get(name, ()))]
    if name == "dewPoint":
        candidates.append(min(times.get("temperature", 0), times.get("humidity", 0)))
    elif name == "feelsLike":
        candidates.append(times.get("temperature", 0))
    elif name == "windGust" and source == METAR:
        candidates.append(times.get("windSpeed", 0))
    return max(candidates)


class Amounts(msgspec.Struct, array_like=True):
    """The recent amounts, such as of rain, that a series' next value depends on."""

    last_time: Millis = 0
    counts: list[rain.Count] = []
    periods: list[rain.Period] = []
    """The periods that the rain rate depends on."""
    minutes: list[Millis] = []
    by_minute: list[int] = []
    """`minutes` has the end of each minute in the window that had an amount, and `by_minute` that amount."""
    total: int = 0
    covered_since: Millis = 0
    """Since when there has been no gap in the amounts."""

    def count(self, name: str, count: rain.Count, zone: str) -> rain.Period | None:
        """Adds a counter value, and returns the amount since the previous one if it is known."""
        earlier, self.counts = self.counts, [*self.counts, count][-rain.LOOK_BACK :]
        if not earlier:
            return None
        if name == RAIN_COUNTER:
            amount = rain.rain_amount(earlier, count, zone)
        else:
            # A counter that went down was reset, so its new value is the increase.
            amount = count.total - earlier[-1].total if count.total >= earlier[-1].total else count.total
        return None if amount is None else rain.Period(earlier[-1].time, count.time, amount)

    def rate(self, period: rain.Period) -> float | None:
        self.periods = [*(kept for kept in self.periods if kept.end > period.end - rain.RATE_WINDOW), period]
        return rain.rate(self.periods)

    def add(self, time: Millis, amount: float) -> None:
        if scaled := round(amount * _SCALE):
            index = bisect_left(self.minutes, minute := _next_minute(time))
            if self.minutes[index : index + 1] != [minute]:
                self.minutes.insert(index, minute)
                self.by_minute.insert(index, 0)
            self.by_minute[index] += scaled
            self.total += scaled

    def total_after(self, start: Millis) -> float:
        """Forgets the amounts up to `start`, rounded up to a whole minute, and returns the others' total."""
        if expired := bisect_left(self.minutes, _next_minute(start) + 1):
            self.total -= sum(self.by_minute[:expired])
            del self.minutes[:expired], self.by_minute[:expired]
        return self.total / _SCALE


def _next_minute(time: Millis) -> Millis:
    return time + -time % MINUTE


class Series(msgspec.Struct, array_like=True):
    measurement: str
    sum_minutes: int
    rule_count: int = 0
    newest: Sample | None = None
    amounts: Amounts | None = None
    """None if they must be read again from the stored readings, as after a late one."""
    low: float = inf
    high: float = -inf
    wake_at: float = 0
    """A value from `low` to `high` changes no rule before `wake_at`, so the rules need not be loaded."""

    @property
    def inputs(self) -> tuple[str, ...]:
        name = self.measurement
        return name, *_AMOUNT_INPUTS.get(name, ()), *_OTHER_INPUTS.get(name, ())

    @property
    def has_memory(self) -> bool:
        """Whether a value depends on earlier readings."""
        return bool(self.sum_minutes) or self.measurement in _AMOUNT_INPUTS

    def observe(self, reading: Reading, source: Source) -> Point | None:
        """Adds a reading. Returns its point, unless it has no value, or is late or a duplicate."""
        if not self.has_memory:
            value = instant_value(reading.values, self.measurement, source.name)
            return None if value is None else self._advance(reading, value, source)
        if all(sent_value(reading.values, name) is None for name in self.inputs):
            return None
        if self.amounts and reading.time > self.amounts.last_time:
            return self._accumulate(self.amounts, reading, source)
        # A late or corrected reading can change the amounts around it. Later readings may be stored already,
        # and are left out so that the result does not depend on how far behind the worker is.
        self.amounts = None
        if not Sample.from_reading(reading, 0).supersedes(self.newest):
            return None
        stored = source.read(reading.time - self.look_back(source), reading.time + 1)
        points = self.replay(stored.take(stored.versions <= reading.version), reading.time, source)
        return points[-1] if points else None

    def look_back(self, source: Source) -> Millis:
        """Returns how much older than a reading the readings are that its point depends on."""
        memory = self.sum_minutes * MINUTE + rain.LONGEST_GLITCH if self.has_memory else 0
        return memory + source.max_gap

    def replay(
        self, stored: Columns, since: Millis, source: Source, levels: Collection[float] = ()
    ) -> list[Point]:
        """Rebuilds the series from stored readings, and returns its points from `since` on.

        Points are left out if they are on the same side of all `levels` as their neighbours.
        """
        self.newest, self.amounts = None, Amounts() if self.has_memory else None
        stored = stored.only(self.inputs)
        stored = stored.take(np.flatnonzero(~np.isnan(stored.values).all(axis=0)))
        if not len(stored):
            return []
        stored = stored.merged()
        readings = stored.take(self._significant(stored, since, levels)).readings(
            source.name, source.location
        )
        points = (self.observe(reading, source) for reading in readings)
        return [point for point in points if point and point.sample.time >= since]

    def skip(self, batch: Columns, source: Source) -> bool:
        """Adds a batch of readings at once, if it is certain to change no rule. Returns whether it did."""
        if set(self.inputs).isdisjoint(batch.names):
            return True
        values, times, newest = batch.get(self.measurement), batch.times, self.newest
        if self.has_memory or values is None or newest is None:
            return False
        gaps = np.diff(times, prepend=newest.time)
        # A missing value makes the extremes NaN, which fails the comparisons.
        if not (
            self.low <= values.min()
            and values.max() <= self.high
            and gaps.min() > 0
            and gaps.max() <= source.max_gap
            and times[-1] < self.wake_at
            and (np.append(newest.time, times[:-1]) <= batch.received_at).all()
        ):
            return False
        self.newest = Sample(float(values[-1]), *batch.stamps[:, -1].tolist())
        return True

    def _advance(
        self, reading: Reading, value: float, source: Source, is_partial: bool = False
    ) -> Point | None:
        sample, previous = Sample(value, reading.time, reading.received_at, reading.version), self.newest
        if not sample.supersedes(previous):
            return None
        self.newest = sample
        return Point(sample, previous is None or sample.time - previous.time > source.max_gap, is_partial)

    def _accumulate(self, amounts: Amounts, reading: Reading, source: Source) -> Point | None:
        time, values, window = reading.time, reading.values, self.sum_minutes * MINUTE
        previous_time, amounts.last_time = amounts.last_time, time
        amount_name, counter = _AMOUNT_INPUTS.get(self.measurement, (self.measurement, ""))
        period, counted_at = None, time
        if (total := sent_value(values, counter)) is not None:
            period = amounts.count(counter, rain.Count(time, total), source.time_zone)
        if (sent := sent_value(values, amount_name)) is not None:
            period = rain.Period(previous_time or None, time, sent)
        elif period and period.start and time - period.start > min(source.max_gap, 1.5 * window or inf):
            # The counter rose at some time during a gap, so that counts only while the window covers the gap.
            counted_at = period.start + 1

        value = None
        if window:
            if period:
                amounts.add(counted_at, period.amount)
            if not period or time - previous_time > source.max_gap:
                amounts.covered_since = time
            is_partial = amounts.covered_since > time - window
            return self._advance(reading, amounts.total_after(time - window), source, is_partial)
        if self.measurement == RAIN_RATE:
            value = amounts.rate(period) if period else None
            if (sent_rate := sent_value(values, RAIN_RATE)) is not None:
                value = sent_rate
        elif period and counted_at == time:
            value = period.amount
        return None if value is None else self._advance(reading, value, source)

    def _significant(self, stored: Columns, since: Millis, levels: Collection[float]) -> NDArray[np.bool_]:
        """Returns a mask that leaves out the inner readings of runs in which nothing happens.

        A day of readings a second apart would otherwise take a second to replay.
        """
        times, values = stored.times, stored.values
        if self.has_memory:
            amount_name, _ = _AMOUNT_INPUTS.get(self.measurement, (self.measurement, ""))
            amounts = stored.get(amount_name)
            keys = np.nan_to_num(values, nan=-1)
            changes = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
            changes |= False if amounts is None else amounts[1:] > 0
        else:
            column = derived.with_temperatures(stored).get(self.measurement)
            if column is None:
                return np.ones(len(stored), np.bool_)
            bounds = np.sort(np.array([*levels], np.float64))
            sides = bounds.searchsorted(column, "left") + bounds.searchsorted(column, "right")
            sides[np.isnan(column)] = -1
            changes = sides[1:] != sides[:-1]
        buckets = np.where(times < since, times // (10 * MINUTE), times // MINUTE)
        edges = np.append(True, changes | (buckets[1:] != buckets[:-1]))
        # A counter's amount depends on the `LOOK_BACK` values before it, so a few on each side are kept.
        reach = rain.LOOK_BACK if self.has_memory else 1
        kept: NDArray[np.bool_] = np.convolve(edges, np.ones(2 * reach + 1))[reach:-reach] > 0
        kept[-reach:] = True
        return kept
