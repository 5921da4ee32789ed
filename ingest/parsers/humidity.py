"""Computes relative humidity, for the formats that give a dew point instead."""

import math

from core.weather.validation import VALID_RANGES


def relative_humidity(temperature: float | None, dew_point: float | None) -> float | None:
    if temperature is None or dew_point is None:
        return None
    low, high, _ = VALID_RANGES["temperature"]
    # Rounding can put the dew point slightly above the temperature. More than 1 °C above it indicates a
    # broken sensor.
    if not (low <= temperature <= high and low <= dew_point <= temperature + 1):
        return None
    # The Magnus formula, with Alduchov and Eskridge's constants.
    ratio = math.exp(17.625 * (dew_point / (243.04 + dew_point) - temperature / (243.04 + temperature)))
    return min(100.0, round(100 * ratio, 1))
