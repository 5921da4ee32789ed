"""Derives sea-level pressure from the pressure measured at a station whose elevation is known.

The derived `pressure` depends on the air temperature: at 2,000 m, warming by 15 °C lowers it by 12 hPa. The
reading therefore also gets an `altimeter` setting, which assumes the standard atmosphere. Pressure drop
alerts use the altimeter setting, even if the station sent `pressure` itself.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from core.errors import BadInputError
from core.weather.columns import Columns
from core.weather.events import ALTIMETER, Reading
from core.weather.measurements import MEASUREMENT_KINDS
from core.weather.validation import FieldError

STATION_PRESSURE = "stationPressure"
# The valid elevations in metres, from a little below the Dead Sea's shore to a little above Everest.
MIN_ELEVATION, MAX_ELEVATION = -500, 9000

# The ICAO standard atmosphere.
_SEA_LEVEL_HPA, _SEA_LEVEL_KELVIN = 1013.25, 288.15
_LAPSE_RATE = 0.0065  # K/m
_METRES_PER_KELVIN = 287.053 / 9.80665  # The gas constant of dry air over gravity.
_EXPONENT = _METRES_PER_KELVIN * _LAPSE_RATE
_PRESSURE = MEASUREMENT_KINDS["pressure"]


def check_elevation(metres: float) -> None:
    if not MIN_ELEVATION <= metres <= MAX_ELEVATION:
        raise BadInputError(
            f"an elevation is from {MIN_ELEVATION} to {MAX_ELEVATION:,} metres, not {metres:g}"
        )


def with_sea_level(reading: Reading, elevation: float | None) -> tuple[Reading, FieldError | None]:
    """Adds the sea-level pressure and altimeter setting to a valid reading that has a station pressure.

    A sea-level pressure that the station sent is kept. If the derived pressure is out of range, returns the
    reading unchanged together with an error.
    """
    values = reading.values
    station_pressure = values.sensors and values.sensors.get(STATION_PRESSURE)
    if elevation is None or not station_pressure:
        return reading, None
    altimeter = float(_altimeter(station_pressure, elevation))
    if values.pressure is not None:
        return replace(reading, altimeter=altimeter) if _is_possible(altimeter) else reading, None
    temperature = values.temperature
    pressure = (
        altimeter if temperature is None else float(_hypsometric(station_pressure, elevation, temperature))
    )
    if not (_is_possible(pressure) and _is_possible(altimeter)):
        return reading, _out_of_range_error(station_pressure, elevation)
    return replace(reading, values=replace(values, pressure=pressure), altimeter=altimeter), None


def columns_with_sea_level(
    columns: Columns, elevation: float | None
) -> tuple[Columns, dict[int, FieldError]]:
    """The vectorized form of `with_sea_level`. The errors are keyed by the reading's index."""
    station_pressure = columns.get(STATION_PRESSURE)
    if elevation is None or station_pressure is None:
        return columns, {}
    columns_by_name, absent = columns.as_mapping(), np.full(len(columns), np.nan)
    sent_pressure, temperature = (
        columns_by_name.get("pressure", absent),
        columns_by_name.get("temperature", absent),
    )
    altimeter = _altimeter(station_pressure, elevation)
    pressure = np.where(
        np.isnan(temperature), altimeter, _hypsometric(station_pressure, elevation, temperature)
    )
    needs_pressure = np.isnan(sent_pressure) & ~np.isnan(station_pressure)
    is_derived = needs_pressure & _is_possible(pressure) & _is_possible(altimeter)
    errors = {
        index: _out_of_range_error(station_pressure[index], elevation)
        for index in np.flatnonzero(needs_pressure & ~is_derived).tolist()
    }
    has_altimeter = is_derived | (~np.isnan(sent_pressure) & _is_possible(altimeter))
    if not has_altimeter.any():
        return columns, errors
    columns_by_name["pressure"] = np.where(is_derived, pressure, sent_pressure)
    columns_by_name[ALTIMETER] = np.where(has_altimeter, altimeter, columns_by_name.get(ALTIMETER, absent))
    return Columns.from_mapping(columns.stamps, columns_by_name), errors


# The functions below accept a number or a column, so a reading gets the same values alone and in a batch.
def _hypsometric(station_pressure: Any, elevation: float, temperature: Any) -> Any:
    """Returns the sea-level pressure by the hypsometric equation."""
    # The mean temperature of a hypothetical column of air between the station and sea level.
    kelvin = temperature + 273.15 + _LAPSE_RATE * elevation / 2
    return _round_to_tenths(station_pressure * np.exp(elevation / (_METRES_PER_KELVIN * kelvin)))


def _altimeter(station_pressure: Any, elevation: float) -> Any:
    ratio = (station_pressure / _SEA_LEVEL_HPA) ** _EXPONENT + _LAPSE_RATE * elevation / _SEA_LEVEL_KELVIN
    return _round_to_tenths(_SEA_LEVEL_HPA * ratio ** (1 / _EXPONENT))


def _round_to_tenths(pressure: Any) -> Any:
    return np.rint(pressure * 10) / 10


def _is_possible(pressure: Any) -> Any:
    return (pressure >= _PRESSURE.low) & (pressure <= _PRESSURE.high)


def _out_of_range_error(station_pressure: float, elevation: float) -> FieldError:
    return FieldError(
        STATION_PRESSURE,
        f"{STATION_PRESSURE} {station_pressure:g} at {elevation:g} m gives a sea-level pressure outside "
        f"{_PRESSURE.low}–{_PRESSURE.high} hPa, so none was derived; check the station's elevation",
    )
