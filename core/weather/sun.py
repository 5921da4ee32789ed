"""Calculates sunrise and sunset.

A solar day runs from one solar midnight, when the sun is lowest, to the next. Solar days are numbered from
1 January 1970, and depend on no time zone. A sunset after midnight by the clock therefore belongs to the same
solar day as the sunrise before it.
"""

from math import asin, atan2, cos, pi, radians, sin, tau
from typing import NamedTuple

from core.clock import DAY, SECOND, Millis

# Almanacs say that the sun is up while its centre is less than 50 arcminutes below a level horizon: 16 for
# its radius and 34 for refraction.
_SINE_OF_HORIZON = sin(radians(-50 / 60))
_J2000 = 946_728_000_000  # 2000-01-01T12:00Z
# Halving twelve hours this many times leaves less than a second.
_BISECTIONS = 16


class SolarDay(NamedTuple):
    start: Millis
    end: Millis
    starts_light: bool
    """Whether the sun is up at `start`, as it is in the polar day."""
    sunrise: Millis | None
    sunset: Millis | None

    def is_light_at(self, time: Millis) -> bool:
        """Returns whether the sun is up at a time within this day."""
        has_risen = self.sunrise is not None and self.sunrise <= time
        has_set = self.sunset is not None and self.sunset <= time
        return self.starts_light if has_risen == has_set else has_risen


class _Transit(NamedTuple):
    """A solar noon or midnight, with the sun's declination in radians."""

    time: Millis
    declination: float
    hour_angle: float
    """0 at noon, and π at midnight."""


def solar_day_number(time: Millis, longitude: float) -> int:
    """Returns the day that contains the time. Within 17 minutes of solar midnight, it may be off by one."""
    return (time + round(longitude / 360 * DAY)) // DAY


def solar_day(number: int, latitude: float, longitude: float) -> SolarDay:
    mean_midnight = number * DAY - round(longitude / 360 * DAY)
    start, noon, end = (
        _transit(mean_midnight, pi),
        _transit(mean_midnight + DAY // 2, 0),
        _transit(mean_midnight + DAY, pi),
    )
    sine, cosine = sin(radians(latitude)), cos(radians(latitude))

    def is_up(declination: float, hour_angle: float) -> bool:
        return sine * sin(declination) + cosine * cos(declination) * cos(hour_angle) > _SINE_OF_HORIZON

    sunrise = sunset = None
    # Either event is looked for in both halves of the day, because at a pole the sun may rise after noon.
    for first, last in ((start, noon), (noon, end)):
        was_up = is_up(first.declination, first.hour_angle)
        if was_up == is_up(last.declination, last.hour_angle):
            continue
        # The closed formula for the hour angle assumes a fixed declination, which fails near the polar day
        # and night. Bisection does not.
        fraction, step, change = 0.5, 0.25, last.declination - first.declination
        for _ in range(_BISECTIONS):
            is_before = (
                is_up(first.declination + fraction * change, first.hour_angle + fraction * pi) == was_up
            )
            fraction += step if is_before else -step
            step /= 2
        time = first.time + round(fraction * (last.time - first.time) / SECOND) * SECOND
        sunrise, sunset = (sunrise, time) if was_up else (time, sunset)
    return SolarDay(start.time, end.time, is_up(start.declination, pi), sunrise, sunset)


def _transit(mean_time: Millis, hour_angle: float) -> _Transit:
    """Corrects a noon or midnight in mean solar time by the equation of time.

    The sun's position comes from the low-precision series in Meeus's Astronomical Algorithms, chapter 25,
    which is good to 0.01°.
    """
    centuries = (mean_time - _J2000) / (36_525 * DAY)
    mean_longitude = radians(280.46646 + 36_000.76983 * centuries)
    anomaly = radians(357.52911 + 35_999.05029 * centuries)
    centre = (
        (1.914602 - 0.004817 * centuries) * sin(anomaly)
        + 0.019993 * sin(2 * anomaly)
        + 0.000289 * sin(3 * anomaly)
    )
    moons_node = radians(125.04 - 1934.136 * centuries)
    aberration_and_nutation = radians(-0.00569 - 0.00478 * sin(moons_node))
    longitude = mean_longitude + radians(centre) + aberration_and_nutation
    obliquity = radians(23.439291 - 0.0130042 * centuries + 0.00256 * cos(moons_node))
    right_ascension = atan2(cos(obliquity) * sin(longitude), cos(longitude))
    equation_of_time = (mean_longitude + aberration_and_nutation - right_ascension + pi) % tau - pi
    time = round((mean_time - equation_of_time / tau * DAY) / SECOND) * SECOND
    return _Transit(time, asin(sin(obliquity) * sin(longitude)), hour_angle)
