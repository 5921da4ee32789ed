"""Works out which name belongs to which zone code in the description of a warning's area."""

import re
from collections.abc import Iterable, Sequence

from core.weather.warnings.bulletins import qualify_zone_code, zone_code
from core.weather.warnings.zones import NamedZone

# An area often lists its codes in several schemes, of which only one matches the description. These are the
# best, in order: MeteoAlarm's three, the US National Weather Service's (NWS), and Environment Canada's.
_SCHEMES = ("EMMA_ID", "NUTS3", "NUTS2", "UGC", ":CLC")
# More codes than this under a single name are the parts of a region, which that name would not identify.
MAX_CODES_PER_NAME = 10


def name_zones(description: str, geocodes: Sequence[tuple[str, str]], fire_zones: bool) -> dict[str, str]:
    """Returns the names of an area's zones by code. `geocodes` are pairs of a scheme and a code.

    It returns nothing if the description cannot be matched with the codes.
    """
    # Germany's civil protection uses `AreaId` to number the areas within one message.
    if not (given := [scheme for scheme, _ in geocodes if scheme != "AreaId"]):
        return {}
    best = next((scheme for suffix in _SCHEMES for scheme in given if scheme.endswith(suffix)), given[0])
    codes = [zone_code(code) for scheme, code in geocodes if scheme == best]
    text = " ".join("".join(c if c.isprintable() else " " for c in description).split())
    names = {}
    for code, name in zip(codes, _split(text, len(codes)), strict=False):
        if code and name and best == "UGC":
            # A code starts with its state, which NWS adds to the names of counties only.
            state = f", {code[:2]}"
            names[qualify_zone_code(code, fire_zones)] = name.removesuffix(state) + state
        elif code and name:
            names[code] = name
    return names


def merge_translations(translations: Iterable[tuple[str, dict[str, str]]]) -> list[NamedZone]:
    """Combines the names from pairs of an issuer and its `name_zones`. The first name is the one shown."""
    zones: dict[str, NamedZone] = {}
    for source, names in translations:
        for code, name in names.items():
            zone = zones.setdefault(code, NamedZone(code, (name,), source))
            if name not in zone.names:
                zones[code] = zone._replace(names=(*zone.names, name))
    return list(zones.values())


def _split(text: str, count: int) -> list[str]:
    """Returns `count` names, or none."""
    if count == 1:
        return [text]
    # The Czech service writes "Region (District, District)".
    region = re.fullmatch(r"[^(),;]+\(([^()]+)\)", text)
    for names in (text.split(";"), (region[1] if region else text).split(",")):
        if len(names) == count:
            return [name.strip() for name in names]
    return [text] * count if count <= MAX_CODES_PER_NAME and not re.search("[,;]", text) else []
