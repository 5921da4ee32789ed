"""When the clock alone changes a location's current reading, or its coming hours."""

from core.clock import HOUR
from core.weather.current import STALE_AFTER, Observation
from core.weather.forecasts import Step
from core.weather.outlook import Outlook
from subgraphs.shared.caching import Cacheable


def note_freshness(reading: Observation | None, context: Cacheable) -> None:
    """Makes the cached response expire when the reading becomes stale, because a nearby reading may then
    replace it.
    """
    if reading and reading.is_fresh(context.now):
        context.holds_until(reading.time + STALE_AFTER + 1)


def coming_hours(outlook: Outlook, count: int, context: Cacheable) -> list[Step]:
    """Returns the forecast steps of the next `count` hours, and makes the cached response expire when that
    list changes.

    Steps need not start on the hour, so one extra hour is read to find when the next step enters the window.
    """
    ahead = (count - 1) * HOUR
    steps = outlook.hours_from(context.now, count + 1)
    in_window = [step for step in steps if step.time <= context.now + ahead]
    context.holds_until(
        steps[len(in_window)].time - ahead if len(steps) > len(in_window) else context.now + HOUR
    )
    if in_window:
        context.holds_until(in_window[0].time + HOUR)
    return in_window
