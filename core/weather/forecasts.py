"""The forecast event: its compressed form, its validation, and which forecasts newer ones have superseded.

The event is stored as JSON, so a field may be added but never renamed or changed.
"""

import zlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, pairwise
from typing import Any, TypeVar

import msgspec

from core.clock import DAY, HOUR, MINUTE, Millis
from core.weather.events import Condition, Measurements, event_id
from core.weather.measurements import MEASUREMENT_KINDS
from core.weather.validation import EARLIEST_TIME, VALID_RANGES, FieldError, Range, validate_time

StructT = TypeVar("StructT", bound=msgspec.Struct)

MAX_UNPACKED_BYTES = 1_000_000
# A query may be waiting while a forecast is packed, and higher levels take much longer to save little.
_COMPRESSION_LEVEL = 4

# Open-Meteo's longest response, with 92 past days and 16 future days, has 2,592 hourly steps.
MAX_STEPS = 3000
# How far ahead of its arrival a forecast may reach.
MAX_LEAD_TIME = 366 * DAY
# Days before today are never shown. Today began at most this long before the newest forecast was issued, so
# forecast data for earlier times can be ignored.
FORECAST_LOOK_BACK = 26 * HOUR
FORECAST_MARKER = b'"type":"forecast"'
"""Bytes at the start of every forecast event's JSON, by which a consumer spots one without decoding it."""

SENSOR_KINDS = {
    "cloud_cover": MEASUREMENT_KINDS["cloudCover"],
    "visibility": MEASUREMENT_KINDS["visibility"],
    "snowfall": MEASUREMENT_KINDS["snowfall"],
}
"""The fields of a step that a reading holds in `Measurements.sensors`, with their kinds."""
FORECAST_RANGES = VALID_RANGES | {
    **{field: Range(kind.low, kind.high, kind.unit or "") for field, kind in SENSOR_KINDS.items()},
    "high": VALID_RANGES["temperature"],
    "low": VALID_RANGES["temperature"],
    "precipitation_probability": Range(0, 100, "%"),
}

_decode_columns = msgspec.json.Decoder(list[list[Any]]).decode


