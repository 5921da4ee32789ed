"""The weather that the stand-in providers report: a smooth function of the place and the true UTC time.

Tests compare what Barograph serves with `weather_at`, so a value that is stored under the wrong time or place
shows. Variables have Open-Meteo's names. Values are in °C, %, hPa, m/s, mm, cm of snow, metres and μg/m³.
"""

from functools import cached_property

import numpy as np

from core.clock import HOUR


def weather_at(variable, latitude, longitude, time):
    """Returns a variable's unrounded value at `time`, in epoch milliseconds.

    Precipitation, snowfall and gusts cover the hour before `time`.
    """
    return float(getattr(Weather(latitude, longitude, [time]), variable)[0])


class Weather:
    """Each variable's values at one place, as an array with an element for each of `times`."""

    def __init__(self, latitude, longitude, times):
        self._latitude, self._longitude = latitude, longitude
        self._hours = np.asarray(times, dtype=float) / HOUR

    def _wave(self, period_hours):
        # The longitude enters through a sine, so that the weather is continuous across the date line.
        phase = self._latitude / 9 + 5 * np.sin(np.radians(self._longitude))
        return np.sin(2 * np.pi * self._hours / period_hours + phase)

    @cached_property
    def _hour_angle(self):
        """The sun's angle from the meridian in radians, which is 0 at noon."""
        return np.radians(15 * self._hours + self._longitude - 180)

    @cached_property
    def _season(self):
        """1 at the June solstice and -1 at the December solstice."""
        return np.sin(2 * np.pi * (self._hours / 24 - 79) / 365.2422)

    @cached_property
    def _sine_of_sun_height(self):
        latitude, declination = np.radians(self._latitude), np.radians(23.44 * self._season)
        return np.sin(latitude) * np.sin(declination) + (
            np.cos(latitude) * np.cos(declination) * np.cos(self._hour_angle)
        )

    @cached_property
    def _afternoon(self):
        """1 at 15:00 solar time and -1 at 03:00."""
        return np.cos(self._hour_angle - np.pi / 4)

    @cached_property
    def _wetness(self):
        return self._wave(67)

    @cached_property
    def temperature_2m(self):
        climate = 26 - self._latitude**2 / 190 + self._latitude / 7 * self._season
        return climate + 5 * self._afternoon + 2 * self._wave(113)

    @cached_property
    def relative_humidity_2m(self):
        return 68 - 14 * self._afternoon + 15 * self._wetness

    @cached_property
    def dew_point_2m(self):
        return self.temperature_2m - (100 - self.relative_humidity_2m) / 5

    @cached_property
    def apparent_temperature(self):
        return self.temperature_2m + self.relative_humidity_2m / 50 - self.wind_speed_10m / 2

    @cached_property
    def pressure_msl(self):
        return 1014 - 4 * self._wetness + 3 * self._wave(211)

    @cached_property
    def wind_speed_10m(self):
        return 4 + 2 * self._wave(41) + self._afternoon

    @cached_property
    def wind_gusts_10m(self):
        return 1.6 * self.wind_speed_10m

    @cached_property
    def wind_direction_10m(self):
        return 220 + 100 * self._wave(89)

    @cached_property
    def cloud_cover(self):
        return np.clip(55 + 65 * self._wetness, 0, 100)

    @cached_property
    def precipitation(self):
        return np.maximum(0, 4 * (self._wetness - 0.6))

    @cached_property
    def precipitation_probability(self):
        return np.clip(110 * self._wetness - 10, 0, 100)

    @cached_property
    def rain(self):
        return np.where(self.temperature_2m > 0, self.precipitation, 0)

    @cached_property
    def snowfall(self):
        return 0.7 * (self.precipitation - self.rain)

    @cached_property
    def snow_depth(self):
        return np.maximum(0, -(self.temperature_2m - 5 * self._afternoon) / 40)

    @cached_property
    def visibility(self):
        return 24_000 - 12_000 * self.precipitation + 4000 * self._wave(29)

    @cached_property
    def is_day(self):
        return (self._sine_of_sun_height > 0).astype(float)

    @cached_property
    def shortwave_radiation(self):
        return np.maximum(0, self._sine_of_sun_height) * (950 - 6 * self.cloud_cover)

    @cached_property
    def uv_index(self):
        return self.shortwave_radiation / 100

    @cached_property
    def weather_code(self):
        """The WMO code: snow, rain, overcast, partly cloudy or clear."""
        cases = [
            self.snowfall >= 0.05,
            self.precipitation >= 0.05,
            self.cloud_cover > 80,
            self.cloud_cover > 30,
        ]
        return np.select(cases, [71.0, 61.0, 3.0, 2.0], 0.0)

    @cached_property
    def pm2_5(self):
        return 11 + 7 * self._wave(53)

    @cached_property
    def pm10(self):
        return 1.7 * self.pm2_5

    @cached_property
    def ozone(self):
        return 60 + 25 * self._afternoon

    @cached_property
    def nitrogen_dioxide(self):
        return 18 - 9 * self._afternoon

    @cached_property
    def sulphur_dioxide(self):
        return self.pm2_5 / 5

    @cached_property
    def carbon_monoxide(self):
        return 120 + 6 * self.pm2_5

    @cached_property
    def european_aqi(self):
        return 2 * self.pm2_5

    @cached_property
    def us_aqi(self):
        return 4 * self.pm2_5
