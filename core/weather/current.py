"""Which reading is the current one, for a source and for a location."""

from bisect import bisect_left
from collections.abc import Iterable
from operator import itemgetter

import msgspec
import numpy as np
from msgspec.structs import replace

from core.clock import HOUR, MINUTE, Millis
from core.weather import rain
from core.weather.columns import Columns
from core.weather.events import POINT_NAMES, Measurements, Reading
from core.weather.providers import MODELS
from core.weather.validation import NOTHING_MEASURED

STALE_AFTER = 2 * HOUR
BORROW_WITHIN_KM = 25
CARRY_OVER = 15 * MINUTE
"""A value that the newest reading lacks is taken from one that is at most this much older."""

_VALUE = itemgetter(3)
_SHOWN = frozenset(POINT_NAMES)

Sample = tuple[Millis, Millis, int, float]
"""A time, when it was received, its version, and a value. The greater of two is the newer."""


class Observation(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A source's newest readings, merged. `values.precipitation` fell from `period_start` up to `time`."""

    source: str
    time: Millis
    received_at: Millis
    version: int
    values: Measurements
    period_start: Millis | None = None

    def is_fresh(self, now: Millis) -> bool:
        return now - self.time <= STALE_AFTER


class Conditions(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """All that can be a location's current reading until the next one comes, whatever the clock says."""

    own: Observation | None = None
    nearby: tuple[Observation, ...] = ()
    """Nearest first. Each is newer than those before it, and than `own`."""

    def at(self, now: Millis) -> Observation | None:
        fresh = (one for one in (self.own, *self.nearby) if one and one.is_fresh(now))
        return next(fresh, self.nearby[0] if self.nearby else self.own)


def conditions(own: Observation | None, nearest_first: Iterable[Observation]) -> Conditions:
    nearby = []
    newest = own
    for one in nearest_first:
        if newest is None or one.time > newest.time:
            nearby.append(newest := one)
    return Conditions(own, tuple(nearby))


def recency(one: Observation) -> tuple[Millis, Millis, int]:
    """A model's reading outranks a measured one only once that is stale."""
    handicap = STALE_AFTER + 1 if one.source in MODELS else 0
    return one.time - handicap, one.received_at, one.version


class Latest(msgspec.Struct, array_like=True):
    """What is remembered of one source. Any order of arrival, with any repeats, leaves the same."""

    zone: str
    values: dict[str, Sample] = {}
    """The newest of each name, however old."""
    times: list[Millis] = []
    amounts: list[Sample] = []
    counts: list[Sample] = []
    """These three are oldest first, and reach back as far as the rain and its rate depend on them."""

    def add(self, readings: Iterable[Reading], source: str) -> tuple[bool, Observation | None]:
        """Returns whether anything changed and, if so, the observation."""
        changed, whole = False, None
        for reading in readings:
            time, received_at, version = reading.time, reading.received_at, reading.version
            values, newer = self.values, 0
            for name, value in reading.values.by_name().items():
                sample = (time, received_at, version, value)
                if name not in values or sample > values[name]:
                    values[name] = sample
                    newer += 1
            if newer:
                whole = reading if newer == len(values) and not reading.values.sensors else None
            # A reading that is the newest of no name may still lie within the period of the rain.
            before = None if newer else (self.times[:], self.amounts[:], self.counts[:])
            self._add_rain(reading)
            changed = changed or before != (self.times, self.amounts, self.counts)
        if whole:  # As is usual, one reading has all the values.
            return True, self._with_rain(source, whole.time, whole.received_at, whole.version, whole.values)
        return changed, self.observation(source) if changed else None

    def observation(self, source: str) -> Observation | None:
        """None if the source has sent nothing that a data point shows."""
        shown = {name: sample for name, sample in self.values.items() if name in _SHOWN}
        if not shown:
            return None
        time, received_at, version, _ = max(shown.values())
        named = {
            name: sample[3]
            for name, sample in shown.items()
            if sample[0] >= (time if name == "rainRate" else time - CARRY_OVER)
        }
        return self._with_rain(source, time, received_at, version, Measurements.from_names(named))

    def _with_rain(
        self, source: str, time: Millis, received_at: Millis, version: int, values: Measurements
    ) -> Observation:
        """Puts the rain of the period that ends at this time in place of any amount or counter."""
        if not (self.amounts or self.counts):
            return Observation(source, time, received_at, version, values)
        since, fallen, sensors = None, None, values.sensors
        if self._is_dry_until(time):
            since, fallen, sensors = self.times[-2], 0.0, {"rainRate": 0.0} | (sensors or {})
        elif (periods := self._rain_periods(time)) and periods[-1].end == time:
            since, _, fallen = periods[-1]
            if (rate := rain.rate(periods)) is not None:
                sensors = {"rainRate": rate} | (sensors or {})
        values = replace(values, precipitation=fallen, precipitation_total=None, sensors=sensors)
        return Observation(source, time, received_at, version, values, since)

    def _is_dry_until(self, time: Millis) -> bool:
        """The usual case, whose rate needs no sum: frequent amounts up to this time, all of them zero."""
        return (
            not self.counts
            and len(self.times) > 1
            and self.amounts[-1][0] == self.times[-1] == time
            and time - self.times[0] <= rain.LONGEST_RATE_PERIOD
            and not any(map(_VALUE, self.amounts))
        )

    def _rain_periods(self, end: Millis) -> list[rain.Period]:
        """Those that end in the window of the rate, less dry ones in its middle, which change nothing."""
        start, periods = end - rain.RATE_WINDOW, dict[Millis, rain.Period]()
        counts, previous = self.counts, None
        for position, (time, _, _, total) in enumerate(counts):
            if time > start and (total != previous or time == end or not periods):
                earlier = [
                    rain.Count(one[0], one[3]) for one in counts[max(0, position - rain.LOOK_BACK) : position]
                ]
                if (amount := rain.fallen(earlier, rain.Count(time, total), self.zone)) is not None:
                    periods[time] = rain.Period(earlier[-1].time, time, amount)
            previous = total
        # An amount that was sent overrides the counter.
        for time, _, _, amount in self.amounts:
            if time > start and (amount or time == end or counts or not periods):
                position = bisect_left(self.times, time)
                periods[time] = rain.Period(self.times[position - 1] if position else None, time, amount)
        return [periods[time] for time in sorted(periods)]

    def _add_rain(self, reading: Reading) -> None:
        time, values = reading.time, reading.values
        if values.sensors and replace(values, sensors=None) == NOTHING_MEASURED:
            return  # Such a reading may come from another device, so it ends no period of rain.
        position = bisect_left(self.times, time)
        if self.times[position : position + 1] != [time]:
            self.times.insert(position, time)
        if values.precipitation is not None:
            _insert(self.amounts, (time, reading.received_at, reading.version, values.precipitation))
        if values.precipitation_total is not None:
            _insert(self.counts, (time, reading.received_at, reading.version, values.precipitation_total))
        self._forget_old_rain()

    def _forget_old_rain(self) -> None:
        if self.counts:
            window = bisect_left(self.counts, (self.counts[-1][0] - rain.RATE_WINDOW + 1,))
            del self.counts[: max(0, window - rain.LOOK_BACK)]
        if not self.amounts:
            del self.times[:-2]
            return
        start = self.amounts[-1][0] - rain.RATE_WINDOW + 1
        del self.amounts[: bisect_left(self.amounts, (start,))]
        del self.times[bisect_left(self.times, self.amounts[-1][0] + 1) : -2]
        del self.times[: max(0, bisect_left(self.times, start) - 1)]


def _insert(samples: list[Sample], sample: Sample) -> None:
    """Of two at one time, the one that was received later stays."""
    position = bisect_left(samples, sample[:1])
    if position < len(samples) and samples[position][0] == sample[0]:
        samples[position] = max(samples[position], sample)
    else:
        samples.insert(position, sample)


def worth_keeping(readings: Columns) -> Columns:
    """Takes one source's readings in order. Keeps those that bear on `Latest` or on later readings' rain."""
    if not len(readings):
        return readings
    times, positions = readings.times, np.arange(len(readings))
    kept = times[np.where(np.isnan(readings.values), 0, positions).max(axis=1)].tolist()
    for name in ("precipitation", "precipitationTotal"):
        if (column := readings.get(name)) is not None and len(own := times[~np.isnan(column)]):
            # A count is compared with a few before it. An amount needs only the time of the reading before.
            if name == "precipitationTotal":
                earlier, look_back = own, rain.LOOK_BACK
            else:
                earlier, look_back = times[readings.have_fields() & (times <= own[-1])], 1
            distinct = sorted(set(earlier.tolist()))
            kept += distinct[max(0, bisect_left(distinct, own[-1] - rain.RATE_WINDOW + 1) - look_back) :]
    wanted = set(kept)
    return readings.take(np.array([time in wanted for time in times.tolist()]))
