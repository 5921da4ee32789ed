"""Converts a location's forecast and observations to GraphQL values, and works out when they expire from
caches.

An outlook is a location's forecasts merged into one, and a step is one interval of it, usually an hour. The
`*_WORK` constants are charges to the request's CPU budget, in units of about one microsecond. `work.spend`
and `work.checkpoint` both charge that budget, and the latter may pause the request to let others run.
"""

from functools import partial

from core import work
from core.clock import HOUR
from core.weather.current import STALE_AFTER, Observation
from core.weather.forecasts import Day, Step
from core.weather.local_time import local_day
from core.weather.outlook import Outlook, OutlookDay, combine_days, with_maxima
from stores.history.days import ObservedDays
from stores.locations import Location
from stores.stations.registry import Station
from subgraphs.location.loaders import Loaders
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.selection import may_select
from subgraphs.shared.summaries import summary_points
from subgraphs.shared.weather import (
    IS_DAY,
    DataPoint,
    Units,
    Weather,
    data_point,
    weather_of_day,
)

DAY_WORK = 10
STEP_WORK = 9
UNPACK_WORK = 60
"""Work units for decoding one day's forecast steps."""


def forecast_day(
    outlook_day: OutlookDay, location: Location, units: Units, distance_km: float | None = None
) -> Weather:
    work.spend(DAY_WORK)
    # `outlook_day.day` is the day's summary, and its `start` is the local midnight.
    return weather_of_day(
        local_day(outlook_day.day.start, location.time_zone).date,
        outlook_day.day,
        location,
        units,
        partial(_forecast_points, outlook_day, location, units, distance_km),
        modelled=True,
        complete_day=partial(_complete_day, outlook_day),
    )


def today_weather(
    loaders: Loaders,
    location: Location,
    outlook: Outlook,
    observed: ObservedDays,
    units: Units,
    distance_km: float | None = None,
) -> Weather | None:
    """Combines today's observations with today's forecast. An observed hour replaces that hour's forecast."""
    today = local_day(loaders.now, location.time_zone)
    forecast_days = outlook.days_from(loaders.now, 1, location.time_zone)
    observed_days = [day for day in observed.days if day.start == today.start]
    days = [outlook_day.day for outlook_day in forecast_days] + observed_days
    if not days:
        return None

    async def points() -> list[DataPoint]:
        observed_points = await summary_points(
            await loaders.hours_today.load(location) or {}, location, units
        )
        work.spend(UNPACK_WORK)
        observed_hours = {point.time for point in observed_points}
        steps = (step for outlook_day in forecast_days for step in outlook_day.steps())
        # A step's time is rounded down to its local hour, which need not start on a whole UTC hour.
        unobserved = [
            step for step in steps if step.time - (step.time - today.start) % HOUR not in observed_hours
        ]
        return sorted(
            observed_points + [forecast_point(step, location, units, distance_km) for step in unobserved],
            key=lambda point: point.time,
        )

    return weather_of_day(
        today.date,
        combine_days(days),
        location,
        units,
        points,
        modelled=bool(forecast_days) or today.start in observed.modelled,
        complete_day=lambda: combine_days([*map(_complete_day, forecast_days), *observed_days]),
    )


def _complete_day(outlook_day: OutlookDay) -> Day:
    if not outlook_day.lacks_maxima:
        return outlook_day.day
    work.spend(UNPACK_WORK)
    return with_maxima(outlook_day.day, outlook_day.steps())


def observed_point(observation: Observation, location: Location | None, units: Units) -> DataPoint:
    # The period is the time range in which the precipitation fell.
    period_end = None if observation.values.precipitation is None else observation.time
    return data_point(
        observation.time,
        observation.values,
        observation.source,
        location,
        units,
        (observation.period_start, period_end),
        distance_km=observation.distance_km,
    )


async def station_point(loaders: Loaders, observation: Observation, units: Units) -> DataPoint:
    """Converts a station's own observation. The station's location is read only if `isDay` needs it."""
    station = await loaders.stations.load(observation.source) if may_select(loaders, IS_DAY) else None
    location = await loaders.by_id.load(station.location) if isinstance(station, Station) else None
    return observed_point(observation, location, units)


def forecast_point(
    step: Step, location: Location, units: Units, distance_km: float | None = None
) -> DataPoint:
    work.spend(STEP_WORK)
    probability = step.precipitation_probability
    has_period = step.precipitation is not None or probability is not None or step.snowfall is not None
    period = step.period if has_period else (None, None)
    return data_point(
        step.time,
        step.measurements(),
        step.source,
        location,
        units,
        period,
        probability,
        distance_km,
        modelled=True,
    )


async def _forecast_points(
    outlook_day: OutlookDay, location: Location, units: Units, distance_km: float | None
) -> list[DataPoint]:
    await work.checkpoint(UNPACK_WORK)
    return [forecast_point(step, location, units, distance_km) for step in outlook_day.steps()]


def expire_when_stale(observation: Observation | None, context: CacheableContext) -> None:
    """Expires the cached response when the observation becomes stale, because an observation from a nearby
    location may then be shown instead.
    """
    if observation and observation.is_fresh(context.now):
        context.expire_at(observation.time + STALE_AFTER + 1)


def coming_hours(outlook: Outlook, count: int, context: CacheableContext) -> list[Step]:
    """Returns the steps of the next `count` hours, and expires the cached response when that list changes.

    Steps need not start on the hour, so one extra hour is read to find when the next step enters the window.
    """
    ahead = (count - 1) * HOUR
    steps = outlook.hours_from(context.now, count + 1)
    in_window = [step for step in steps if step.time <= context.now + ahead]
    context.expire_at(
        steps[len(in_window)].time - ahead if len(steps) > len(in_window) else context.now + HOUR
    )
    if in_window:
        context.expire_at(in_window[0].time + HOUR)
    return in_window
