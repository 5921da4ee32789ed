"""Parses responses of Open-Meteo's forecast API, for any number of locations and in any unit or time format.

A block is a response's `hourly`, `daily` or `current` section, and a step is one point in time of a forecast.
`offset` is the response's UTC offset. The `result` collects the events, errors and remarks for the user.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from math import fmod
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis, to_datetime, to_millis
from core.errors import BadInputError
from core.weather.events import Condition, Measurements, new_reading
from core.weather.forecasts import MAX_STEPS, Day, Step, new_forecast
from core.weather.local_time import local_day
from core.weather.providers import OPEN_METEO
from core.weather.validation import NOTHING_MEASURED, drop_invalid_values, validate_time
from ingest.parsers.forecasts import (
    Latitude,
    Longitude,
    ParsedResponse,
    checked_time,
    convert_json,
    decode_json,
    error_label,
    known_elevation,
)
from stores.locations import Location, geometry

PROVIDER = "Open-Meteo"
MAX_LOCATIONS = 1000

# These tables map Open-Meteo's variable names to our fields. Where two names mean the same, the older one
# comes second.
_COMMON_VARIABLES = {
    "temperature_2m": "temperature",
    "relative_humidity_2m": "humidity",
    "relativehumidity_2m": "humidity",
    "pressure_msl": "pressure",
    "wind_speed_10m": "wind_speed",
    "windspeed_10m": "wind_speed",
    "wind_gusts_10m": "wind_gust",
    "windgusts_10m": "wind_gust",
    "wind_direction_10m": "wind_direction",
    "winddirection_10m": "wind_direction",
    "uv_index": "uv_index",
    "weather_code": "condition",
    "weathercode": "condition",
}
# Current precipitation is left out, because it covers only 15 minutes and not the whole time since the
# previous response.
CURRENT_VARIABLES = _COMMON_VARIABLES | {
    "temperature": "temperature",
    "windspeed": "wind_speed",
    "winddirection": "wind_direction",
}
HOURLY_VARIABLES = _COMMON_VARIABLES | {
    "precipitation": "precipitation",
    "precipitation_probability": "precipitation_probability",
    "cloud_cover": "cloud_cover",
    "cloudcover": "cloud_cover",
    "visibility": "visibility",
    "snowfall": "snowfall",
}
DAILY_VARIABLES = {
    "temperature_2m_max": "high",
    "temperature_2m_min": "low",
    "precipitation_sum": "precipitation",
    "precipitation_probability_max": "precipitation_probability",
    "wind_speed_10m_max": "wind_speed",
    "windspeed_10m_max": "wind_speed",
    "wind_gusts_10m_max": "wind_gust",
    "windgusts_10m_max": "wind_gust",
    "uv_index_max": "uv_index",
    "snowfall_sum": "snowfall",
    "weather_code": "condition",
    "weathercode": "condition",
}

# The WMO weather codes that map to each condition.
_WMO_CODES = {
    Condition.CLEAR: (0, 1),
    Condition.PARTLY_CLOUDY: (2,),
    Condition.CLOUDY: (3,),
    Condition.FOG: (45, 48),
    Condition.DRIZZLE: (51, 53, 55),
    Condition.RAIN: (61, 63, 65, 80, 81, 82),
    Condition.FREEZING_RAIN: (56, 57, 66, 67),
    Condition.SNOW: (71, 73, 75, 77, 85, 86),
    Condition.THUNDERSTORM: (95, 96, 97, 99),
}
CONDITION_BY_WMO_CODE: dict[float, Condition] = {
    code: condition for condition, codes in _WMO_CODES.items() for code in codes
}

_ValuesByVariable = dict[str, Annotated[list[Any], Meta(max_length=MAX_STEPS)]]
_ValuesByTime = dict[Millis, dict[str, Any]]


class _LocationData(Struct):
    """The part of a response that is for one location."""

    latitude: Latitude
    longitude: Longitude
    utc_offset_seconds: Annotated[int, Meta(gt=-86_400, lt=86_400)]
    elevation: float | None = None
    hourly: _ValuesByVariable = {}
    hourly_units: dict[str, str] = {}
    daily: _ValuesByVariable = {}
    daily_units: dict[str, str] = {}
    current: dict[str, Any] = {}
    current_units: dict[str, str] = {}
    current_weather: dict[str, Any] = {}
    current_weather_units: dict[str, str] = {}

    @property
    def point(self) -> tuple[float, float]:
        return self.latitude, self.longitude

    @property
    def offset(self) -> Millis:
        return self.utc_offset_seconds * SECOND


def read_open_meteo(
    body: bytes, locations: Sequence[Location], received_at: Millis, issued: Millis | None = None
) -> ParsedResponse:
    """Returns a forecast and a current reading for each location, as far as the response has them.

    `locations` must be in the order of the request. If one location is given and the response has several,
    the nearest is used. `issued` is when the response was generated, if the caller knows.
    """
    document = decode_json(body, PROVIDER)
    if isinstance(document, dict) and document.get("error"):
        raise BadInputError(f"{PROVIDER} returned an error: {str(document.get('reason'))[:300]!r}")
    entries = document if isinstance(document, list) else [document]
    if len(entries) > MAX_LOCATIONS:
        raise BadInputError(f"the response is for over {MAX_LOCATIONS:,} locations; request fewer at once")
    location_data = [convert_json(entry, _LocationData, PROVIDER) for entry in entries]
    result = ParsedResponse()
    if len(locations) == 1 and len(location_data) > 1:
        nearest = min(location_data, key=lambda data: geometry.distance_km(locations[0].point, data.point))
        result.describe(
            f"of {len(location_data)} locations, the nearest: {nearest.latitude:g}, {nearest.longitude:g}"
        )
        location_data = [nearest]
    if len(location_data) != len(locations):
        raise BadInputError(
            f"the response is for {len(location_data)} locations, but {len(locations)} were requested"
        )
    for data, location in zip(location_data, locations, strict=True):
        result.warn_if_elsewhere(location, data.point)
        result.describe(f"times: {data.offset / HOUR:+g} hours from UTC throughout")
        _parse_location(result, data, location, received_at, issued)
    return result


def _parse_location(
    result: ParsedResponse,
    data: _LocationData,
    location: Location,
    received_at: Millis,
    issued: Millis | None,
) -> None:
    hours = _parse_block(result, data.hourly, data.hourly_units, HOURLY_VARIABLES, data.offset)
    hours = _at_true_times(result, hours, data.offset)
    dates = _parse_block(result, data.daily, data.daily_units, DAILY_VARIABLES, data.offset)
    current_block = {name: [value] for name, value in (data.current or data.current_weather).items()}
    units = data.current_units if data.current else data.current_weather_units
    if data.current_weather and not units:
        result.errors.append(
            "`current_weather` has no units, as in older responses, so its values are left out"
        )
        current_block = {
            name: values for name, values in current_block.items() if name in ("time", "weathercode")
        }
    current = _parse_block(result, current_block, units, CURRENT_VARIABLES, data.offset)
    if not (hours or dates or current):
        raise BadInputError(
            "the response has no `hourly`, `daily` or `current` weather; request at least one"
        )

    if hours or dates:
        # Open-Meteo sends no issue time, so the time in the `current` block is used: it shows when the
        # response was generated. If that block is missing, the earliest forecast time is used, which is never
        # after the response was generated.
        issued = min(current or [*hours, *dates]) if issued is None else issued
        steps = _build_steps(result, hours, location)
        days = _build_days(result, dates, data.offset, location, has_steps=bool(steps))
        if steps or days:
            elevation = known_elevation(data.elevation)
            result.add(new_forecast(OPEN_METEO, location.id, issued, steps, days, received_at, elevation))
        else:
            result.errors.append(
                f"every value of the forecast for {location.name} is null, so it is left out"
            )
    for time, row in current.items():
        values, errors = drop_invalid_values(Measurements(**row))
        if error := validate_time(time, received_at):
            errors.append(error)
        elif values != NOTHING_MEASURED:
            result.events.append(new_reading(OPEN_METEO, location.id, time, values, received_at))
        result.errors += [f"{error_label(location, time)}: {error.message}" for error in errors]


def _at_true_times(result: ParsedResponse, hours: _ValuesByTime, offset: Millis) -> _ValuesByTime:
    """Corrects the hourly times of a response whose UTC offset is not a whole number of hours.

    Open-Meteo drops the offset's minutes when it reads the values, but not when it labels them. In India, the
    value labelled 12:00 (06:30 UTC) is that of 07:00 UTC. The `current` block is labelled correctly.
    """
    minutes = int(fmod(offset, HOUR))
    # A response for a single model run is labelled correctly, and so starts on a whole UTC hour.
    if not hours or not minutes or (first := min(hours)) % HOUR == 0:
        return hours
    if (first + minutes) % HOUR:
        result.errors.append(
            "the hourly times are not whole hours in UTC or in the response's time zone, so they may be up "
            "to 45 minutes off; request the forecast with timezone=GMT"
        )
        return hours
    result.describe(
        f"hourly times: moved by {minutes // MINUTE:+} minutes, to the UTC hours that the values are for"
    )
    return {time + minutes: row for time, row in hours.items()}


def _build_steps(result: ParsedResponse, hours: _ValuesByTime, location: Location) -> list[Step]:
    times = sorted(hours)
    # A step's precipitation covers the interval before it: one hour, or longer if the request set
    # `temporal_resolution`.
    spacing = min((after - before for before, after in pairwise(times)), default=HOUR)
    steps = [Step(time, spacing // MINUTE, **hours[time]) for time in times if hours[time]]
    return result.checked_steps(steps, location)


def _build_days(
    result: ParsedResponse, dates: _ValuesByTime, offset: Millis, location: Location, has_steps: bool
) -> list[Day]:
    """Returns the provider's daily values, matched by date to the location's local days.

    If the response's days do not start at the location's midnight, and there are steps from which the days
    can be computed instead, the list is empty.
    """
    if dates and (minutes := abs(int(fmod(offset, HOUR))) // MINUTE):
        result.describe(
            f"daily values: for days that start on a whole UTC hour, {minutes} minutes from midnight"
        )
    days = {}
    for start in sorted(filter(dates.get, dates)):
        noon = to_datetime(start + offset + DAY // 2).replace(tzinfo=ZoneInfo(location.time_zone))
        day = local_day(to_millis(noon), location.time_zone)
        # A difference of one hour is tolerated, because the response uses one UTC offset even across a
        # daylight saving change.
        if abs(day.start - start) > HOUR:
            instead = "days are computed from its hours" if has_steps else "they are matched by date"
            result.describe(f"the response's days are not those of {location.time_zone}, so {instead}")
            if has_steps:
                return []
        days[day] = result.drop_out_of_range(
            Day(day.start, day.end, **dates[start]), f"{location.name} on {day.date}"
        )
    return list(days.values())


def _parse_block(
    result: ParsedResponse,
    block: _ValuesByVariable,
    units: dict[str, str],
    field_by_variable: dict[str, str],
    offset: Millis,
) -> _ValuesByTime:
    """Returns the known variables by time, under our field names and in metric units.

    A time at which every value is null, as happens beyond the end of a weather model's run, has no variables.
    """
    times = [_parse_time(time, offset) for time in block.get("time", ())]
    columns: dict[str, Sequence[object]] = {}
    for variable, field in field_by_variable.items():
        if variable not in block or field in columns:
            continue
        values = convert_json(block[variable], list[float | None], f"{PROVIDER}, in {variable}")
        if len(values) != len(times):
            raise BadInputError(
                f"{variable} has {len(values)} values for {len(times)} times; save the complete response"
            )
        if field == "condition":
            columns[field] = [None if code is None else CONDITION_BY_WMO_CODE.get(code) for code in values]
            unknown = {code for code in values if code is not None and code not in CONDITION_BY_WMO_CODE}
            result.errors += [f"the weather code {code:g} is unknown" for code in sorted(unknown)]
        else:
            columns[field] = result.convert_to_metric(field, variable, units, values)
    rows = zip(times, zip(*columns.values(), strict=True), strict=True) if columns else ()
    nulls = (None,) * len(columns)
    return {time: {} if row == nulls else dict(zip(columns, row, strict=True)) for time, row in rows}


def _parse_time(raw_time: object, offset: Millis) -> Millis:
    if isinstance(raw_time, int):
        return checked_time(raw_time * SECOND)
    try:
        timestamp = datetime.fromisoformat(str(raw_time))
    except ValueError:
        raise BadInputError(f"{str(raw_time)[:40]!r} is not a time; use the response unchanged") from None
    return checked_time(
        to_millis(timestamp) if timestamp.tzinfo else to_millis(timestamp.replace(tzinfo=UTC)) - offset
    )
