"""The demo's simulated weather, its schedule of storms, and its forecasts.

The weather is a deterministic function of location and time, so a restart never sends different values for a
reading that was already stored.
"""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, sin, tau
from pathlib import Path

from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.log.base import EventLog
from core.weather.events import Condition, Measurements
from core.weather.forecasts import Forecast, Step, new_forecast
from core.weather.topics import READINGS, by_location
from stores.locations import Location

STORM_RISE_DURATION = 30 * SECOND
STORM_PEAK_DURATION = 2 * MINUTE
STORM_FADE_DURATION = MINUTE
STORM_DURATION = STORM_RISE_DURATION + STORM_PEAK_DURATION + STORM_FADE_DURATION
STORM_PRESSURE_DROP_HPA = 8.0
STORM_WIND_M_PER_S = 26.0
STORM_RAIN_MM_PER_HOUR = 30.0

FIRST_STORM_DELAY = 10 * SECOND
# A storm alert stays active for 30 minutes after its storm. With this pause, each of the eight locations gets
# a storm every 40 minutes, by which time its previous alert has ended.
PAUSE_BETWEEN_STORMS = 90 * SECOND

FORECAST_SOURCE = "Simulated forecast"
FORECAST_RANGE = 16 * DAY
# Forecasts are issued a few at a time, so that the server keeps answering while it starts.
FORECASTS_PER_BATCH = 8
BATCH_PAUSE = SECOND
# The millimetres of snow that one millimetre of water makes.
SNOW_DEPTH_PER_MM = 10


def storm_strength(age: Millis) -> float:
    """The strength, from 0 to 1, of a storm that began `age` milliseconds ago."""
    rising = age / STORM_RISE_DURATION
    fading = (STORM_DURATION - age) / STORM_FADE_DURATION
    return max(0.0, min(1.0, rising, fading))


def simulate_weather(
    location: Location, time: Millis, storm: float = 0.0, *, rain_over: Millis
) -> Measurements:
    """The measurements at a location and time. `storm` is the strength of a storm, from 0 to 1.

    Precipitation is the total over the last `rain_over` milliseconds. The coefficients are not a physical
    model, and only make the charts look plausible.
    """
    solar_day = time / DAY + location.longitude / 360
    # These cycles run from -1 to 1. They peak at about 15:00 solar time, and on day 200 of the year.
    afternoon = cos(tau * (solar_day - 0.62))
    northern_summer = cos(tau * (time / DAY - 200) / 365.25)
    # Pressure systems pass so slowly that calm weather never drops by 3 hPa in 3 hours, which would raise an
    # alert.
    pressure_system = sin(tau * time / (4.3 * DAY) + location.latitude)
    warm_period = sin(tau * time / (11 * DAY) + location.longitude)
    breeze = sin(tau * time / (7 * HOUR) + location.longitude)
    squall = storm * sin(time / (1.3 * SECOND)) * sin(time / (3.7 * SECOND))
    climate = 31 - 0.4 * abs(location.latitude) + 0.17 * location.latitude * northern_summer
    temperature = (
        climate + (3.2 + pressure_system) * afternoon + 1.5 * pressure_system + 2 * warm_period - 3 * storm
    )
    wind = 4 - 2 * pressure_system + 0.8 * breeze + STORM_WIND_M_PER_S * storm**2 + squall
    cloudiness = -pressure_system + 0.15 * breeze - 0.2 * warm_period
    rain_mm_per_hour = 4 * max(0.0, cloudiness - 0.65) + STORM_RAIN_MM_PER_HOUR * storm**2
    sun = max(0.0, cos(tau * (solar_day - 0.5)))
    clearness = (1 - 0.7 * min(1.0, max(0.0, cloudiness + 0.4))) * (1 - 0.9 * storm)
    # The soil is wettest a little after the low pressure that brings rain.
    wetness = -sin(tau * (time - 12 * HOUR) / (4.3 * DAY) + location.latitude)
    return Measurements(
        temperature=round(temperature, 1),
        humidity=round(min(100, 68 - 14 * afternoon - 10 * pressure_system + 30 * storm)),
        pressure=round(1013 + 8 * pressure_system - STORM_PRESSURE_DROP_HPA * storm, 1),
        wind_speed=round(wind, 1),
        wind_gust=round(wind * 1.35 + 2 * squall, 1),
        wind_direction=round(240 + 70 * pressure_system + 20 * breeze) % 360,
        precipitation=round(rain_mm_per_hour * rain_over / HOUR, 3),
        uv_index=round(sun * max(1.0, climate / 3) * (1 - storm)),
        battery_voltage=round(12.6 + 0.3 * afternoon + 0.1 * pressure_system, 2),
        condition=Condition.THUNDERSTORM
        if storm > 0.5
        else _condition(cloudiness, rain_mm_per_hour, temperature),
        sensors={
            "cloudCover": round(100 * min(1.0, max(0.0, 0.6 + cloudiness, 2 * storm))),
            "visibility": round(30 / (1 + 2 * rain_mm_per_hour), 1),
            "solarRadiation": round(sun * clearness * max(100.0, 34 * climate)),
            "soilMoisture.1": round(32 + 7 * wetness - 2 * warm_period),
            "soilTemperature.1": round(climate + 2 * warm_period + cos(tau * (solar_day - 0.75)), 1),
            "temperature.indoor": round(20 + 0.1 * climate + 0.8 * afternoon + 0.3 * pressure_system, 1),
            "leak.cellar": int(storm > 0.9),
        },
    )


