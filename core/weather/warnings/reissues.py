"""Recognizes a MeteoAlarm warning that is issued again without a reference to the earlier message.

The two messages become one episode, so a place gets one alert. The later one does not replace the earlier,
because a member may also have a yellow and an orange warning of one type in force at once.
"""

from math import inf

from core.weather.warnings.all_clears import area_keys
from core.weather.warnings.bulletins import Bulletin, Hazard


def is_same_warning(one: Bulletin, other: Bulletin) -> bool:
    """Returns whether either bulletin reissues the other."""
    later = max(one, other, key=lambda bulletin: (bulletin.sent_at, bulletin.id))
    # An alert shows one hazard, so joining bulletins with several types of danger would hide some of them.
    types = {hazard.awareness_type for hazard in (*one.hazards, *other.hazards)}
    if later.references or one.sender != other.sender or len(types) != 1:
        return False
    hazards_by_key: dict[str, list[Hazard]] = {}
    for hazard in one.hazards:
        for key in area_keys(hazard):
            hazards_by_key.setdefault(key, []).append(hazard)
    return any(
        _periods_overlap(hazard, match)
        for hazard in other.hazards
        for key in area_keys(hazard)
        for match in hazards_by_key.get(key, ())
    )


def _periods_overlap(one: Hazard, other: Hazard) -> bool:
    return max(one.starts_at, other.starts_at) < min(one.ends_at or inf, other.ends_at or inf)
