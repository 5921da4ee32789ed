"""Turns a location's outlook, and what was observed there today, into days and points."""

from functools import partial

from core import work
from core.clock import HOUR
from core.weather.current import Observation
from core.weather.days import extremes
from core.weather.events import Measurements
from core.weather.forecasts import Step
from core.weather.local_time import local_day
from core.weather.outlook import Outlook, OutlookDay
from stores.history.days import Observed
from stores.locations import Location
from subgraphs.location.loaders import Loaders
from subgraphs.shared.days import Weather, weather
from subgraphs.shared.hours import summary_points
from subgraphs.shared.weather import DataPoint, Units, data_point

DAY_WORK = 10
STEP_WORK = 9
UNPACK_WORK = 60
"""For the steps of one day."""


def forecast_day(one: OutlookDay, zone: str, units: Units) -> Weather:
    work.spend(DAY_WORK)
    return weather(local_day(one.day.start, zone).date, one.day, units, partial(_points, one, units))


def joined_today(
    loaders: Loaders, place: Location, outlook: Outlook, observed: Observed, units: Units
) -> Weather | None:
    today = local_day(loaders.now, place.time_zone)
    expected = outlook.days_from(loaders.now, 1, place.time_zone)
    days = [one.day for one in expected] + [day for day in observed.days if day.start == today.start]
    if not days:
        return None

    async def points() -> list[DataPoint]:
        seen = await summary_points(await loaders.hours_today.load(place) or {}, units)
        work.spend(UNPACK_WORK)
        hours = {point.time for point in seen}
        steps = (step for one in expected for step in one.steps())
        unseen = [step for step in steps if step.time - (step.time - today.start) % HOUR not in hours]
        return sorted(seen + [forecast_point(step, units) for step in unseen], key=lambda point: point.time)

    return weather(today.date, extremes(days), units, points)


def observed_point(seen: Observation, units: Units) -> DataPoint:
    period_end = None if seen.values.precipitation is None else seen.time
    return data_point(seen.time, seen.values, seen.source, units, (seen.period_start, period_end))


def forecast_point(step: Step, units: Units) -> DataPoint:
    work.spend(STEP_WORK)
    values = Measurements(
        temperature=step.temperature,
        humidity=step.humidity,
        pressure=step.pressure,
        wind_speed=step.wind_speed,
        wind_gust=step.wind_gust,
        wind_direction=step.wind_direction,
        precipitation=step.precipitation,
        uv_index=step.uv_index,
        condition=step.condition,
    )
    chance = step.precipitation_probability
    period = (None, None) if step.precipitation is None and chance is None else step.period
    return data_point(step.time, values, step.source, units, period, chance)


async def _points(one: OutlookDay, units: Units) -> list[DataPoint]:
    await work.checkpoint(UNPACK_WORK)
    return [forecast_point(step, units) for step in one.steps()]
