"""Finds the setting that an administrator probably meant by an unknown name.

Names are compared word by word. Comparing whole names would give wrong suggestions, because a long shared
prefix makes unrelated settings look alike: FORECAST_ALERT_FROST is spelled much like FORECAST_ALERT_GUST. All
names here are in upper case, without the `BAROGRAPH_` prefix.
"""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

_MIN_WORD_SIMILARITY = 0.75
_MIN_ABBREVIATION_LENGTH = 3

# Words that an administrator may reasonably use, each with the word that the settings use instead.
_SYNONYMS = {
    "FROST": "COLD",
    "FREEZE": "COLD",
    "FREEZING": "COLD",
    "HOT": "HEAT",
    "PRECIPITATION": "RAIN",
    "RAINFALL": "RAIN",
    "DB": "DATABASE",
    "POSTGRES": "DATABASE",
    "POSTGRESQL": "DATABASE",
    "DIR": "FOLDER",
    "DIRECTORY": "FOLDER",
    "SSL": "TLS",
    "URI": "URL",
}


def closest_names(unknown: str, names: Collection[str]) -> list[str]:
    """Returns the names that `unknown` most likely stands for, or an empty list if none is a good match.

    A name matches if it has the same words in any order, allowing for typos, abbreviations and synonyms.
    Otherwise it may match with words added or left out, but never with one word replaced by another.
    """
    words = _words(unknown)
    if same_letters := [name for name in names if name.replace("_", "") == "".join(words)]:
        return same_letters
    distances = {
        name: distance for name in names if (distance := _word_distance(words, _words(name))) is not None
    }
    if not distances:
        return []
    shortest = min(distances.values())
    closest = sorted(name for name, distance in distances.items() if distance == shortest)
    if shortest == 0:
        return [max(closest, key=lambda name: _similarity("_".join(words), name))]
    return closest


def names_with_same_prefix(unknown: str, names: Collection[str]) -> list[str]:
    """Returns the names that share the most leading words with `unknown`, if they share at least one."""
    words = _words(unknown)
    for length in range(len(words), 0, -1):
        if related := sorted(name for name in names if _words(name)[:length] == words[:length]):
            return related
    return []


def _words(name: str) -> list[str]:
    return [_SYNONYMS.get(word, word) for word in re.findall(r"[A-Z0-9]+", name) if word != "BAROGRAPH"]


def _word_distance(written: list[str], real: list[str]) -> int | None:
    """Returns how many words were added to the real name or left out of it, or None if it does not match."""
    missing = [word for word in real if word not in written]
    added = 0
    for word in written:
        if word in real:
            continue
        if match := next((candidate for candidate in missing if _is_variant(word, candidate)), None):
            missing.remove(match)
        else:
            added += 1
    # One shared word is too little evidence: KAFKA_LINGER is not a misspelling of KAFKA.
    if not written or (added and (missing or len(real) == 1)):
        return None
    return added + len(missing)


def _is_variant(written: str, real: str) -> bool:
    """Whether the written word is an abbreviation or a misspelling of the real one."""
    is_abbreviation = len(written) >= _MIN_ABBREVIATION_LENGTH and real.startswith(written)
    has_swapped_letters = sorted(written) == sorted(real)
    return is_abbreviation or has_swapped_letters or _similarity(written, real) >= _MIN_WORD_SIMILARITY


def _similarity(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()
