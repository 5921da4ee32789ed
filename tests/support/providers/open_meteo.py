"""Builds the replies of Open-Meteo's forecast, archive and air quality APIs.

The rules and messages are those of Open-Meteo's source code (https://github.com/open-meteo/open-meteo) as of
August 2026. Times in this module are epoch seconds, as they are there.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from tzfpy import get_tz

from tests.support.providers.weather import Weather

HOUR, DAY = 3600, 86_400
MAX_LOCATIONS = 1000

# Each variable's unit label and number of decimals. Open-Meteo has many more variables. One that Barograph
# starts to use must be checked against Open-Meteo's list, and added here and to `Weather`.
VARIABLES = {
    "temperature_2m": ("°C", 1),
    "apparent_temperature": ("°C", 1),
    "dew_point_2m": ("°C", 1),
    "relative_humidity_2m": ("%", 0),
    "pressure_msl": ("hPa", 1),
    "wind_speed_10m": ("m/s", 2),
    "wind_gusts_10m": ("m/s", 2),
    "wind_direction_10m": ("°", 0),
    "cloud_cover": ("%", 0),
    "precipitation": ("mm", 2),
    "precipitation_probability": ("%", 0),
    "rain": ("mm", 2),
    "snowfall": ("cm", 2),
    "snow_depth": ("m", 2),
    "visibility": ("m", 2),
    "is_day": ("", 0),
    "shortwave_radiation": ("W/m²", 1),
    "uv_index": ("", 2),
    "weather_code": ("wmo code", 0),
    "pm2_5": ("μg/m³", 1),
    "pm10": ("μg/m³", 1),
    "ozone": ("μg/m³", 1),
    "nitrogen_dioxide": ("μg/m³", 1),
    "sulphur_dioxide": ("μg/m³", 1),
    "carbon_monoxide": ("μg/m³", 1),
    "european_aqi": ("EAQI", 0),
    "us_aqi": ("USAQI", 0),
}
_POLLUTANTS = {name for name, (unit, _) in VARIABLES.items() if unit in ("μg/m³", "EAQI", "USAQI")}
# Each daily variable's hourly variable, and how a day's hours are combined.
DAILY_VARIABLES = {
    "temperature_2m_max": ("temperature_2m", np.max),
    "temperature_2m_min": ("temperature_2m", np.min),
    "apparent_temperature_max": ("apparent_temperature", np.max),
    "apparent_temperature_min": ("apparent_temperature", np.min),
    "precipitation_sum": ("precipitation", np.sum),
    "precipitation_probability_max": ("precipitation_probability", np.max),
    "snowfall_sum": ("snowfall", np.sum),
    "wind_speed_10m_max": ("wind_speed_10m", np.max),
    "wind_gusts_10m_max": ("wind_gusts_10m", np.max),
    "uv_index_max": ("uv_index", np.max),
    "weather_code": ("weather_code", np.max),
}
# For each unit parameter, its values with the default first. A value maps `Weather`'s unit labels to the
# reply's label, factor, offset and decimals.
_UNITS = {
    "temperature_unit": {"celsius": {}, "fahrenheit": {"°C": ("°F", 1.8, 32, 1)}},
    "wind_speed_unit": {
        "kmh": {"m/s": ("km/h", 3.6, 0, 1)},
        "ms": {},
        "mph": {"m/s": ("mp/h", 2.237, 0, 1)},
        "kn": {"m/s": ("kn", 1.94384, 0, 1)},
    },
    "precipitation_unit": {
        "mm": {},
        "inch": {"mm": ("inch", 1 / 25.4, 0, 3), "cm": ("inch", 1 / 2.54, 0, 3), "m": ("ft", 3.28084, 0, 3)},
    },
}
_PARAMETERS = {
    *("latitude", "longitude", "elevation", "current", "hourly", "daily", "timezone", "timeformat", "apikey"),
    *("past_days", "forecast_days", "past_hours", "forecast_hours", "start_date", "end_date"),
    *("cell_selection", "models", "domains", *_UNITS),
}


@dataclass(frozen=True)
class Api:
    max_days: int
    default_days: int
    first_day: date | None
    """None if the API goes back 93 days."""
    current_interval: int | None
    """None if the API ignores `current`."""
    grid_degrees: float
    variables: set[str]
    """All the APIs accept the same names, and answer with nulls for a variable that their models lack."""


_FORECAST_VARIABLES = VARIABLES.keys() - _POLLUTANTS
_ARCHIVE_VARIABLES = _FORECAST_VARIABLES - {"precipitation_probability", "uv_index", "visibility"}
APIS = {
    "forecast": Api(16, 7, None, 900, 0.02, _FORECAST_VARIABLES),
    "archive": Api(1, 1, date(1940, 1, 1), None, 0.07, _ARCHIVE_VARIABLES),
    "air": Api(7, 5, date(2013, 1, 1), HOUR, 0.1, _POLLUTANTS | {"uv_index", "is_day"}),
}


class BadRequestError(Exception):
    """The request gets a 400 response, with this reason."""


def build_reply(api, query, now, data_end, elevation_at):
    """Returns the JSON document and the number of calls that it counts as.

    `query` maps each parameter to its comma-separated values. Values are null from the time `data_end` on.
    """
    # Open-Meteo ignores an unknown parameter. Refusing it here makes a misspelt one fail the test.
    if unknown := query.keys() - _PARAMETERS:
        raise BadRequestError(f"The stand-in for Open-Meteo does not know the parameter '{min(unknown)}'")
    request = _Request(api, query, now, data_end)
    points = _points(query)
    elevations = _numbers(query, "elevation") or [elevation_at(point) for point in points]
    zones = _items(query, "timezone") or ["GMT"]
    zones = zones * len(points) if len(zones) == 1 else zones
    for name, values in (("elevation", elevations), ("timezone", zones)):
        if len(values) != len(points):
            raise BadRequestError(f"Parameter '{name}' and coordinates must have the same number of elements")
    entries = [
        request.entry(number, *arguments)
        for number, arguments in enumerate(zip(points, elevations, zones, strict=True))
    ]
    return entries[0] if len(entries) == 1 else entries, request.weight * len(points)


class _Request:
    def __init__(self, api, query, now, data_end):
        self._api, self._query, self._now, self._data_end = api, query, now, data_end
        self._current = _variables(query, "current", VARIABLES) if api.current_interval else []
        self._hourly = _variables(query, "hourly", VARIABLES)
        self._daily = _variables(query, "daily", DAILY_VARIABLES)
        self._timeformat = _choice(query, "timeformat", ["iso8601", "unixtime"])
        self._conversions = {}
        for name, choices in _UNITS.items():
            self._conversions |= choices[_choice(query, name, list(choices))]
        today = now // DAY * DAY
        self._earliest = _midnight(api.first_day) if api.first_day else today - 93 * DAY
        self._latest = today + (api.max_days - 1) * DAY
        self._max_past_days = (today - self._earliest) // DAY

    @property
    def weight(self):
        """The calls for one location. Ten variables for 14 days are one call, which is also the minimum."""
        variables = len(self._current) + len(self._hourly) + len(self._daily)
        return max(1, variables / 10 * max(1, len(self._days(0)) / 14))

    def entry(self, number, point, elevation, zone):
        zone, offset = self._zone(zone, point)
        # Data is read at whole UTC hours, but labelled with whole local hours. So where the offset is not a
        # whole number of hours, as in India, a label is off by the offset's minutes.
        whole_offset = int(offset / HOUR) * HOUR
        grid = self._api.grid_degrees
        hours, minutes = divmod(abs(offset) // 60, 60)
        suffix = f"{'-' if offset < 0 else '+'}{hours}" + (f":{minutes}" if minutes else "")
        entry = {
            "latitude": round(min(90, max(-90, round(point[0] / grid) * grid)), 5),
            "longitude": round(min(180, max(-180, round(point[1] / grid) * grid)), 5),
            "generationtime_ms": 0.2,
            "utc_offset_seconds": offset,
            "timezone": zone,
            "timezone_abbreviation": "GMT" + (suffix if offset else ""),
            "elevation": float(elevation),
        }
        if number:
            entry["location_id"] = number
        if self._current:
            interval = self._api.current_interval
            times = np.array([self._now // interval * interval])
            units, columns = self._columns(self._current, point, times)
            entry["current_units"] = {"time": self._timeformat, "interval": "seconds"} | units
            entry["current"] = {"time": self._labels(times + offset, offset, "m")[0], "interval": interval}
            entry["current"] |= {name: values[0] for name, values in columns.items()}
        if self._hourly:
            local = self._hours(whole_offset)
            units, columns = self._columns(self._hourly, point, local - whole_offset)
            entry["hourly_units"] = {"time": self._timeformat} | units
            entry["hourly"] = {"time": self._labels(local, offset, "m")} | columns
        if self._daily:
            local = self._days(whole_offset)
            times = local[:, None] + np.arange(24) * HOUR - whole_offset
            units, columns = self._columns(self._daily, point, times)
            entry["daily_units"] = {"time": self._timeformat} | units
            entry["daily"] = {"time": self._labels(local, offset, "D")} | columns
        return entry

    def _zone(self, name, point):
        """Returns the zone's name and its offset now, which applies to the whole reply."""
        name = get_tz(point[1], point[0]) if name == "auto" else name
        try:
            return name, int(datetime.fromtimestamp(self._now, ZoneInfo(name)).utcoffset().total_seconds())
        except (ZoneInfoNotFoundError, ValueError):
            raise BadRequestError("Invalid timezone") from None

    def _days(self, offset):
        """Returns the local midnights of the requested days."""
        query = self._query
        if "start_date" not in query and "end_date" not in query:
            return self._steps("days", DAY, offset, self._api.default_days)
        if "start_date" not in query or "end_date" not in query:
            raise BadRequestError("Both 'start_date' and 'end_date' must be set in the url")
        for name in ("past_days", "forecast_days", "past_hours", "forecast_hours"):
            if _integer(query, name, 0):
                raise BadRequestError(
                    f"Parameter '{name}' is mutually exclusive with 'start_date' and 'end_date'"
                )
        try:
            start, end = (_midnight(date.fromisoformat(query[name])) for name in ("start_date", "end_date"))
        except ValueError:
            raise BadRequestError("Invalid date format. Make sure to use 'YYYY-MM-DD'") from None
        if end < start:
            raise BadRequestError("End-date must be larger or equals than start-date")
        for name, day in (("start_date", start), ("end_date", end)):
            if not self._earliest <= day <= self._latest:
                first, last = np.array([self._earliest, self._latest], "M8[s]").astype("M8[D]")
                raise BadRequestError(f"Parameter '{name}' is out of allowed range from {first} to {last}")
        return np.arange(start, end + DAY, DAY)

    def _hours(self, offset):
        days = self._days(offset)
        if "start_date" not in self._query and self._query.keys() & {"past_hours", "forecast_hours"}:
            return self._steps("hours", HOUR, offset, self._api.max_days * 24)
        return (days[:, None] + np.arange(24) * HOUR).ravel()

    def _steps(self, unit, length, offset, default):
        past, ahead = (
            _integer(self._query, f"past_{unit}", 0),
            _integer(self._query, f"forecast_{unit}", default),
        )
        max_past, max_ahead = self._max_past_days * DAY // length, self._api.max_days * DAY // length
        if not 0 <= ahead <= max_ahead:
            # Open-Meteo's message repeats the maximum where the given value should be.
            raise BadRequestError(
                f"Forecast days is invalid. Allowed range 0 to {max_ahead}. Given {max_ahead}."
            )
        if not 0 <= past <= max_past:
            raise BadRequestError(f"Past days is invalid. Allowed range 0 to {max_past}. Given {past}.")
        return ((self._now + offset) // length + np.arange(-past, ahead)) * length

    def _labels(self, local_times, offset, precision):
        if self._timeformat == "unixtime":
            return (local_times - offset).tolist()
        return np.datetime_as_string(local_times.astype("M8[s]"), precision).tolist()

    def _columns(self, names, point, times):
        """Returns the unit labels and the values. For daily variables, `times` has a row for each day."""
        weather, units, columns = Weather(*point, times * 1000), {}, {}
        is_daily = times.ndim == 2
        known = int(np.sum((times[:, -1] if is_daily else times) < self._data_end))
        for name in names:
            variable, combine = DAILY_VARIABLES[name] if is_daily else (name, None)
            if variable not in self._api.variables:
                units[name], columns[name] = "undefined", [None] * len(times)
                continue
            values = combine(getattr(weather, variable), axis=1) if is_daily else getattr(weather, variable)
            unit, decimals = VARIABLES[variable]
            units[name], factor, shift, decimals = self._conversions.get(unit, (unit, 1, 0, decimals))
            values = (values[:known] * factor + shift).round(decimals)
            columns[name] = (values if decimals else values.astype(int)).tolist() + [None] * (
                len(times) - known
            )
        return units, columns


def _points(query):
    latitudes, longitudes = _numbers(query, "latitude"), _numbers(query, "longitude")
    if len(latitudes) != len(longitudes):
        raise BadRequestError("Parameter 'latitude' and 'longitude' must have the same number of elements")
    if not latitudes:
        raise BadRequestError("Parameter 'latitude' and 'longitude' must not be empty")
    for name, values, limit in (("Latitude", latitudes, 90), ("Longitude", longitudes, 180)):
        for value in values:
            if not -limit <= value <= limit:
                raise BadRequestError(f"{name} must be in range of -{limit} to {limit}°. Given: {value}.")
    if len(latitudes) > MAX_LOCATIONS:
        raise BadRequestError(f"Only up to {MAX_LOCATIONS} locations can be requested at once")
    return list(zip(latitudes, longitudes, strict=True))


def _items(query, name):
    return [item for item in query.get(name, "").split(",") if item]


def _invalid(kind, text):
    return BadRequestError(
        f"Data corrupted at path ''. Cannot initialize {kind} from invalid String value {text}."
    )


def _numbers(query, name):
    try:
        return [float(item) for item in _items(query, name)]
    except ValueError:
        raise _invalid("Float", query[name]) from None


def _integer(query, name, default):
    try:
        return int(query.get(name, default))
    except ValueError:
        raise _invalid("Int", query[name]) from None


def _choice(query, name, choices):
    if (value := query.get(name, choices[0])) not in choices:
        raise _invalid(name, value)
    return value


def _variables(query, block, known):
    names = _items(query, block)
    if any(name not in known for name in names):
        raise _invalid("ForecastVariableDaily" if block == "daily" else "ForecastVariable", query[block])
    return names


def _midnight(day):
    return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())
