"""Parses responses of MET Norway's Locationforecast 2.0 API, in the compact or the complete variant."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from core.clock import HOUR, Millis, rfc3339, to_millis
from core.errors import BadInputError
from core.weather.events import Condition
from core.weather.forecasts import MAX_STEPS, Step, new_forecast
from core.weather.providers import MET_NORWAY
from ingest.parsers.forecasts import (
    Latitude,
    Longitude,
    ParsedResponse,
    checked_time,
    convert_json,
    decode_json,
    known_elevation,
)
from stores.locations import Location

PROVIDER = "MET Norway"
# Maps MET Norway's variable names to the fields of a forecast step.
VARIABLES = {
    "air_temperature": "temperature",
    "relative_humidity": "humidity",
    "air_pressure_at_sea_level": "pressure",
    "wind_speed": "wind_speed",
    "wind_speed_of_gust": "wind_gust",
    "wind_from_direction": "wind_direction",
    "ultraviolet_index_clear_sky": "uv_index",
    "cloud_area_fraction": "cloud_cover",
    "precipitation_amount": "precipitation",
    "probability_of_precipitation": "precipitation_probability",
    "air_temperature_max": "high",
    "air_temperature_min": "low",
}
# A symbol code, such as `lightsleetshowersandthunder_day`, maps to the first of these words that it contains.
SYMBOLS = {
    "thunder": Condition.THUNDERSTORM,
    "snow": Condition.SNOW,
    "sleet": Condition.SLEET,
    "rain": Condition.RAIN,
    "fog": Condition.FOG,
    "partlycloudy": Condition.PARTLY_CLOUDY,
    "cloudy": Condition.CLOUDY,
    "fair": Condition.PARTLY_CLOUDY,
    "clearsky": Condition.CLEAR,
}

_Timestamp = Annotated[datetime, Meta(tz=True)]


class _Summary(Struct, frozen=True):
    symbol_code: str = ""


class _Block(Struct, frozen=True):
    """The values at one time (key `instant`), or over a period from that time (as in `next_6_hours`)."""

    details: dict[str, float | None] = {}
    summary: _Summary = _Summary()


class _Entry(Struct):
    time: _Timestamp
    data: dict[str, _Block]


class _Meta(Struct):
    updated_at: _Timestamp
    units: dict[str, str]


class _Properties(Struct):
    meta: _Meta
    timeseries: Annotated[list[_Entry], Meta(max_length=MAX_STEPS)]


class _Point(Struct, array_like=True):
    longitude: Longitude
    latitude: Latitude
    altitude: float | None = None


class _Geometry(Struct):
    coordinates: _Point


class _Feature(Struct):
    geometry: _Geometry
    properties: _Properties


def read_met_norway(body: bytes, locations: Sequence[Location], received_at: Millis) -> ParsedResponse:
    """Returns one forecast and no current reading, because even the response's first step is a forecast."""
    if len(locations) != 1:
        raise BadInputError(f"a response from {PROVIDER} is for one location, not {len(locations)}")
    [location] = locations
    feature = convert_json(decode_json(body, PROVIDER), _Feature, PROVIDER)
    meta, point = feature.properties.meta, feature.geometry.coordinates
    result = ParsedResponse(description=["times: UTC"])
    result.warn_if_elsewhere(location, (point.latitude, point.longitude))
    by_time = {checked_time(to_millis(entry.time)): entry.data for entry in feature.properties.timeseries}
    times = sorted(by_time)
    steps = [
        _parse_step(result, meta.units, time, next_time, by_time[time])
        for time, next_time in zip(times, [*times[1:], None], strict=False)
    ]
    issued = checked_time(to_millis(meta.updated_at))
    steps, elevation = result.checked_steps(steps, location), known_elevation(point.altitude)
    result.add(new_forecast(MET_NORWAY, location.id, issued, steps, [], received_at, elevation))
    return result


def _parse_step(
    result: ParsedResponse,
    units: dict[str, str],
    time: Millis,
    next_time: Millis | None,
    data: dict[str, _Block],
) -> Step:
    # The 1, 6 and 12 hour periods overlap, so only the longest one that ends by the next step is used. The
    # last step uses its shortest period.
    period_lengths = [hours for hours in (1, 6, 12) if f"next_{hours}_hours" in data]
    usable_lengths = (
        period_lengths[:1]
        if next_time is None
        else [hours for hours in period_lengths if time + hours * HOUR <= next_time]
    )
    hours = max(usable_lengths, default=0)
    period = data.get(f"next_{hours}_hours", _Block())
    variables = data.get("instant", _Block()).details | period.details
    values: dict[str, Any] = {
        field: result.convert_to_metric(field, variable, units, [variables[variable]])[0]
        for variable, field in VARIABLES.items()
        if variable in variables
    }
    symbol = period.summary.symbol_code
    condition = next((condition for word, condition in SYMBOLS.items() if word in symbol), None)
    if symbol and condition is None:
        result.errors.append(f"{rfc3339(time)}: the symbol {symbol[:40]!r} is unknown")
    # The step's period, to which precipitation, high and low apply, ends `minutes_after` after `time`.
    return Step(time, minutes_after=60 * hours, condition=condition, **values)
