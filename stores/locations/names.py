"""Text normalization and scoring for location search, shared by SQL and Elasticsearch.

A match's score is the location's rank, which grows with the logarithm of its population, plus a bonus for the
kind of match. All scores are integers below 2²⁴, which Elasticsearch's floats represent exactly, so both
engines order results identically.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from math import log10
from typing import NamedTuple

from anyascii import anyascii

# In characters. Longer text is truncated.
MAX_TERM_LENGTH = 100

TENFOLD_SCORE = 100_000
"""The score that a tenfold population adds."""
# The bonus for matching the primary name equals a hundredfold population. So "Roma" finds Rome, by an
# alternate name, before small towns called Roma.
PRIMARY_NAME_BONUS = 2 * TENFOLD_SCORE
# This bonus exceeds any rank, so an exact match always comes before a prefix match. It also separates the
# other tiers of `interpretations.Tier`.
EXACT_MATCH_BONUS = 20 * TENFOLD_SCORE

# Accents, Hebrew points and Arabic vowel signs are removed. Marks in other scripts are kept, because they
# distinguish names.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
# Latin letters such as ł, ø and ı, which Unicode does not decompose, are transliterated.
_LATIN = re.compile("[\u00c0-\u02ff\u1e00-\u1eff]")
_APOSTROPHES = "'`‘’"
# A search may start at any word of a name, so "york" finds New York. These words are the exception, because
# thousands of airport names end in them and nobody searches for an airport by them.
_COMMON_WORDS = frozenset(["airport", "airfield", "airstrip", "field", "international", "municipal"])


class Terms(NamedTuple):
    """The normalized texts by which a location can be found."""

    primary: list[str]
    """The primary name and the codes, such as ICAO and IATA."""
    alternate: list[str]
    """Alternate names, and the primary name's suffixes: "de janeiro" and "janeiro" for Rio de Janeiro."""


def normalize(text: str) -> str:
    """Normalizes text by removing case, accents and punctuation: "St. Étienne" becomes "st etienne"."""
    if text.isascii() and text.isalnum():
        return text.lower()[:MAX_TERM_LENGTH]
    plain = unicodedata.normalize("NFC", "".join(map(_fold_character, text)))
    return " ".join(plain.split())[:MAX_TERM_LENGTH]


def comma_positions(text: str) -> frozenset[int]:
    """Returns the number of normalized words before each comma: 2 and 3 for "St. Louis, MO, USA"."""
    *parts, _ = unicodedata.normalize("NFKC", text).split(",")
    return frozenset(accumulate(len(normalize(part).split()) for part in parts))


def terms(name: str, codes: Iterable[str] = (), alternates: Iterable[str] = ()) -> Terms:
    normalized = normalize(name)
    words = normalized.split()
    primary = {normalized, *map(normalize, codes)} - {""}
    # Each suffix ends in a space and normalized text never does, so a suffix cannot count as an exact match.
    suffixes = (" ".join(words[n:]) + " " for n in range(1, len(words)) if words[n] not in _COMMON_WORDS)
    return Terms(sorted(primary), sorted({*suffixes, *map(normalize, alternates)} - primary - {""}))


def rank(population: int) -> int:
    return round(TENFOLD_SCORE * log10(population + 1))


@lru_cache(maxsize=16_384)
def _fold_character(character: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", character).casefold())
    latin = _LATIN.sub(lambda letter: anyascii(letter[0]).lower(), bare)
    # Letters, marks and numbers (L, M, N) are kept, apostrophes are dropped, and the rest become spaces.
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in latin if c not in _APOSTROPHES)
