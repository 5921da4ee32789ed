"""Finds the countries and regions that a search names, as in "paris france" or "portland or".

All text here is normalized with `names.normalize`.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple

from stores.locations import region_names


class Area(NamedTuple):
    country: str
    regions: frozenset[str] | None
    """The values that `locations.region` can have in the area, or None for the whole country.

    One region has several values if some of its towns also name their district, as in "Essex, England".
    """

    @property
    def is_district(self) -> bool:
        return self.regions is not None and all(", " in region for region in self.regions)


class _Directory(NamedTuple):
    areas: dict[str, tuple[Area, ...]]
    """The areas by name or abbreviation: countries, then regions, then districts."""
    sorted_names: list[str]


def areas_named(normalized_text: str) -> list[Area]:
    """Returns every area that the text names, countries first.

    The text is a name or abbreviation, which the areas around it may follow: "or", "oregon usa".
    """
    return list(dict.fromkeys(_named(normalized_text, is_partial=False)))


def areas_starting_with(text: str) -> list[Area]:
    """Like `areas_named`, but the last name may be unfinished: "ore", "oregon uni".

    The areas that the text names exactly come first, then countries, then regions.
    """
    areas = dict.fromkeys([*areas_named(text), *_named(text, is_partial=True)]) if text else {}
    return list(areas)


def _named(text: str, is_partial: bool) -> Iterator[Area]:
    areas = _directory().areas
    yield from _completions(text) if is_partial else areas.get(text, ())
    words = text.split()
    # The longest form is a district, its region and its country.
    for end in range(1, len(words)):
        if inner := areas.get(" ".join(words[:end])):
            outer = _outer_areas(words[end:], is_partial)
            yield from (area for area in inner if any(_contains(other, area) for other in outer))


def _outer_areas(words: list[str], is_partial: bool) -> set[Area]:
    """Returns the areas named by one name, or by a region and its country."""
    areas = _directory().areas

    def last_areas(start: int) -> tuple[Area, ...]:
        text = " ".join(words[start:])
        return _completions(text) if is_partial else areas.get(text, ())

    found = set(last_areas(0))
    for end in range(1, len(words)):
        if regions := areas.get(" ".join(words[:end])):
            countries = {area.country for area in last_areas(end) if area.regions is None}
            found.update(area for area in regions if area.country in countries)
    return found


def _contains(outer: Area, inner: Area) -> bool:
    if outer.country != inner.country or inner.regions is None:
        return False
    return outer.regions is None or inner.regions < outer.regions


def _completions(prefix: str) -> tuple[Area, ...]:
    areas, names = _directory()
    following = islice(names, bisect_left(names, prefix), None)
    found = (
        area for name in takewhile(lambda name: name.startswith(prefix), following) for area in areas[name]
    )
    # A region with many districts has many towns, so it is the likelier one.
    return tuple(sorted(found, key=lambda area: (area.regions is not None, -len(area.regions or ()))))


@cache
def _directory() -> _Directory:
    areas: defaultdict[str, tuple[Area, ...]] = defaultdict(tuple)

    def add(area: Area, spellings: set[str]) -> None:
        for spelling in spellings:
            areas[spelling] += (area,)

    for country, spellings in region_names.country_spellings().items():
        add(Area(country, None), spellings)
    regions = region_names.regions()
    districts: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for town in region_names.namesakes():
        value = region_names.with_district(town.district, regions[town.region_code])
        districts[town.region_code][town.district] = value
    for code, spellings in region_names.region_spellings(regions).items():
        add(Area(code[:2], frozenset([regions[code], *districts.get(code, {}).values()])), spellings)
    for code, values in districts.items():
        for district, value in values.items():
            add(Area(code[:2], frozenset([value])), region_names.spellings_of(district))
    return _Directory(dict(areas), sorted(areas))
