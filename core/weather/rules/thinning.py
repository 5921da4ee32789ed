"""Reduces stored readings to the few that give a series the same alerts.

A replay evaluates readings one at a time while it holds up live ones. A week of readings a second apart would
take over ten seconds.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.clock import MINUTE, Millis
from core.weather import derived, rain
from core.weather.columns import Columns, Floats, Integers
from core.weather.rules.values import AMOUNT_INPUTS, CHANNEL_PATTERNS, RAIN_RATE

SCALE = 1000
"""Amounts are added as whole thousandths, so that a total does not depend on the order of additions."""
NEWEST_KEPT = 200
"""The newest readings are all kept, because the next value of a rate or a counter depends on them."""
MAX_CROSSINGS = 1000
"""Only this many of the newest crossings of a level are kept. Earlier values are sampled once a minute."""

Mask = NDArray[np.bool_]


class Thinning(NamedTuple):
    measurement: str
    window: Millis
    time_zone: str
    longest_period: float
    """A counter's rise over a longer time does not belong to the reading that ends it."""
    since: Millis
    """The values before this time are not compared with the levels."""
    levels: Collection[float]

    def apply(self, readings: Columns) -> Columns:
        """Thins readings that are in time order, and have only the measurement's inputs.

        Derived amounts and rates are written into the result, because it lacks the readings that they need.
        """
        if len(readings) <= NEWEST_KEPT:
            return readings
        name, times = self.measurement, readings.times
        kept = np.arange(len(readings)) >= len(readings) - NEWEST_KEPT
        if name in CHANNEL_PATTERNS:
            for channel in readings.values:
                kept |= self._significant(times, channel)
            return readings.take(kept)
        values = derived.with_amounts(derived.with_temperatures(readings), self.time_zone).get(name)
        if values is None:
            return readings.take(kept)
        after_gap = self._rose_during_gap(readings)
        values = np.where(after_gap, np.nan, values)
        if self.window:
            kept, values = self._carry_amounts(times, values, after_gap, kept)
        else:
            kept |= self._significant(times, values)
        if self.window or name in AMOUNT_INPUTS:
            readings = Columns.from_mapping(readings.stamps, readings.as_mapping() | {name: values})
        return readings.take(kept)

    def _significant(self, times: Integers, values: Floats) -> Mask:
        """Marks the values on either side of a crossing of a level, and enough others to show any gap."""
        kept, positions = np.zeros(len(values), np.bool_), np.flatnonzero(~np.isnan(values))
        times, values = times[positions], values[positions]
        levels = np.sort(np.array([*self.levels], np.float64))
        sides = levels.searchsorted(values, "left") + levels.searchsorted(values, "right")
        crossings = np.flatnonzero((np.diff(sides) != 0) & (times[1:] >= self.since))[-MAX_CROSSINGS:]
        buckets = np.where(times < self.since, times // (10 * MINUTE), times // MINUTE)
        edges = np.append(crossings, np.flatnonzero(np.diff(buckets)))
        kept[np.concatenate([positions[:1], positions[edges], positions[edges + 1], positions[-1:]])] = True
        return kept

    def _rose_during_gap(self, readings: Columns) -> Mask:
        """Marks the readings whose amount comes from a counter, and from too long a period."""
        marked = np.zeros(len(readings), np.bool_)
        amount_name, counter = AMOUNT_INPUTS.get(self.measurement, ("", ""))
        if self.measurement != RAIN_RATE and (counts := readings.get(counter)) is not None:
            positions = np.flatnonzero(~np.isnan(counts))
            marked[positions[1:]] = np.diff(readings.times[positions]) > self.longest_period
            if (sent := readings.get(amount_name)) is not None:
                marked &= np.isnan(sent)
        return marked

    def _carry_amounts(
        self, times: Integers, amounts: Floats, after_gap: Mask, kept: Mask
    ) -> tuple[Mask, Floats]:
        """Marks the readings that a total needs, and adds each other amount to the next of them."""
        running = np.rint(np.nan_to_num(amounts) * SCALE).cumsum()
        # A window starts at a whole minute, so an amount may move within its minute.
        minutes = -(-times // MINUTE)
        firsts = minutes.searchsorted(minutes - self.window // MINUTE, "right")
        kept = kept | self._significant(times, (running - np.append(0, running)[firsts]) / SCALE)
        kept |= _last_of_each_minute(minutes, amounts > 0)
        # The series works out for itself what a gap or an unknown amount means, from the counts before it.
        unknown = np.flatnonzero(after_gap | _last_of_each_minute(minutes, np.isnan(amounts)))
        for distance in range(rain.LOOK_BACK + 1):
            kept[np.maximum(unknown - distance, 0)] = True
        carried = np.zeros(len(times))
        carried[kept] = np.diff(running[kept], prepend=0) / SCALE
        return kept, np.where(np.isnan(amounts) & (carried == 0), np.nan, carried)


def _last_of_each_minute(minutes: Integers, among: Mask) -> Mask:
    positions, last = np.flatnonzero(among), np.zeros(len(among), np.bool_)
    last[positions] = np.diff(minutes[positions], append=np.inf) > 0
    return last
