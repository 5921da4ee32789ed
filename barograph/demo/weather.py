"""Made-up weather. It is a function of place and time, so a restart repeats no reading differently."""

from math import cos, sin, tau

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.weather.events import Condition, Measurements
from stores.locations import Location

STORM_RISES = 30 * SECOND
STORM_PEAK_DURATION = 2 * MINUTE
STORM_FADE_DURATION = MINUTE
STORM_LASTS = STORM_RISES + STORM_PEAK_DURATION + STORM_FADE_DURATION
STORM_FALL_HPA = 8.0
STORM_WIND = 26.0
STORM_RAIN_MM_PER_HOUR = 30.0


def storm_strength(age: Millis) -> float:
    """The strength, from 0 to 1, of a storm that began `age` milliseconds ago."""
    rising = age / STORM_RISES
    fading = (STORM_LASTS - age) / STORM_FADE_DURATION
    return max(0.0, min(1.0, rising, fading))


def weather(location: Location, time: Millis, storm: float = 0.0, *, rain_over: Millis) -> Measurements:
    """The measurements at a location and time. `storm` is the strength of a storm, from 0 to 1.

    Precipitation is the total over the last `rain_over` milliseconds.
    """
    solar_day = time / DAY + location.longitude / 360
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
    wind = 4 - 2 * pressure_system + 0.8 * breeze + STORM_WIND * storm**2 + squall
    cloud = -pressure_system + 0.15 * breeze - 0.2 * warm_period
    rain = 4 * max(0.0, cloud - 0.65) + STORM_RAIN_MM_PER_HOUR * storm**2
    sun = max(0.0, cos(tau * (solar_day - 0.5)))
    clearness = (1 - 0.7 * min(1.0, max(0.0, cloud + 0.4))) * (1 - 0.9 * storm)
    # The soil is wettest a little after the low pressure that brings rain.
    wetness = -sin(tau * (time - 12 * HOUR) / (4.3 * DAY) + location.latitude)
    return Measurements(
        temperature=round(temperature, 1),
        humidity=round(min(100, 68 - 14 * afternoon - 10 * pressure_system + 30 * storm)),
        pressure=round(1013 + 8 * pressure_system - STORM_FALL_HPA * storm, 1),
        wind_speed=round(wind, 1),
        wind_gust=round(wind * 1.35 + 2 * squall, 1),
        wind_direction=round(240 + 70 * pressure_system + 20 * breeze) % 360,
        precipitation=round(rain * rain_over / HOUR, 3),
        uv_index=round(sun * max(1.0, climate / 3) * (1 - storm)),
        battery_voltage=round(12.6 + 0.3 * afternoon + 0.1 * pressure_system, 2),
        condition=Condition.THUNDERSTORM if storm > 0.5 else _condition(cloud, rain, temperature),
        sensors={
            "solarRadiation": round(sun * clearness * max(100.0, 34 * climate)),
            "soilMoisture.1": round(32 + 7 * wetness - 2 * warm_period),
            "soilTemperature.1": round(climate + 2 * warm_period + cos(tau * (solar_day - 0.75)), 1),
            "temperature.indoor": round(20 + 0.1 * climate + 0.8 * afternoon + 0.3 * pressure_system, 1),
            "leak.cellar": int(storm > 0.9),
        },
    )


def _condition(cloud: float, rain: float, temperature: float) -> Condition:
    if rain:
        return Condition.RAIN if temperature > 0 else Condition.SNOW
    if cloud > 0.2:
        return Condition.CLOUDY
    return Condition.PARTLY_CLOUDY if cloud > -0.4 else Condition.CLEAR