def _condition(cloudiness: float, rain_mm_per_hour: float, temperature: float) -> Condition:
    if rain_mm_per_hour:
        return Condition.RAIN if temperature > 0 else Condition.SNOW
    if cloudiness > 0.2:
        return Condition.CLOUDY
    return Condition.PARTLY_CLOUDY if cloudiness > -0.4 else Condition.CLEAR


@dataclass(frozen=True)
class StormSchedule:
    """The storm schedule. Each location's latest start time is in a file that all processes share."""

    folder: Path
    location_ids: tuple[str, ...]

    def latest_start(self, location_id: str) -> Millis:
        """When the location's latest storm starts or started, or 0 if it has had none."""
        try:
            return int((self.folder / location_id).read_text())
        except (FileNotFoundError, ValueError):
            return 0

    def schedule(self, location_id: str, time: Millis) -> None:
        """Schedules a storm at `time`, unless the location's previous storm is still going on then."""
        if 0 <= time - self.latest_start(location_id) < STORM_DURATION:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        temporary_file = self.folder / f"draft-{os.getpid()}"
        temporary_file.write_text(str(time))
        temporary_file.replace(self.folder / location_id)

    def schedule_first(self, now: Millis) -> str:
        """Schedules the first storm after start-up, and returns the id of its location."""
        location_id = self._longest_calm_location()
        self.schedule(location_id, now + FIRST_STORM_DELAY)
        return location_id

    async def keep_scheduling(self) -> None:
        """Whenever a storm has ended, schedules the next at the location that has been calm the longest."""
        while True:
            now = clock.now()
            if now >= max(map(self.latest_start, self.location_ids)) + STORM_DURATION:
                self.schedule(self._longest_calm_location(), now + PAUSE_BETWEEN_STORMS)
            await asyncio.sleep(1)

    def _longest_calm_location(self) -> str:
        return min(self.location_ids, key=self.latest_start)


async def keep_issuing_forecasts(log: EventLog, locations: Sequence[Location]) -> None:
    """Publishes a forecast for each location every hour. Forecasts show calm weather and never a storm."""
    while True:
        now = clock.now()
        for start in range(0, len(locations), FORECASTS_PER_BATCH):
            batch = locations[start : start + FORECASTS_PER_BATCH]
            await log.append(by_location(READINGS, [_forecast(location, now) for location in batch]))
            await asyncio.sleep(BATCH_PAUSE / SECOND)
        await asyncio.sleep(HOUR / SECOND)


def _forecast(location: Location, now: Millis) -> Forecast:
    issued_at = now // HOUR * HOUR
    steps = [_forecast_step(location, time) for time in range(issued_at, issued_at + FORECAST_RANGE, HOUR)]
    return new_forecast(FORECAST_SOURCE, location.id, issued_at, steps, [], now)


def _forecast_step(location: Location, time: Millis) -> Step:
    expected = simulate_weather(location, time, rain_over=HOUR)
    sensors = expected.sensors or {}
    return Step(
        time,
        # The step covers the hour that follows `time`.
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
        cloud_cover=sensors["cloudCover"],
        visibility=sensors["visibility"],
        snowfall=SNOW_DEPTH_PER_MM * (expected.precipitation or 0) * (expected.condition is Condition.SNOW),
    )
