"""Finds a rule's measurement in a reading: under its own name, on a channel, or derived from other values."""

import re
from collections.abc import Iterable, Mapping

from core.clock import Millis
from core.weather import derived
from core.weather.derived import LIGHTNING_COUNTER, RAIN_COUNTER
from core.weather.events import STANDARD_FIELDS, Measurements
from core.weather.providers import METAR

RAIN_RATE = "rainRate"
# For the measurements that a source need not send itself: the amount that they come from, and its counter.
AMOUNT_INPUTS = {
    "precipitation": ("precipitation", RAIN_COUNTER),
    RAIN_RATE: ("precipitation", RAIN_COUNTER),
    "lightningStrikes": ("lightningStrikes", LIGHTNING_COUNTER),
}
_OTHER_INPUTS = {
    "dewPoint": ("temperature", "humidity"),
    "feelsLike": ("temperature", "humidity", "windSpeed"),
    "windGust": ("windSpeed",),
}
# Stations usually send these kinds only on channels, such as `leak.1`, so a rule on the kind watches all the
# names that match. The named channels of particles are daily means and indoor sensors.
CHANNEL_PATTERNS = {
    kind: re.compile(rf"{kind}(\.{channel})?")
    for kinds, channel in (
        (("leak", "batteryLow", "soilMoisture", "soilTemperature", "leafWetness"), ".+"),
        (("pm1", "pm25", "pm10"), r"\d+"),
    )
    for kind in kinds
}


def input_names(name: str, sent_names: Iterable[str]) -> list[str]:
    """Returns those of the names that a measurement's values come from."""
    if pattern := CHANNEL_PATTERNS.get(name):
        return [sent for sent in sent_names if pattern.fullmatch(sent)]
    inputs = (name, *AMOUNT_INPUTS.get(name, ()), *_OTHER_INPUTS.get(name, ()))
    return [sent for sent in sent_names if sent in inputs]


def sent_value(values: Measurements, name: str) -> float | None:
    if field := STANDARD_FIELDS.get(name):
        value: float | None = getattr(values, field)
        return value
    return values.sensors.get(name) if values.sensors else None


def instant_value(values: Measurements, name: str, source: str) -> float | None:
    """Returns a value that was sent, or that can be derived from the same reading."""
    if (sent := sent_value(values, name)) is not None:
        return sent
    if name == "dewPoint":
        return derived.dew_point(values.temperature, values.humidity)
    if name == "feelsLike":
        return derived.feels_like(values.temperature, values.humidity, values.wind_speed)
    # An airport reports a gust only if it is well above the wind speed.
    return values.wind_speed if name == "windGust" and source == METAR else None


def last_measured(name: str, source: str, times: Mapping[str, Millis]) -> Millis:
    """Returns when a source last had a value for a rule, or 0. `times` has that for each name it sent."""
    sufficient = [name] if name in _OTHER_INPUTS else input_names(name, times)
    candidates = [times.get(input_name, 0) for input_name in sufficient]
    if name == "dewPoint":
        candidates.append(min(times.get("temperature", 0), times.get("humidity", 0)))
    elif name == "feelsLike":
        candidates.append(times.get("temperature", 0))
    elif name == "windGust" and source == METAR:
        candidates.append(times.get("windSpeed", 0))
    return max(candidates, default=0)
