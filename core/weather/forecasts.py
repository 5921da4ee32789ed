"""A provider's forecast, as an event. It is stored as JSON, so a field may be added but never changed."""

from collections.abc import Iterable, Sequence
from itertools import compress, pairwise

import msgspec

from core.clock import DAY, HOUR, MINUTE, Millis
from core.weather.events import Condition, event_id
from core.weather.packing import pack, unpack
from core.weather.stretches import Stretches
from core.weather.validation import EARLIEST, RANGES, Fault, Range, time_fault

# Open-Meteo's longest reply, of 92 past days and 16 to come, has 2,592 hours.
MAX_STEPS = 3000
MAX_REACH = 366 * DAY
# Nothing before today is ever shown, and today began less than this before the newest forecast.
LOOK_BACK = 26 * HOUR
FORECAST_MARKER = b'"type":"forecast"'
"""How the JSON of each begins."""

LIMITS = RANGES | {
    "high": RANGES["temperature"],
    "low": RANGES["temperature"],
    "precipitation_probability": Range(0, 100, "%"),
}


class Step(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The weather at one time, in the units of a reading, and that of a period which touches that time."""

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
    """Over the period, as are the next three."""
    precipitation_probability: float | None = None
    high: float | None = None
    low: float | None = None
    source: str = ""
    """Given once it stands among the steps of other forecasts."""

    @property
    def period(self) -> tuple[Millis, Millis]:
        return self.time - self.minutes_before * MINUTE, self.time + self.minutes_after * MINUTE


class Day(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One of the location's own days."""

    start: Millis
    end: Millis
    high: float | None = None
    low: float | None = None
    precipitation: float | None = None
    precipitation_probability: float | None = None
    condition: Condition | None = None


class Forecast(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="forecast", gc=False):
    id: str
    source: str
    location: str
    time: Millis
    """When it was issued."""
    received_at: Millis
    version: int = 0
    packed_steps: bytes = b""
    packed_days: bytes = b""

    def steps(self) -> list[Step]:
        return unpack(self.packed_steps, list[Step])

    def days(self) -> list[Day]:
        """Only those that the provider summed up itself."""
        return unpack(self.packed_days, list[Day])


def stamp_forecast(
    source: str,
    location: str,
    issued: Millis,
    steps: Sequence[Step],
    days: Sequence[Day],
    received_at: Millis,
) -> Forecast:
    """Names it by content and issue time: a repeat is the same event, a return to an earlier view is not."""
    id = event_id(source, location, issued, steps, days)
    # One dated ahead would outrank all that are issued until then.
    time = min(issued, received_at)
    return Forecast(id, source, location, time, received_at, 0, pack(steps), pack(days))


def impossible(entry: Step | Day) -> list[Fault]:
    """Each fault names a field of the struct."""
    faults = []
    for field in entry.__struct_fields__:
        if field in LIMITS and (value := getattr(entry, field)) is not None:
            low, high, unit = LIMITS[field]
            if not low <= value <= high:
                faults.append(Fault(field, f"{field} {value:g} is outside {low} to {high} {unit}".rstrip()))
    return faults


def forecast_faults(forecast: Forecast) -> list[Fault]:
    if fault := time_fault(forecast.time, forecast.received_at):
        return [fault]
    try:
        steps, days = forecast.steps(), forecast.days()
    except ValueError as error:
        return [Fault(None, f"the forecast cannot be unpacked: {error}")]
    if not 0 < len(steps) + len(days) <= MAX_STEPS:
        return [Fault(None, f"a forecast needs 1 to {MAX_STEPS:,} steps and days")]
    times = [(step.time, step.time + 1) for step in steps]
    for spans in (times, [step.period for step in steps], [(day.start, day.end) for day in days]):
        edges = [EARLIEST, *(edge for span in spans for edge in span), forecast.received_at + MAX_REACH]
        if any(before > after for before, after in pairwise(edges)):
            return [Fault("time", "the forecast's times overlap, are out of order, or are over a year ahead")]
    if any(
        not step.time - DAY <= step.period[0] <= step.time <= step.period[1] <= step.time + DAY
        for step in steps
    ):
        return [Fault("time", "a step's period must touch its time, and lie within a day of it")]
    entries: list[Step | Day] = [*steps, *days]
    return next(filter(None, map(impossible, entries)), [])


def worth_keeping(forecasts: Iterable[Forecast]) -> list[Forecast]:
    """Those of one location that bear on its outlook, or could after a late one, highest first.

    It needs no clock: what is past is judged by the newest issue time, so any order gives the same.
    """
    ranked = sorted(forecasts, key=lambda one: (one.time, one.received_at, one.version, one.id), reverse=True)
    cover = Cover(ranked[0].time - LOOK_BACK if ranked else 0)
    grew = [cover.add(one.steps(), one.days()) for one in ranked]
    # The highest stays whatever it covers, because it says what is past.
    return ranked[:1] + list(compress(ranked[1:], grew[1:]))


class Cover:
    """The times, periods and days from `since` on that higher forecasts have spoken for."""

    def __init__(self, since: Millis) -> None:
        self.since = since
        self.times, self.periods, self.days = Stretches(), Stretches(), Stretches()

    def add(self, steps: Sequence[Step], days: Sequence[Day]) -> bool:
        """Says whether that covered anything new."""
        grew = []
        if steps:
            first, last = steps[0], steps[-1]
            grew.append(self.times.add(max(first.time, self.since), last.time + 1))
            grew.append(self.periods.add(max(first.period[0], self.since), last.period[1]))
        if days:
            grew.append(self.days.add(max(days[0].start, self.since), days[-1].end))
        return any(grew)
