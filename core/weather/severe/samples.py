"""What an outlook says of each measure, from a moment on."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from core.clock import DAY, HOUR, Millis
from core.weather.forecasts import Step
from core.weather.outlook import Outlook
from core.weather.summary import higher, lower


class Sample(NamedTuple):
    """The forecast value of one measure for one period, and the provider that it came from."""

    start: Millis
    end: Millis
    measure: str
    value: float
    source: str


def samples(outlook: Outlook, now: Millis, rain_since: Millis) -> list[Sample]:
    """Returns the outlook's samples that end after `now`, sorted by start. Rain is totalled from
    `rain_since`.
    """
    steps = _steps_since(outlook, min(now, rain_since))
    return sorted(
        sample
        for sample in (*_wind_and_temperature_samples(steps), *_rain_samples(steps, rain_since))
        if sample.end > now
    )


def _steps_since(outlook: Outlook, since: Millis) -> list[Step]:
    """Returns the steps from about `since` on. A day without steps is represented by one step for the whole
    day.
    """
    steps: list[Step] = []
    for outlook_day in outlook.days:
        day = outlook_day.day
        # A step's period may extend into the next day.
        if day.end + DAY > since:
            minutes = (day.end - day.start) * 60 // HOUR
            whole_day = Step(
                day.start,
                0,
                minutes,
                high=day.high,
                low=day.low,
                precipitation=day.precipitation,
                source=outlook.sources[0],
            )
            steps += outlook_day.steps() or [whole_day]
    return steps


def _wind_and_temperature_samples(steps: list[Step]) -> Iterator[Sample]:
    for step in steps:
        end = max(step.time + HOUR, step.period[1])
        for measure, value in (
            ("wind", step.wind_speed),
            ("gust", step.wind_gust),
            ("heat", higher(step.temperature, step.high)),
            ("cold", lower(step.temperature, step.low)),
        ):
            if value is not None:
                yield Sample(step.time, end, measure, value, step.source)


def _rain_samples(steps: list[Step], since: Millis) -> Iterator[Sample]:
    """For each period with rain, yields the total of the 24 hours that end with it. A dry period yields 0."""
    wet: deque[tuple[Millis, float]] = deque()
    for step in steps:
        start, end = step.period
        if step.precipitation is None or end <= since:
            continue
        if not step.precipitation:
            yield Sample(start, end, "rain", 0, step.source)
            continue
        while wet and wet[0][0] < end - DAY:
            wet.popleft()
        wet.append((start, step.precipitation))
        yield Sample(wet[0][0], end, "rain", sum(amount for _, amount in wet), step.source)
