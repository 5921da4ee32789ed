"""Computes current conditions: the newest values of a source, and which source a location shows.

A source is a station or a provider. A location without a fresh observation of its own shows that of a nearby
location.
"""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import chain
from math import inf
from operator import itemgetter

import msgspec
import numpy as np
from msgspec.structs import replace

from core.clock import HOUR, MINUTE, Millis
from core.weather import rain
from core.weather.columns import Columns
from core.weather.events import DATA_POINT_NAMES, Measurements, Reading
from core.weather.providers import MODEL_PROVIDERS
from core.weather.validation import NOTHING_MEASURED

STALE_AFTER = 2 * HOUR
NEARBY_RADIUS_KM = 25
CARRY_OVER = 15 * MINUTE
"""A value missing from the newest reading is carried over from a reading that is at most this much older."""

_sample_value = itemgetter(3)
_SHOWN_NAMES = frozenset(DATA_POINT_NAMES)

Sample = tuple[Millis, Millis, int, float]
"""One measured value as (time, received_at, version, value). Of two samples, the newer compares greater.

`version` is the reading's sequence number, which breaks ties.
"""


class Observation(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The newest readings of one source, merged into one set of values.

    `values.precipitation` is the rain that fell between `period_start` and `time`.
    """

    source: str
    time: Millis
    received_at: Millis
    version: int
    values: Measurements
    period_start: Millis | None = None
    distance_km: float | None = None
    """The distance from the location that shows the observation, if it was made at another."""

    def is_fresh(self, now: Millis) -> bool:
        return now - self.time <= STALE_AFTER

    def is_fresh_measurement(self, now: Millis) -> bool:
        return now - self.time <= STALE_AFTER and self.source not in MODEL_PROVIDERS


class Conditions(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The observations that a location may show as its current conditions.

    Which one it shows depends on the time, as observations go stale. All candidates are held, so this value
    only changes when a new reading arrives.
    """

    own: Observation | None = None
    """The newest observation made at the location itself."""
    nearby: tuple[Observation, ...] = ()
    """Observations from nearby locations, nearest first. See `build_conditions`."""

    def observation_at(self, now: Millis) -> Observation | None:
        """Returns the first that exists: the nearest fresh measurement, the nearest fresh estimate by a
        model, the nearest observation that is newer than `own`, and `own`.
        """
        fresh = [
            observation
            for observation in (self.own, *self.nearby)
            if observation and observation.is_fresh(now)
        ]
        if fresh:
            return next(
                (observation for observation in fresh if observation.is_fresh_measurement(now)), fresh[0]
            )
        newer = (
            observation for observation in self.nearby if not self.own or observation.time > self.own.time
        )
        return next(newer, self.own)


def build_conditions(own: Observation | None, nearest_first: Iterable[Observation]) -> Conditions:
    """Keeps only the nearby observations that can ever be shown.

    Those are newer than every nearer observation or, if they are measurements, than every nearer measurement.
    """
    kept = []
    newest = newest_measured = -inf
    for observation in chain([own] if own else [], nearest_first):
        is_measured = observation.source not in MODEL_PROVIDERS
        if observation.time > (newest_measured if is_measured else newest):
            kept.append(observation)
            newest = max(newest, observation.time)
            if is_measured:
                newest_measured = observation.time
    return Conditions(own, tuple(kept[1:] if own else kept))


def recency(observation: Observation) -> tuple[Millis, Millis, int]:
    """A sort key that puts the best observation last.

    An observation from a forecast model beats a measured one only if it is more than `STALE_AFTER` newer.
    """
    penalty = STALE_AFTER + 1 if observation.source in MODEL_PROVIDERS else 0
    return observation.time - penalty, observation.received_at, observation.version


class SourceState(msgspec.Struct, array_like=True):
    """The stored state from which one source's observation is computed.

    The state is the same whatever order the readings arrive in, and duplicates do not change it.
    """

    zone: str
    """The location's time zone, which is needed because rain counters may reset at local midnight."""
    values: dict[str, Sample] = {}
    """The newest sample of each measurement, however old it is."""
    times: list[Millis] = []
    amounts: list[Sample] = []
    counts: list[Sample] = []
    """`times` holds recent readings' times, `amounts` their rain amounts and `counts` their rain counter
    values. All three are oldest first, and go back only as far as the current rain and rain rate need.
    """

    def add(self, readings: Iterable[Reading], source: str) -> tuple[bool, Observation | None]:
        """Applies the readings. Returns whether the state changed and, if it did, the new observation."""
        changed, complete_reading = False, None
        for reading in readings:
            time, received_at, version = reading.time, reading.received_at, reading.version
            values, updated_count = self.values, 0
            for name, value in reading.values.by_name().items():
                sample = (time, received_at, version, value)
                if name not in values or sample > values[name]:
                    values[name] = sample
                    updated_count += 1
            if updated_count:
                # A reading is complete if it replaced every stored value, and has only the standard weather
                # fields (any others are in `sensors`).
                complete_reading = (
                    reading if updated_count == len(values) and not reading.values.sensors else None
                )
            # A reading that updated no value can still change the rain period or the rain rate.
            before = None if updated_count else (self.times[:], self.amounts[:], self.counts[:])
            self._add_rain(reading)
            changed = changed or before != (self.times, self.amounts, self.counts)
        if complete_reading:  # The common case: a single reading supplies every value.
            return True, self._with_rain(
                source,
                complete_reading.time,
                complete_reading.received_at,
                complete_reading.version,
                complete_reading.values,
            )
        return changed, self.observation(source) if changed else None

    def observation(self, source: str) -> Observation | None:
        """Returns None if the source has sent none of the measurements that current conditions show.

        Those are the standard fields, the weather condition and a few extra sensors, such as the dew point.
        """
        shown = {name: sample for name, sample in self.values.items() if name in _SHOWN_NAMES}
        if not shown:
            return None
        time, received_at, version, _ = max(shown.values())
        # An earlier rain rate or amount of snow is never carried over.
        named = {
            name: value
            for name, (sample_time, _, _, value) in shown.items()
            if sample_time >= (time if name in ("rainRate", "snowfall") else time - CARRY_OVER)
        }
        return self._with_rain(source, time, received_at, version, Measurements.from_names(named))

    def _with_rain(
        self, source: str, time: Millis, received_at: Millis, version: int, values: Measurements
    ) -> Observation:
        """Builds the observation, with the rain of the period that ends at `time`.

        That rain replaces the raw amount or counter value that the source sent.
        """
        if not (self.amounts or self.counts):
            return Observation(source, time, received_at, version, values)
        period_start, precipitation, sensors = None, None, values.sensors
        if self._is_dry_until(time):
            period_start, precipitation, sensors = self.times[-2], 0.0, {"rainRate": 0.0} | (sensors or {})
        elif (periods := self._rain_periods(time)) and periods[-1].end == time:
            period_start, _, precipitation = periods[-1]
            if (rate := rain.rate(periods)) is not None:
                sensors = {"rainRate": rate} | (sensors or {})
        values = replace(values, precipitation=precipitation, precipitation_total=None, sensors=sensors)
        return Observation(source, time, received_at, version, values, period_start)

    def _is_dry_until(self, time: Millis) -> bool:
        """Detects the common case in which the rain rate is zero and needs no computation.

        The source sends frequent rain amounts, the last one is at `time`, and all of them are zero.
        """
        return (
            not self.counts
            and len(self.times) > 1
            and self.amounts[-1][0] == self.times[-1] == time
            and time - self.times[0] <= rain.LONGEST_RATE_PERIOD
            and not any(map(_sample_value, self.amounts))
        )

    def _rain_periods(self, end: Millis) -> list[rain.Period]:
        """Returns the rain periods that end within `rain.RATE_WINDOW` before `end`.

        A period is the (start, end, amount) of the rain between two readings. Dry periods in the middle of
        the window may be left out, because they do not affect the rate.
        """
        start, periods = end - rain.RATE_WINDOW, dict[Millis, rain.Period]()
        counts, previous = self.counts, None
        for position, (time, _, _, total) in enumerate(counts):
            if time > start and (total != previous or time == end or not periods):
                earlier = [
                    rain.Count(earlier_time, earlier_total)
                    for earlier_time, _, _, earlier_total in counts[
                        max(0, position - rain.LOOK_BACK) : position
                    ]
                ]
                if (amount := rain.rain_amount(earlier, rain.Count(time, total), self.zone)) is not None:
                    periods[time] = rain.Period(earlier[-1].time, time, amount)
            previous = total
        # An amount that the source sent takes precedence over one derived from its counter.
        for time, _, _, amount in self.amounts:
            if time > start and (amount or time == end or counts or not periods):
                position = bisect_left(self.times, time)
                periods[time] = rain.Period(self.times[position - 1] if position else None, time, amount)
        return [periods[time] for time in sorted(periods)]

    def _add_rain(self, reading: Reading) -> None:
        time, values = reading.time, reading.values
        if values.sensors and replace(values, sensors=None) == NOTHING_MEASURED:
            # A reading with only extra sensors may come from another device, so it ends no rain period.
            return
        position = bisect_left(self.times, time)
        if self.times[position : position + 1] != [time]:
            self.times.insert(position, time)
        if values.precipitation is not None:
            _insert(self.amounts, (time, reading.received_at, reading.version, values.precipitation))
        if values.precipitation_total is not None:
            _insert(self.counts, (time, reading.received_at, reading.version, values.precipitation_total))
        self._prune_rain()

    def _prune_rain(self) -> None:
        """Keeps only what lies in the last `rain.RATE_WINDOW`, and what that depends on.

        A counter value depends on the `rain.LOOK_BACK` values before it, and an amount on the time of the
        previous reading. The last two times are kept as well.
        """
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
    """Inserts the sample in time order. Of two samples with the same time, the one received later is kept."""
    position = bisect_left(samples, sample[:1])
    if position < len(samples) and samples[position][0] == sample[0]:
        samples[position] = max(samples[position], sample)
    else:
        samples.insert(position, sample)


def relevant_readings(readings: Columns) -> Columns:
    """Keeps only the readings that affect `SourceState` or the rain derived for later readings.

    The readings must be from one source and sorted by time.
    """
    if not len(readings):
        return readings
    times, positions = readings.times, np.arange(len(readings))
    # For each measurement, the time of the last reading that has it.
    kept = times[np.where(np.isnan(readings.values), 0, positions).max(axis=1)].tolist()
    for name in ("precipitation", "precipitationTotal"):
        if (column := readings.get(name)) is not None and len(rain_times := times[~np.isnan(column)]):
            # A counter value depends on a few earlier counter values. An amount depends only on the time of
            # the previous reading.
            if name == "precipitationTotal":
                earlier, look_back = rain_times, rain.LOOK_BACK
            else:
                earlier, look_back = times[readings.has_standard_fields() & (times <= rain_times[-1])], 1
            distinct = sorted(set(earlier.tolist()))
            kept += distinct[
                max(0, bisect_left(distinct, rain_times[-1] - rain.RATE_WINDOW + 1) - look_back) :
            ]
    kept_times = set(kept)
    return readings.take(np.array([time in kept_times for time in times.tolist()]))
