"""Derives dew point, feels-like temperature, rain amounts, rain rate and lightning strikes.

A value is derived only if the source (a station or a provider) did not send it, and derived values are not
stored with the raw readings. The formulas accept both single numbers and NumPy columns.
"""

import math
from typing import TypeVar

import numpy as np

from core.weather import rain
from core.weather.columns import FIELD_NAMES, Columns, Floats

Numeric = TypeVar("Numeric", float, Floats)

PERIOD_START = "periodStart"
"""The name of an extra column: the start of the period in which each reading's `precipitation` fell."""

RAIN_COUNTER, LIGHTNING_COUNTER = "precipitationTotal", "lightningStrikesTotal"
COUNTERS = {RAIN_COUNTER: "precipitation", LIGHTNING_COUNTER: "lightningStrikes"}
"""Maps each running counter to the per-reading amount that is derived from it."""
COUNTER_LOOK_BACK = {RAIN_COUNTER: rain.LOOK_BACK, LIGHTNING_COUNTER: 1}
"""For each counter, how many earlier counter values a derived amount depends on."""
_AMOUNT_NAMES = frozenset({"precipitation", *COUNTERS})
DERIVATION_INPUTS = (*FIELD_NAMES, LIGHTNING_COUNTER)
"""The measurements that are needed to compute the derived values."""

# The US National Weather Service defines wind chill and heat index within these bounds, in °C and m/s.
WIND_CHILL_MAX_TEMPERATURE = 10.0
WIND_CHILL_MIN_SPEED = 1.34
HEAT_INDEX_MIN_TEMPERATURE = 26.7


def dew_point(temperature: float | None, humidity: float | None) -> float | None:
    if temperature is None or not humidity:
        return None
    # Adding 0.0 turns -0.0 into 0.0.
    return round(_magnus(temperature, math.log(humidity / 100)), 1) + 0.0


def feels_like(temperature: float | None, humidity: float | None, wind_speed: float | None) -> float | None:
    """The wind chill in the cold, the heat index in the heat, and otherwise the temperature."""
    if temperature is None or WIND_CHILL_MAX_TEMPERATURE < temperature < HEAT_INDEX_MIN_TEMPERATURE:
        return temperature
    if temperature >= HEAT_INDEX_MIN_TEMPERATURE:
        return None if humidity is None else round(_heat_index(temperature, humidity), 1)
    if wind_speed is None:
        return None
    return (
        round(_wind_chill(temperature, wind_speed), 1) + 0.0
        if wind_speed > WIND_CHILL_MIN_SPEED
        else temperature
    )


def with_temperatures(readings: Columns) -> Columns:
    """Adds the dew point and feels-like columns. Each value depends only on its own reading."""
    if "temperature" not in readings.names:
        return readings
    columns, absent = readings.as_mapping(), np.full(len(readings), np.nan)
    temperature, humidity = columns["temperature"], columns.get("humidity", absent)
    log_of_humidity = np.log(np.where(humidity, humidity, np.nan) / 100)
    _fill_missing(columns, "dewPoint", _magnus(temperature, log_of_humidity).round(1))
    _fill_missing(columns, "feelsLike", _feels_like(temperature, humidity, columns.get("windSpeed", absent)))
    return Columns.from_mapping(readings.stamps, columns)


def has_amounts(readings: Columns) -> bool:
    """Returns whether the readings have a rain amount or a counter, which depend on earlier readings."""
    return not _AMOUNT_NAMES.isdisjoint(readings.names)


