"""Turns one source's readings into the values that rules compare: measured, derived or totalled.

All of a source's rules on one measurement and window share a `Series`. The structs are stored as arrays, so a
field may only be added at the end.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from math import inf
from typing import NamedTuple, Self

import msgspec
import numpy as np

from core.clock import MINUTE, Millis
from core.weather import rain
from core.weather.columns import Columns
from core.weather.derived import RAIN_COUNTER
from core.weather.events import Reading
from core.weather.rules import thinning
from core.weather.rules.criteria import Criterion
from core.weather.rules.values import (
    AMOUNT_INPUTS,
    CHANNEL_PATTERNS,
    RAIN_RATE,
    input_names,
    instant_value,
    sent_value,
)
from core.weather.storms.samples import Sample

MAX_GAP = 90 * MINUTE
"""Nothing is assumed about a longer time between two readings. Hourly readings may be half an hour late."""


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
    channels: Sequence[str] = ()
    """For a series of several channels, the names of those that are reporting. The first has the value."""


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
        if scaled := round(amount * thinning.SCALE):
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
        return self.total / thinning.SCALE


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
    channels: dict[str, Sample] | None = None
    """If the series has the worst value of several channels, the newest sample of each, by its name."""
    worst_is_lowest: bool = False

    @classmethod
    def for_criterion(cls, criterion: Criterion) -> Self:
        series = cls(criterion.measurement, criterion.sum_minutes)
        if criterion.measurement in CHANNEL_PATTERNS:
            series.channels, series.worst_is_lowest = {}, not criterion.is_above
        return series

    def serves(self, criterion: Criterion) -> bool:
        return (
            criterion.measurement == self.measurement
            and criterion.sum_minutes == self.sum_minutes
            and (self.channels is None or self.worst_is_lowest != criterion.is_above)
        )

    def inputs_of(self, readings: Columns) -> Columns:
        return readings.only(input_names(self.measurement, readings.names))

    @property
    def has_memory(self) -> bool:
        """Whether a value depends on earlier readings."""
        return bool(self.sum_minutes) or self.measurement in AMOUNT_INPUTS

    def observe(self, reading: Reading, source: Source) -> Point | None:
        """Adds a reading. Returns its point, unless it has no value, or is late or a duplicate."""
        if self.channels is not None:
            return self._observe_channels(self.channels, reading, source)
        if not self.has_memory:
            value = instant_value(reading.values, self.measurement, source.name)
            return None if value is None else self._advance(reading, value, source)
        inputs = (self.measurement, *AMOUNT_INPUTS.get(self.measurement, ()))
        if all(sent_value(reading.values, name) is None for name in inputs):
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
        self.channels = None if self.channels is None else {}
        stored = self.inputs_of(stored)
        stored = stored.take(np.flatnonzero(~np.isnan(stored.values).all(axis=0)))
        if not len(stored):
            return []
        thinned = thinning.Thinning(
            self.measurement,
            self.sum_minutes * MINUTE,
            source.time_zone,
            self._longest_period(source),
            since,
            levels,
        ).apply(stored.merged())
        readings = thinned.readings(source.name, source.location)
        points = (self.observe(reading, source) for reading in readings)
        return [point for point in points if point and point.sample.time >= since]

    def skip(self, batch: Columns, source: Source) -> bool:
        """Adds a batch of readings at once, if it is certain to change no rule. Returns whether it did."""
        if not input_names(self.measurement, batch.names):
            return True
        values, times, newest = batch.get(self.measurement), batch.times, self.newest
        if self.has_memory or self.channels is not None or values is None or newest is None:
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

    def _observe_channels(
        self, channels: dict[str, Sample], reading: Reading, source: Source
    ) -> Point | None:
        sensors = reading.values.sensors or {}
        if not (names := input_names(self.measurement, sensors)):
            return None
        for name in names:
            if (sample := Sample.from_reading(reading, sensors[name])).supersedes(channels.get(name)):
                channels[name] = sample
        sign = 1 if self.worst_is_lowest else -1
        reporting = sorted(
            (name for name, sample in channels.items() if reading.time - sample.time <= source.max_gap),
            key=lambda name: (sign * channels[name].value, name),
        )
        point = self._advance(reading, channels[reporting[0]].value, source) if reporting else None
        return point and point._replace(channels=reporting)

    def _longest_period(self, source: Source) -> float:
        """Returns how far apart two counter values may be for their rise to count at the later one."""
        return min(source.max_gap, 1.5 * self.sum_minutes * MINUTE or inf)

    def _accumulate(self, amounts: Amounts, reading: Reading, source: Source) -> Point | None:
        time, values, window = reading.time, reading.values, self.sum_minutes * MINUTE
        previous_time, amounts.last_time = amounts.last_time, time
        amount_name, counter = AMOUNT_INPUTS.get(self.measurement, (self.measurement, ""))
        period, counted_at = None, time
        if (total := sent_value(values, counter)) is not None:
            period = amounts.count(counter, rain.Count(time, total), source.time_zone)
        if (sent := sent_value(values, amount_name)) is not None:
            period = rain.Period(previous_time or None, time, sent)
        elif period and period.start and time - period.start > self._longest_period(source):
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
