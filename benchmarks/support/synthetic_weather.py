"""Generates realistic seven-field station readings from a random seed, with daily and yearly cycles, fronts,
showers and sensor noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from core.clock import DAY, HOUR, MINUTE, Millis

FIELDS = ("temperature", "humidity", "pressure", "windSpeed", "windGust", "windDirection", "precipitation")
# The rain gauge's resolution: every amount is a multiple of this.
RAIN_GAUGE_MM = 0.2

Floats = NDArray[np.float64]


class WeatherSeries(NamedTuple):
    times: NDArray[np.int64]
    values: Floats
    """A row for each time, and a column for each of FIELDS."""

    def column(self, field: str) -> Floats:
        return self.values[:, FIELDS.index(field)]

    def part(self, start: int, stop: int) -> "WeatherSeries":
        return WeatherSeries(self.times[start:stop], self.values[start:stop])

    def parts(self, size: int) -> Iterator["WeatherSeries"]:
        return (self.part(start, start + size) for start in range(0, len(self.times), size))

    def rows(self) -> Iterator[tuple[str, list[float]]]:
        """Yields each timestamp in RFC 3339 format, with its values."""
        times = np.datetime_as_string(self.times.astype("datetime64[ms]"), "s", "UTC")
        return zip(times.tolist(), self.values.tolist(), strict=True)

    def readings(self) -> list[dict[str, object]]:
        return [{"time": time, **dict(zip(FIELDS, row, strict=True))} for time, row in self.rows()]

    def bodies(self) -> list[bytes]:
        """Returns one JSON request body for each reading."""
        return [msgspec.json.encode(reading) for reading in self.readings()]

    def lines(self, station: str) -> list[bytes]:
        """Returns the readings in InfluxDB's line protocol, which VictoriaMetrics also accepts."""
        line = f"weather,station={station} " + ",".join(f"{field}=%r" for field in FIELDS) + " %d000000\n"
        pairs = zip(self.values.tolist(), self.times.tolist(), strict=True)
        return [(line % (*row, time)).encode() for row, time in pairs]


def generate_series(seed: int, start: Millis, interval: Millis, count: int) -> WeatherSeries:
    """Generates `count` readings. `start` and `interval` are in milliseconds, and must be multiples of a
    second.

    Humidity and wind direction are whole numbers, and the other fields are rounded to tenths.
    """
    rng = np.random.default_rng(seed)
    times = start + interval * np.arange(count, dtype=np.int64)

    def noise(spread: float) -> Floats:
        return rng.normal(0, spread, count)

    def drift(spread: float, period: Millis) -> Floats:
        """Returns a curve that moves linearly to a new random level in each period."""
        knots = np.arange(start, times[-1] + 2 * period, period)
        return np.interp(times, knots, rng.normal(0, spread, len(knots)))

    daily, yearly = (np.sin(2 * np.pi * times / period) for period in (DAY, 365.25 * DAY))
    temperature = 11 + 8 * yearly + 5 * daily + drift(3, 2 * DAY) + drift(0.4, 20 * MINUTE) + noise(0.1)
    humidity = np.clip(70 - 15 * daily + drift(8, 12 * HOUR) + noise(1), 5, 100)
    pressure = 1013 + drift(7, 2 * DAY) + drift(0.2, HOUR) + noise(0.05)
    speed = np.abs(3 + daily + drift(1.5, 6 * HOUR) + noise(0.6))
    gust = speed * 1.2 + np.abs(noise(1))
    direction = np.round(240 + drift(60, 8 * HOUR) + noise(15)) % 360
    mm_an_hour = 4 * np.maximum(0, drift(1, 2 * HOUR) - 1)
    rain = RAIN_GAUGE_MM * rng.poisson(mm_an_hour * interval / HOUR / RAIN_GAUGE_MM)
    columns = [temperature, np.round(humidity), pressure, speed, gust, direction, rain]
    # Adding zero turns -0.0, which no station sends, into 0.0.
    return WeatherSeries(times, np.round(np.column_stack(columns), 1) + 0.0)
