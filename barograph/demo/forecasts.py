"""Simulated forecasts: the demo's calm weather, told ahead. They do not foresee its storms."""

import asyncio
from collections.abc import Sequence

from barograph.demo.weather import weather
from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.log.base import EventLog
from core.weather.forecasts import Forecast, Step, stamp_forecast
from core.weather.topics import READINGS, by_location
from stores.locations import Location

FORECAST_SOURCE = "Simulated forecast"
FORECAST_RANGE = 8 * DAY


async def keep_issuing(log: EventLog, locations: Sequence[Location]) -> None:
    """Publishes a forecast for each location every hour. Forecasts show calm weather and never a storm."""
    while True:
        now = clock.now()
        await log.append(by_location(READINGS, [_forecast(location, now) for location in locations]))
        await asyncio.sleep(HOUR / SECOND)


def _forecast(location: Location, now: Millis) -> Forecast:
    issued_at = now // HOUR * HOUR
    steps = [_forecast_step(location, time) for time in range(issued_at, issued_at + FORECAST_RANGE, HOUR)]
    return stamp_forecast(FORECAST_SOURCE, location.id, issued_at, steps, [], now)


def _forecast_step(location: Location, time: Millis) -> Step:
    expected = weather(location, time, rain_over=HOUR)
    return Step(
        time,
        minutes_after=HOUR // MINUTE,
        temperature=expected.temperature,
        humidity=expected.humidity,
        pressure=expected.pressure,
        wind_speed=expected.wind_speed,
        wind_gust=expected.wind_gust,
        wind_direction=expected.wind_direction,
        uv_index=expected.uv_index,
        condition=expected.condition,
        precipitation=expected.precipitation,
    )