def with_amounts(readings: Columns, zone: str) -> Columns:
    """Adds the rain amount, rain rate and lightning strike columns.

    The readings must be from one source and sorted, with one reading for each time. `zone` is the location's
    time zone, which is needed because rain counters may reset at local midnight.
    """
    if not has_amounts(readings):
        return readings
    columns = readings.as_mapping()
    amounts, totals = columns.get("precipitation"), columns.get(RAIN_COUNTER)
    if amounts is not None or totals is not None:
        sent = np.full(len(readings), np.nan) if amounts is None else amounts
        # A reading with a standard field, such as temperature, ends one rain period and starts the next. A
        # reading with only values from extra sensors does not.
        precipitation, period_starts = rain.periods(
            readings.times, readings.has_standard_fields(), sent, totals, zone
        )
        columns["precipitation"], columns[PERIOD_START] = precipitation, period_starts
        _fill_missing(columns, "rainRate", rain.rates(readings.times, precipitation, period_starts))
    if (strikes := columns.get(LIGHTNING_COUNTER)) is not None:
        increases, has_count = strikes.copy(), ~np.isnan(strikes)
        increases[has_count] = np.diff(strikes[has_count], prepend=np.nan)
        # A counter that went down was reset, so its new value is the increase.
        _fill_missing(columns, "lightningStrikes", np.where(increases < 0, strikes, increases))
    return Columns.from_mapping(readings.stamps, columns)


def counters_lacking_history(earlier: Columns) -> list[str]:
    """Returns the counters that have too few values in `earlier` to derive the amounts of later readings."""
    return [
        name
        for name, needed in COUNTER_LOOK_BACK.items()
        if (counts := earlier.get(name)) is not None
        and len(set(earlier.times[~np.isnan(counts)].tolist())) < needed
    ]


def _fill_missing(columns: dict[str, Floats], name: str, derived: Floats) -> None:
    """Uses the derived values wherever the source did not send a value."""
    sent = columns.get(name)
    columns[name] = derived if sent is None else np.where(np.isnan(sent), derived, sent)


def _feels_like(temperature: Floats, humidity: Floats, wind_speed: Floats) -> Floats:
    feels_like_values = temperature
    if (cold := temperature <= WIND_CHILL_MAX_TEMPERATURE).any():
        # The negation makes a missing wind speed (NaN) count as windy, so that the result is NaN too.
        windy = cold & ~(wind_speed <= WIND_CHILL_MIN_SPEED)
        feels_like_values = np.where(windy, _wind_chill(temperature, wind_speed).round(1), feels_like_values)
    if (hot := temperature >= HEAT_INDEX_MIN_TEMPERATURE).any():
        feels_like_values = np.where(hot, _heat_index(temperature, humidity).round(1), feels_like_values)
    return feels_like_values


def _magnus(temperature: Numeric, log_of_humidity: Numeric) -> Numeric:
    """Computes the dew point by the Magnus formula, with Alduchov and Eskridge's constants."""
    gamma = log_of_humidity + 17.625 * temperature / (243.04 + temperature)
    return 243.04 * gamma / (17.625 - gamma)


def _wind_chill(temperature: Numeric, wind_speed: Numeric) -> Numeric:
    """Computes the North American wind chill index in °C. Its formula takes the wind speed in km/h."""
    wind: Numeric = (wind_speed * 3.6) ** 0.16
    return 13.12 + 0.6215 * temperature + (0.3965 * temperature - 11.37) * wind


def _heat_index(temperature: Numeric, humidity: Numeric) -> Numeric:
    """Computes the heat index in °C by Rothfusz's regression, which works in °F.

    It includes the US National Weather Service's corrections for dry and for humid air.
    """
    t, h = temperature * 1.8 + 32, humidity
    index = (
        (-42.379 + 2.04901523 * t - 0.00683783 * t * t)
        + (10.14333127 - 0.22475541 * t + 0.00122874 * t * t) * h
        + (-0.05481717 + 0.00085282 * t - 0.00000199 * t * t) * h * h
    )
    dry: Numeric = _at_least_zero(13 - h) / 4 * (_at_least_zero(17 - abs(t - 95)) / 17) ** 0.5
    humid = _at_least_zero(h - 85) / 10 * _at_least_zero(87 - t) / 5
    return (index - dry + humid - 32) / 1.8


def _at_least_zero(number: Numeric) -> Numeric:
    """The number, or zero if it is negative."""
    return (number + abs(number)) / 2