class Step(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One time step of a forecast, in the same units as a reading.

    It has instantaneous values for `time`, and aggregates for a period that starts `minutes_before` earlier
    and ends `minutes_after` later. It is stored as an array, so a field may only be added at the end.
    """

    time: Millis
    minutes_before: int = 0
    minutes_after: int = 0
    temperature: float | None = None
    humidity: float | None = None
    pressure: float | None = None
    wind_speed: float | None = None
    wind_gust: float | None = None
    wind_direction: float | None = None
    uv_index: float | None = None
    condition: Condition | None = None
    precipitation: float | None = None
    """This field and the next three apply to the whole period."""
    precipitation_probability: float | None = None
    high: float | None = None
    low: float | None = None
    source: str = ""
    """The provider's name. It is only set when steps from several forecasts are merged."""
    cloud_cover: float | None = None
    visibility: float | None = None
    snowfall: float | None = None
    """The depth of the snow that falls in the whole period, in mm."""

    @property
    def period(self) -> tuple[Millis, Millis]:
        return self.time - self.minutes_before * MINUTE, self.time + self.minutes_after * MINUTE

    def measurements(self) -> Measurements:
        """Returns the values in the form that a reading has."""
        # This runs for every hour of a response, where a loop over `SENSOR_KINDS` would be too slow.
        sensors = {}
        if self.cloud_cover is not None:
            sensors["cloudCover"] = self.cloud_cover
        if self.visibility is not None:
            sensors["visibility"] = self.visibility
        if self.snowfall is not None:
            sensors["snowfall"] = self.snowfall
        return Measurements(
            self.temperature,
            self.humidity,
            self.pressure,
            self.wind_speed,
            self.wind_gust,
            self.wind_direction,
            self.precipitation,
            uv_index=self.uv_index,
            condition=self.condition,
            sensors=sensors or None,
        )


class Day(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The values for one day in the location's time zone. Like `Step`, it is stored as an array."""

    start: Millis
    end: Millis
    high: float | None = None
    low: float | None = None
    precipitation: float | None = None
    precipitation_probability: float | None = None
    condition: Condition | None = None
    wind_speed: float | None = None
    """This field and the next two are the day's highest values."""
    wind_gust: float | None = None
    uv_index: float | None = None
    snowfall: float | None = None


class Forecast(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="forecast", gc=False):
    """One forecast that a provider (`source`) issued for one location."""

    id: str
    source: str
    location: str
    time: Millis
    """When the forecast was issued."""
    received_at: Millis
    version: int = 0
    """A sequence number that the pipeline worker assigns, and 0 until then. It orders forecasts with equal
    times.
    """
    packed_steps: bytes = b""
    packed_days: bytes = b""
    elevation: float | None = None
    """The height above sea level that the forecast is for, in metres, if the provider states it."""

    def steps(self) -> list[Step]:
        return unpack(self.packed_steps, list[Step])

    def days(self) -> list[Day]:
        """Returns the daily values that the provider supplied. They are not computed from the steps."""
        return unpack(self.packed_days, list[Day])


def new_forecast(
    source: str,
    location: str,
    issued: Millis,
    steps: Sequence[Step],
    days: Sequence[Day],
    received_at: Millis,
    elevation: float | None = None,
) -> Forecast:
    """Builds a forecast whose id is a hash of its content and issue time.

    A duplicate therefore gets the same id, while a later forecast that happens to repeat earlier values does
    not.
    """
    id = event_id(source, location, issued, steps, days)
    # An issue time in the future would take precedence over every forecast issued before that time.
    time = min(issued, received_at)
    return Forecast(id, source, location, time, received_at, 0, pack(steps), pack(days), elevation)


def pack(rows: Sequence[msgspec.Struct]) -> bytes:
    """Serializes structs by column, with the first column delta-encoded, and compresses the result.

    The structs must be array-like, and their first field must be an integer.
    """
    if not rows:
        return b""
    first, *others = zip(*map(msgspec.structs.astuple, rows), strict=True)
    differences = [after - before for before, after in pairwise((0, *first))]
    return zlib.compress(msgspec.json.encode([differences, *others]), _COMPRESSION_LEVEL)


def unpack(packed: bytes, into: type[list[StructT]]) -> list[StructT]:
    """Reverses `pack`. Raises ValueError if the data is damaged."""
    if not packed:
        return []
    try:
        differences, *others = _decode_columns(zlib.decompressobj().decompress(packed, MAX_UNPACKED_BYTES))
        return msgspec.convert(list(zip(accumulate(differences), *others, strict=True)), into)
    except (zlib.error, msgspec.MsgspecError, TypeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def range_errors(entry: Step | Day) -> list[FieldError]:
    """Returns an error for each value that is out of range. Its `field` is the struct's attribute name."""
    errors = []
    for field in entry.__struct_fields__:
        if field in FORECAST_RANGES and (value := getattr(entry, field)) is not None:
            low, high, unit = FORECAST_RANGES[field]
            if not low <= value <= high:
                errors.append(
                    FieldError(field, f"{field} {value:g} is outside {low} to {high} {unit}".rstrip())
                )
    return errors


def all_in_range(entries: Sequence[Step] | Sequence[Day]) -> bool:
    """Returns whether no entry has `range_errors`. It is much faster, because it checks whole columns."""
    fields = entries[0].__struct_fields__ if entries else ()
    columns = zip(*map(msgspec.structs.astuple, entries), strict=True)
    for field, column in zip(fields, columns, strict=True):
        if field in FORECAST_RANGES:
            low, high, _ = FORECAST_RANGES[field]
            if not all(low <= value <= high for value in set(column) - {None}):
                return False
    return True


def validate_forecast(forecast: Forecast) -> list[FieldError]:
    if invalid_time := validate_time(forecast.time, forecast.received_at):
        return [invalid_time]
    try:
        steps, days = forecast.steps(), forecast.days()
    except ValueError as error:
        return [FieldError(None, f"the forecast cannot be unpacked: {error}")]
    if not 0 < len(steps) + len(days) <= MAX_STEPS:
        return [FieldError(None, f"a forecast needs 1 to {MAX_STEPS:,} steps and days")]
    # The steps' times, the steps' periods and the days must each be in order and not overlap. Treating a time
    # as a span of 1 ms rules out duplicate times.
    times = [(step.time, step.time + 1) for step in steps]
    for spans in (times, [step.period for step in steps], [(day.start, day.end) for day in days]):
        edges = [
            EARLIEST_TIME,
            *(edge for span in spans for edge in span),
            forecast.received_at + MAX_LEAD_TIME,
        ]
        if any(before > after for before, after in pairwise(edges)):
            return [
                FieldError("time", "the forecast's times overlap, are out of order, or are over a year ahead")
            ]
    if any(
        not step.time - DAY <= step.period[0] <= step.time <= step.period[1] <= step.time + DAY
        for step in steps
    ):
        return [FieldError("time", "a step's period must touch its time, and extend at most a day from it")]
    entries: list[Step | Day] = [] if all_in_range(steps) and all_in_range(days) else [*steps, *days]
    return next(filter(None, map(range_errors, entries)), [])


def relevant_forecasts(forecasts: Iterable[Forecast]) -> list[Forecast]:
    """Returns the forecasts of one location that are not completely superseded by newer ones, newest first.

    These are the ones that can affect the merged forecast, now or after a delayed one arrives. The newest
    issue time stands in for the clock, so the result does not depend on the order of arrival.
    """
    ranked = sorted(
        forecasts,
        key=lambda forecast: (forecast.time, forecast.received_at, forecast.version, forecast.id),
        reverse=True,
    )
    coverage = Coverage(ranked[0].time - FORECAST_LOOK_BACK if ranked else 0)
    grew = [coverage.add(forecast.steps(), forecast.days()) for forecast in ranked]
    # The newest is kept even if it covers nothing, because its issue time determines what counts as past.
    return ranked[:1] + list(compress(ranked[1:], grew[1:]))


class IntervalSet:
    """A set of timestamps, stored as disjoint half-open intervals."""

    def __init__(self) -> None:
        self._intervals: list[tuple[Millis, Millis]] = []

    def add(self, start: Millis, end: Millis) -> bool:
        """Adds the interval, and returns whether the set grew."""
        if start >= end or any(first <= start and end <= last for first, last in self._intervals):
            return False
        touching = [(first, last) for first, last in self._intervals if first <= end and start <= last]
        starts, ends = zip((start, end), *touching, strict=True)
        self._intervals = [interval for interval in self._intervals if interval not in touching] + [
            (min(starts), max(ends))
        ]
        return True

    def overlaps(self, start: Millis, end: Millis) -> bool:
        return any(max(first, start) < min(last, end) for first, last in self._intervals)


class Coverage:
    """Tracks the step times, step periods and days that newer forecasts already cover, from `since` on."""

    def __init__(self, since: Millis) -> None:
        self.since = since
        self.times, self.periods, self.days = IntervalSet(), IntervalSet(), IntervalSet()

    def add(self, steps: Sequence[Step], days: Sequence[Day]) -> bool:
        """Adds one forecast's steps and days, and returns whether the coverage grew."""
        grew = []
        if steps:
            first, last = steps[0], steps[-1]
            grew.append(self.times.add(max(first.time, self.since), last.time + 1))
            grew.append(self.periods.add(max(first.period[0], self.since), last.period[1]))
        if days:
            grew.append(self.days.add(max(days[0].start, self.since), days[-1].end))
        return any(grew)
