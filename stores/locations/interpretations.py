"""Interprets a search text as a name, or as a name followed by a region or country, such as "Portland, OR".

The text alone cannot tell which is meant: "San Fr" is the start of San Francisco, and "Paris Fr" is Paris in
France. So a search looks for every interpretation, and ranks the matches by their tier and then by their
population. SQL and Elasticsearch both follow this module, which is why they agree.
"""

from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from stores.locations import regions
from stores.locations.names import EXACT_MATCH_BONUS, PRIMARY_NAME_BONUS
from stores.locations.records import Location, SearchEntry

# A text is split into a name and an area in at most this many ways, because each way costs a query.
MAX_SPLITS = 3
# Only this many words at the end of a text can name an area.
MAX_AREA_WORDS = 10
# Before a region or country, a shorter name must match in full. A shorter prefix matches so many names that
# looking for the few in a small region would be slow.
MIN_PREFIX_LENGTH = 3
# The start of an area, such as "m", may stand for hundreds. All are tried for a whole name before a comma,
# and otherwise only this many of the likeliest.
MAX_COMPLETIONS = 50


class Tier(IntEnum):
    """The kinds of match, from the worst to the best. An area is a region or a country."""

    LOOSE = 1
    """A name and an area, one of which is incomplete."""
    PREFIX = 2
    """A name that starts with the whole text, or a name and an area with no comma between them.

    They share a tier so that the larger town wins: San Francisco for "san fr", but Portland, Maine, and not
    an airfield called Portland Meadows, for "portland me".
    """
    COMMA_AND_START_OF_AREA = 3
    COMMA_AND_AREA = 4
    EXACT = 5
    """A name that equals the whole text, such as "Santa Fe" or "Washington, D.C."."""


class Interpretation(NamedTuple):
    name: str
    areas: frozenset[str]
    """The location must have one of these among its `area_keys`. If there are none, it may be anywhere."""
    exact_tier: Tier
    """The tier of a location that has exactly this name."""
    prefix_tier: Tier | None = None
    """The tier of a location whose name starts with this one. With None, such a location does not match."""


Attempt = tuple[Interpretation, ...]
"""Interpretations whose matches are ranked together."""


def area_keys(location: Location) -> list[str]:
    """Returns the keys of the location's country and region, such as `US` and `US:Oregon`."""
    if not location.country:
        return []
    return [location.country, *([f"{location.country}:{location.region}"] if location.region else [])]


@lru_cache(maxsize=256)
def attempts(text: str, commas: frozenset[int]) -> tuple[Attempt, ...]:
    """Returns the attempts to make, in order, until one of them finds something.

    `text` is normalized, and `commas` has the number of words before each comma that was typed. The later
    attempts have the least likely interpretations, which would only add noise to other results.
    """
    likely = [Interpretation(text, frozenset(), Tier.EXACT, Tier.PREFIX)]
    unlikely = []
    for name, has_comma, named, started, all_started in _splits(text, commas):
        may_be_prefix = len(name) >= MIN_PREFIX_LENGTH
        if named:
            tier = Tier.COMMA_AND_AREA if has_comma else Tier.PREFIX
            prefix_tier = Tier.LOOSE if has_comma and may_be_prefix else None
            likely.append(Interpretation(name, named, tier, prefix_tier))
            if may_be_prefix and not has_comma:
                unlikely.append(Interpretation(name, named, Tier.PREFIX, Tier.PREFIX))
        if all_started:
            likely.append(
                Interpretation(name, all_started, Tier.COMMA_AND_START_OF_AREA)
                if has_comma
                else Interpretation(name, started, Tier.LOOSE)
            )
            if may_be_prefix and started:
                unlikely.append(Interpretation(name, started, Tier.LOOSE, Tier.LOOSE))
    return tuple(tuple(attempt) for attempt in (likely, unlikely, _name_alone(text, commas)) if attempt)


def _name_alone(text: str, commas: frozenset[int]) -> list[Interpretation]:
    """Ignores what follows the first comma, unless that names a country or a region.

    Most towns' counties and postcodes are not known, and "Oxford, Oxfordshire" must still find Oxford.
    """
    words = text.split()
    position = min((position for position in commas if 0 < position < len(words)), default=0)
    if position and all(area.is_district for area in regions.areas_named(" ".join(words[position:]))):
        return [Interpretation(" ".join(words[:position]), frozenset(), Tier.LOOSE)]
    return []


def names_in_areas(text: str, commas: frozenset[int]) -> list[tuple[str, frozenset[str]]]:
    """Returns each way to read the text as a name and a complete region or country, with that area's keys."""
    return [(split.name, split.named) for split in _splits(text, commas) if split.named]


def score(entry: SearchEntry, attempt: Attempt) -> int:
    """Returns the score of the location's best match, or 0 if it has none. Higher is better."""
    bonuses = [
        tier * EXACT_MATCH_BONUS + bonus
        for name, areas, exact_tier, prefix_tier in attempt
        if not areas or not areas.isdisjoint(area_keys(entry.location))
        for terms, bonus in ((entry.terms.primary, PRIMARY_NAME_BONUS), (entry.terms.alternate, 0))
        if (tier := exact_tier if name in terms else _has_prefix(terms, name) and prefix_tier)
    ]
    return entry.rank + max(bonuses) if bonuses else 0


def _has_prefix(terms: Collection[str], prefix: str) -> bool:
    return f"\n{prefix}" in "\n" + "\n".join(terms)


class _Split(NamedTuple):
    name: str
    has_comma: bool
    named: frozenset[str]
    """The keys of the areas that the rest of the text names."""
    started: frozenset[str]
    """The keys of the likeliest other areas whose names start with the rest of the text."""
    all_started: frozenset[str]
    """The keys of all such areas after a comma, and otherwise the same as `started`."""


def _splits(text: str, commas: frozenset[int]) -> Iterator[_Split]:
    words, count = text.split(), 0
    # The splits at a comma come first, so that the limit drops the less likely ones.
    positions = range(1, len(words))[-MAX_AREA_WORDS:]
    for position in sorted(positions, key=lambda position: position not in commas):
        named, started, all_started = _area_keys_of(" ".join(words[position:]))
        if named or started:
            has_comma = position in commas
            yield _Split(
                " ".join(words[:position]), has_comma, named, started, all_started if has_comma else started
            )
            count += 1
            if count == MAX_SPLITS:
                return


@lru_cache(maxsize=64)
def _area_keys_of(text: str) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """Returns the keys of the areas that the text names, of the likeliest that it starts, and
    of all those.
    """
    named, completions = _keys(regions.areas_named(text)), regions.areas_starting_with(text)
    return named, _keys(completions[:MAX_COMPLETIONS]) - named, _keys(completions) - named


def _keys(areas: Iterable[regions.Area]) -> frozenset[str]:
    return frozenset(
        key
        for area in areas
        for key in ([area.country] if area.regions is None else [f"{area.country}:{r}" for r in area.regions])
    )
