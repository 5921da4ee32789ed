"""Sums up a report's weather and cloud groups in one condition."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce

from core.weather.events import Condition
from core.weather.summary import more_notable

# This matches only weather that is occurring at the airport. It excludes weather in the vicinity (VC), recent
# weather (RE), and blowing or drifting snow or dust (BL, DR).
_WEATHER = re.compile(r"[-+]?((?:MI|PR|BC|SH|TS|FZ|DZ|RA|SN|SG|IC|PL|GR|GS|UP|BR|FG)+)")
_CLOUD = re.compile(r"(FEW|SCT|BKN|OVC|VV)(?:\d{3}|///).*|(CLR|SKC|NSC|NCD|CAVOK)")
_COVERS = {
    **dict.fromkeys(("CLR", "SKC", "NSC", "NCD", "CAVOK", "FEW"), Condition.CLEAR),
    "SCT": Condition.PARTLY_CLOUDY,
    **dict.fromkeys(("BKN", "OVC", "VV"), Condition.CLOUDY),
}
_PHENOMENA = {
    "TS": Condition.THUNDERSTORM,
    "GR": Condition.HAIL,
    "GS": Condition.HAIL,
    "SN": Condition.SNOW,
    "SG": Condition.SNOW,
    "PL": Condition.SLEET,
    "RA": Condition.RAIN,
    "DZ": Condition.DRIZZLE,
}


def condition_of(groups: Iterable[str]) -> Condition | None:
    """Returns the most notable condition in a report's weather and cloud groups."""
    return reduce(more_notable, (condition for group in groups for condition in _conditions(group)), None)


def _conditions(group: str) -> Iterator[Condition]:
    if cloud := _CLOUD.fullmatch(group):
        yield _COVERS[cloud[1] or cloud[2]]
    elif weather := _WEATHER.fullmatch(group):
        codes = set(re.findall("..", weather[1]))
        if codes & {"RA", "DZ"}:
            if "FZ" in codes:
                yield Condition.FREEZING_RAIN
            elif "SN" in codes:
                codes = codes - {"SN"} | {"PL"}
        if "FG" in codes and not codes & {"MI", "PR", "BC"}:
            yield Condition.FOG
        yield from (_PHENOMENA[code] for code in codes & _PHENOMENA.keys())
