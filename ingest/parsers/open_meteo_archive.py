"""Parses a response of Open-Meteo's historical weather API for one location, with Unix times in UTC.

Open-Meteo gives an hour's rain at the hour's end, but history counts a reading in the hour and day in which
its time falls. The rain of 23:00 to 24:00 would then count towards the next day. So each reading here has the
values at its own time, and the rain, snow, gust and condition of the hour that *starts* then.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from core.clock import HOUR, SECOND, Millis
from core.errors import BadInputError
from core.weather.columns import Columns, Floats
from core.weather.events import CONDITION, CONDITION_CODES
from core.weather.measurements import MEASUREMENT_KINDS
from ingest.parsers.forecasts import ParsedResponse, checked_time, error_label
from ingest.parsers.open_meteo import CONDITION_BY_WMO_CODE, HOURLY_VARIABLES
from stores.locations import Location

# These map Open-Meteo's variables to our measurements. There are ten, because any more would cost more quota.
# The dew point and the feels-like temperature are derived from them.
_AT_THE_TIME = {
    "temperature_2m": "temperature",
    "relative_humidity_2m": "humidity",
    "pressure_msl": "pressure",
    "wind_speed_10m": "windSpeed",
    "wind_direction_10m": "windDirection",
    "cloud_cover": "cloudCover",
}
_OVER_THE_HOUR_BEFORE = {
    "wind_gusts_10m": "windGust",
    "precipitation": "precipitation",
    "snowfall": "snowfall",
    "weather_code": CONDITION,
}
VARIABLES = _AT_THE_TIME | _OVER_THE_HOUR_BEFORE


class ArchiveHours(NamedTuple):
    readings: Columns
    """One reading for each hour that has any value, oldest first."""
    complete_until: Millis | None
    """The end of the last hour that has a temperature and a rain amount. The archive has no data after it."""
    warnings: Sequence[str]
    """Messages about values that were left out."""


class _Response(msgspec.Struct):
    hourly_units: dict[str, str]
    hourly: dict[str, list[float | None]]


def read_archive(body: bytes, location: Location, received_at: Millis) -> ArchiveHours:
    try:
        response = msgspec.json.decode(body, type=_Response)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInputError(f"it is not hourly weather in Open-Meteo's format ({error})") from None
    seconds = response.hourly.get("time", [])
    times = np.array(seconds, np.float64) * SECOND
    if not seconds or np.isnan(times[0]) or (np.diff(times) != HOUR).any():
        raise BadInputError("its times are not consecutive hours")
    starts = checked_time(int(times[0])) + HOUR * np.arange(len(times) - 1, dtype=np.int64)

    parsed, columns = ParsedResponse(), {}
    for variable, name in VARIABLES.items():
        if len(values := response.hourly.get(variable, [])) != len(times):
            raise BadInputError(f"{variable} has {len(values)} values for {len(times)} times")
        values = values[1:] if variable in _OVER_THE_HOUR_BEFORE else values[:-1]
        if name == CONDITION:
            columns[name] = _condition_codes(values, parsed.errors)
            continue
        metric = parsed.convert_to_metric(HOURLY_VARIABLES[variable], variable, response.hourly_units, values)
        column = columns[name] = np.array(metric, np.float64)
        kind = MEASUREMENT_KINDS[name]
        for index in np.flatnonzero((column < kind.low) | (column > kind.high)).tolist():
            label = error_label(location, int(starts[index]))
            parsed.errors.append(f"{label}: {kind.error_message(name, column[index])}")
            column[index] = np.nan

    stamps = np.array([starts, np.full_like(starts, received_at), np.zeros_like(starts)])
    readings = Columns.from_mapping(stamps, columns)
    temperatures, rain = (
        np.array(response.hourly[name], np.float64) for name in ("temperature_2m", "precipitation")
    )
    complete = starts[~np.isnan(temperatures[:-1] + rain[1:])]
    return ArchiveHours(
        readings.take(np.flatnonzero(~np.isnan(readings.values).all(axis=0))),
        int(complete[-1]) + HOUR if len(complete) else None,
        parsed.errors,
    )


def _condition_codes(wmo_codes: Sequence[float | None], warnings: list[str]) -> Floats:
    stored_codes: dict[float | None, float] = {
        code: CONDITION_CODES[condition] for code, condition in CONDITION_BY_WMO_CODE.items()
    }
    unknown = {code for code in wmo_codes if code is not None and code not in stored_codes}
    warnings += [f"the weather code {code:g} is unknown" for code in sorted(unknown)]
    return np.array([stored_codes.get(code) for code in wmo_codes], np.float64)
