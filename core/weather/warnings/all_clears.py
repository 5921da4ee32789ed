"""Works out which hazards MeteoAlarm's all-clears end.

An all-clear is a green message: it says that some areas face no danger of one awareness type during a period.
Members publish one for every calm area and day, often without referencing the warning that it ends. So it
must not end a warning of another type, in another area, or for another day.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from math import inf

from msgspec.structs import replace

from core.clock import Millis
from core.weather.warnings.bulletins import SHAPE_KEY_PREFIX, AllClear, Bulletin, Hazard
from core.weather.warnings.shapes import DeltaEncodedShapes, repack, unpack


def area_keys(hazard: Hazard) -> set[str]:
    """Returns the keys of a MeteoAlarm hazard's areas. Other hazards have none."""
    return {key for area in hazard.areas for key in area.keys}


def with_all_clears(bulletin: Bulletin, all_clears: Sequence[AllClear]) -> Bulletin:
    """Notes in each hazard when these all-clears, which are from the bulletin's sender, end it in its areas.

    The result does not depend on the all-clears' order, and applying one twice changes nothing.
    """
    later = [all_clear for all_clear in all_clears if all_clear.sent_at > bulletin.sent_at]
    hazards = []
    for hazard in bulletin.hazards:
        cleared, keys = dict(hazard.cleared), area_keys(hazard)
        for all_clear in later:
            if (time := _ends_hazard_at(all_clear, hazard)) is not None:
                cleared |= {key: min(time, cleared.get(key, time)) for key in all_clear.keys if key in keys}
        hazards.append(replace(hazard, cleared=tuple(sorted(cleared.items()))))
    return replace(bulletin, hazards=tuple(hazards))


def _ends_hazard_at(all_clear: AllClear, hazard: Hazard) -> Millis | None:
    """Returns when the all-clear ends the hazard: 0 for at once, and None if it leaves it active."""
    if not hazard.awareness_type or all_clear.awareness_type != hazard.awareness_type:
        return None
    clear_until, hazard_until = all_clear.ends_at or inf, hazard.ends_at or inf
    if max(hazard.starts_at, all_clear.starts_at) <= all_clear.sent_at < clear_until:
        return 0
    # An all-clear for a later period ends the hazard only if no part of the hazard follows that period.
    if all_clear.starts_at < hazard_until <= clear_until:
        return all_clear.starts_at if all_clear.starts_at > hazard.starts_at else 0
    return None


def clearing_times(hazard: Hazard, bulletin: Bulletin, referencing: Iterable[Bulletin]) -> dict[str, Millis]:
    """Returns when all-clears end the hazard, by the key of each area in which they do.

    `referencing` are the bulletins that reference the hazard's own. Their all-clears supersede it at once,
    whatever their period.
    """
    times = dict(hazard.cleared)
    for all_clear in (all_clear for other in referencing for all_clear in other.all_clears):
        if len({hazard.awareness_type, all_clear.awareness_type} - {None}) <= 1:
            keys = _all_keys(hazard, bulletin)
            can_compare = _has_zones(keys) and _has_zones(all_clear.keys)
            times |= dict.fromkeys(keys.intersection(all_clear.keys) if can_compare else keys, 0)
    return times


def remainder(hazard: Hazard, bulletin: Bulletin, cleared: set[str]) -> Hazard | None:
    """Returns the hazard without the zones and shapes of the cleared areas, or None if no area is left."""
    if not cleared:
        return hazard
    if cleared >= _all_keys(hazard, bulletin):
        return None
    zones = tuple(code for code in hazard.zones if code not in cleared)
    if not (hazard.shapes and hazard.areas):
        return replace(hazard, zones=zones)
    packed, kept = unpack(hazard.shapes), DeltaEncodedShapes([], [])
    polygons, circles = iter(packed.polygons), iter(packed.circles)
    for area in hazard.areas:
        own_polygons, own_circles = list(islice(polygons, area.polygons)), list(islice(circles, area.circles))
        if not cleared.issuperset(area.keys):
            kept.polygons.extend(own_polygons)
            kept.circles.extend(own_circles)
    return replace(hazard, zones=zones, shapes=repack(kept))


def _all_keys(hazard: Hazard, bulletin: Bulletin) -> set[str]:
    return area_keys(hazard) or set(bulletin.zones) or {SHAPE_KEY_PREFIX}


def _has_zones(keys: Iterable[str]) -> bool:
    return not all(key.startswith(SHAPE_KEY_PREFIX) for key in keys)
