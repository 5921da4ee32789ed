"""Decodes the visibility, weather and cloud groups of an airport report (METAR), as in `4000 -RA BKN012`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from core.weather.events import Condition
from core.weather.summary import more_notable
from core.weather.units import UNITS

# This matches only weather that is occurring at the airport. It excludes weather in the vicinity (VC), recent
# weather (RE), and blowing or drifting snow or dust (BL, DR).
_WEATHER = re.compile(r"[-+]?((?:MI|PR|BC|SH|TS|FZ|DZ|RA|SN|SG|IC|PL|GR|GS|UP|BR|FG)+)")
_CLOUD = re.compile(r"(FEW|SCT|BKN|OVC|VV)(?:\d{3}|///).*|(CLR|SKC|NSC|NCD|CAVOK)")
_CONDITION_BY_CLOUD_COVER = {
    **dict.fromkeys(("CLR", "SKC", "NSC", "NCD", "CAVOK", "FEW"), Condition.CLEAR),
    "SCT": Condition.PARTLY_CLOUDY,
    **dict.fromkeys(("BKN", "OVC", "VV"), Condition.CLOUDY),
}
_CONDITION_BY_WEATHER_CODE = {
    "TS": Condition.THUNDERSTORM,
    "GR": Condition.HAIL,
    "GS": Condition.HAIL,
    "SN": Condition.SNOW,
    "SG": Condition.SNOW,
    "PL": Condition.SLEET,
    "RA": Condition.RAIN,
    "DZ": Condition.DRIZZLE,
}
# A layer's cover is reported as a range of eighths, such as 5 to 7 for BKN, and this is the range's middle.
# NSC and CAVOK are absent, because they rule out only low cloud.
_PERCENT_BY_CLOUD_COVER = {
    **dict.fromkeys(("CLR", "SKC", "NCD"), 0.0),
    "FEW": 19.0,
    "SCT": 44.0,
    "BKN": 75.0,
    **dict.fromkeys(("OVC", "VV"), 100.0),
}

# Visibility is in metres, perhaps with a direction, or else in kilometres or statute miles. P and M mean
# "more than" and "less than".
_METRES = re.compile(r"(\d{4})(?:NDV|[NS]?[EW]?)")
_KILOMETRES = re.compile(r"(\d{1,2})KM")
_MILES = re.compile(r"[PM]?(?:(\d{1,3})|([1-9])/(2|4|8|16))SM")
_TEMPERATURES = re.compile(r"M?\d\d/\S{0,3}")
# CAVOK and 9999 both mean this many kilometres or more.
_UNLIMITED_KM = 10.0


def decode_visibility(groups: Sequence[str]) -> float | None:
    """Returns the prevailing visibility in km, which is the first one that the report gives."""
    for previous, group in zip(("", *groups), groups, strict=False):
        if group == "CAVOK":
            return _UNLIMITED_KM
        # Visibility comes before these groups. Four digits after them are something else, such as a pressure.
        if _CLOUD.fullmatch(group) or _TEMPERATURES.fullmatch(group):
            break
        if metres := _METRES.fullmatch(group):
            return _UNLIMITED_KM if metres[1] == "9999" else int(metres[1]) / 1000
        if kilometres := _KILOMETRES.fullmatch(group):
            return float(kilometres[1])
        if miles := _MILES.fullmatch(group):
            # One and a half miles is written as two groups, `1 1/2SM`.
            whole = miles[1] or (previous if previous in ("1", "2") else "0")
            return UNITS["mi"].to_metric(int(whole) + (int(miles[2]) / int(miles[3]) if miles[2] else 0))
    return None


def decode_cloud_cover(groups: Iterable[str]) -> float | None:
    """Returns the cover of the most extensive cloud layer, in percent."""
    covers = (cloud[1] or cloud[2] for cloud in map(_CLOUD.fullmatch, groups) if cloud)
    return max(
        (_PERCENT_BY_CLOUD_COVER[cover] for cover in covers if cover in _PERCENT_BY_CLOUD_COVER), default=None
    )


def decode_condition(groups: Iterable[str]) -> Condition | None:
    """Returns the most notable condition in a report's weather and cloud groups."""
    return reduce(more_notable, (condition for group in groups for condition in _conditions(group)), None)


def _conditions(group: str) -> Iterator[Condition]:
    if cloud := _CLOUD.fullmatch(group):
        yield _CONDITION_BY_CLOUD_COVER[cloud[1] or cloud[2]]
    elif weather := _WEATHER.fullmatch(group):
        codes = set(re.findall("..", weather[1]))
        # Rain (RA) or drizzle (DZ) is freezing rain with FZ, and counts as sleet (PL) with snow (SN).
        if codes & {"RA", "DZ"}:
            if "FZ" in codes:
                yield Condition.FREEZING_RAIN
            elif "SN" in codes:
                codes = codes - {"SN"} | {"PL"}
        # Fog (FG) does not count if it is shallow (MI), partial (PR) or in patches (BC).
        if "FG" in codes and not codes & {"MI", "PR", "BC"}:
            yield Condition.FOG
        yield from (_CONDITION_BY_WEATHER_CODE[code] for code in codes & _CONDITION_BY_WEATHER_CODE.keys())
