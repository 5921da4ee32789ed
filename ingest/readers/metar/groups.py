"""Decodes the groups that we store. A group counts only if it is whole, so garbling makes no number."""

import re
from collections.abc import Sequence
from itertools import takewhile

from core.weather.events import Measurements
from core.weather.units import UNITS
from core.weather.validation import RANGES
from ingest.readers.humidity import relative_humidity
from ingest.readers.metar.conditions import condition_of

# These groups start a forecast or the remarks, which may mention wind and weather that were not observed at
# the airport.
_END_OF_OBSERVATION = re.compile(
    r"RMKS?|TEMPO|BECMG|NOSIG|INTER|PROB\d\d|FM\d{4,6}|(?:BLU|WHT|GRN|YLO|AMB|RED)\S*"
)
_WIND = re.compile(r"E?(\d{3}|VRB|///)P?(\d{2,3}|//)(?:GP?(\d{2,3}|//))?(KT|MPS|KMH)")
_LIKE_WIND = re.compile(r"\S*\d(?:KTS?|MPS|KMH)|(?:\d{3}|VRB)\d\d\S*")
_WIND_UNITS = {"KT": UNITS["kt"], "MPS": UNITS["m/s"], "KMH": UNITS["km/h"]}
_TEMPERATURES = re.compile(r"(M?\d\d)/(?:(M?\d\d)|\d|//|XX|MM?)?")
_TENTHS = re.compile(r"T([01]\d{3})([01]\d{3}|////)?")
_QNH = re.compile(r"Q(\d{4})(?:\.\d)?")
_ALTIMETER = re.compile(r"A(\d{4})")
_LIKE_ALTIMETER = re.compile(r"(?!AUTO)[AQ]\S{3,5}")
_SEA_LEVEL = re.compile(r"SLP(\d{3})")
_HOURLY_RAIN = re.compile(r"P(\d{4})")
_STANDARD_PRESSURE = 1013.25


def decode(groups: Sequence[str], is_hourly: bool) -> tuple[Measurements, list[str]]:
    """Decodes the groups that follow the time. Returns values that are not yet validated, and errors.

    A group must match its pattern completely, so a garbled group never produces a number.
    """
    body = _observation_groups(groups)
    remarks = groups[groups.index("RMK") :] if "RMK" in groups else ()
    wind = _first_match(_WIND, body)
    direction, speed, gust = _decode_wind(wind) if wind else (None, None, None)
    temperature, dew_point = _decode_temperatures(body, remarks)
    rain = _first_match(_HOURLY_RAIN, remarks) if is_hourly else None
    values = Measurements(
        temperature=temperature,
        humidity=relative_humidity(temperature, dew_point),
        pressure=_decode_pressure(body, remarks),
        wind_speed=speed,
        wind_gust=gust,
        wind_direction=direction,
        precipitation=UNITS["in"].to_metric(int(rain[1]) / 100) if rain else None,
        condition=condition_of(body),
    )
    garbled = None if wind else _first_match(_LIKE_WIND, body[:2])
    return values, [f"wind {garbled[0][:40]!r} is garbled"] if garbled else []


def _observation_groups(groups: Sequence[str]) -> list[str]:
    return list(takewhile(lambda group: not _END_OF_OBSERVATION.fullmatch(group), groups))


def _first_match(pattern: re.Pattern[str], groups: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.fullmatch, groups)), None)


def _decode_wind(group: re.Match[str]) -> tuple[float | None, float | None, float | None]:
    to_metric = _WIND_UNITS[group[4]].to_metric
    speed, gust = (to_metric(int(text)) if text and text.isdigit() else None for text in group.group(2, 3))
    # North is reported as 360. The value 000 means calm, or wind without a direction.
    direction = int(group[1]) if group[1].isdigit() and speed != 0 else 0
    return float(direction) or None, speed, gust


def _decode_temperatures(body: Sequence[str], remarks: Sequence[str]) -> tuple[float | None, float | None]:
    whole, tenths = _first_match(_TEMPERATURES, body), _first_match(_TENTHS, remarks)
    temperature, dew_point = (
        _decode_degrees(whole and whole[index], tenths and tenths[index]) for index in (1, 2)
    )
    return temperature, dew_point


def _decode_degrees(whole: str | None, tenths: str | None) -> float | None:
    """Prefers the temperature in tenths from the remarks, unless it is over 1 °C from the rounded one."""
    rounded = float(int(whole.replace("M", "-"))) if whole else None
    if not (tenths and tenths.isdigit()):
        return rounded
    exact = int(tenths[1:]) * (-1 if tenths[0] == "1" else 1) / 10
    return exact if rounded is None or abs(exact - rounded) <= 1 else rounded


def altimeter_of(groups: Sequence[str]) -> float | None:
    """Returns the altimeter setting in hPa. It is the pressure that pilots use, reported as a Q or an A
    group.
    """
    body = _observation_groups(groups)
    if qnh := _first_match(_QNH, body):
        return float(qnh[1])
    inches = _first_match(_ALTIMETER, body)
    return round(UNITS["inHg"].to_metric(int(inches[1]) / 100), 1) if inches else None


def _decode_pressure(body: Sequence[str], remarks: Sequence[str]) -> float | None:
    """Returns the sea-level pressure or else the altimeter setting, which can differ by many hPa."""
    sea_level, altimeter = _first_match(_SEA_LEVEL, remarks), altimeter_of(body)
    low, high, _ = RANGES["pressure"]
    # Alerts compare an airport's altimeter settings. If this one is unusable, the sea-level pressure is left
    # out too, so that it is not compared in its place.
    unusable = _first_match(_LIKE_ALTIMETER, body) if altimeter is None else not low <= altimeter <= high
    if not sea_level or unusable:
        return altimeter
    # The SLP group omits the leading 9 or 10, so the candidate nearer to the altimeter setting is chosen.
    reference = altimeter or _STANDARD_PRESSURE
    return min(
        ((base + int(sea_level[1])) / 10 for base in (9000, 10_000)), key=lambda hpa: abs(hpa - reference)
    )
