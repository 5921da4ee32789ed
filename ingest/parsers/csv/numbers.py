"""Parses the numbers in CSV cells, which may have a decimal point or comma, thousands
separators and a unit.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from core.weather.columns import Floats
from ingest.parsers.csv.options import DecimalMark

_NUMBER_AND_UNIT = re.compile(r"([-+]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)\s*(.*)", re.DOTALL)
_WITHOUT_THOUSANDS = re.compile(r"[-+]?\d*(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
# The groups are the integer part, the thousands separator, the decimal mark and the decimals.
_WITH_THOUSANDS = re.compile(r"([-+]?[1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_LOOKALIKES = str.maketrans("−–—’", "---'")
_PLAIN_CHARACTERS = re.compile(r"[-.0-9]*")
# `M` and `MM` mark a missing value in US weather data, and `\N` does in database exports.
_MISSING_WORDS = frozenset(
    {"", "m", "mm", "na", "n/a", "#n/a", "n.a", "nan", "null", "none", "nil", "missing", "no data", "\\n"}
)


def normalize_text(text: str) -> str:
    """Replaces typographic characters, such as the Unicode minus sign, with their ASCII equivalents."""
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).strip()


def as_word(text: str) -> str:
    """Normalizes a cell for comparison with a known word, such as `n/a` or `calm`."""
    return normalize_text(text).casefold().strip("-.*?/_ ")


def is_missing(text: str) -> bool:
    return as_word(text) in _MISSING_WORDS


def plain_numbers(texts: Sequence[str]) -> Floats | None:
    """Fast path that converts a column of simple numbers such as `-4.5`. An empty cell gives NaN.

    Returns None if any cell holds something else.
    """
    if not _PLAIN_CHARACTERS.fullmatch("".join(texts)):
        return None
    try:
        return np.array([text or "nan" for text in texts] if not all(texts) else texts, np.float64)
    except ValueError:
        return None


def split_unit(text: str) -> tuple[str, str]:
    """Returns the number and the text after it. Both are empty if the cell does not start with a number."""
    match = _NUMBER_AND_UNIT.fullmatch(normalize_text(text))
    return (match[1], match[2]) if match else ("", "")


def ambiguous_mark(number: str) -> str | None:
    """Returns the `,` or `.` of a number such as `1,013`, where it may separate decimals or thousands."""
    match = _AMBIGUOUS.fullmatch(number)
    return match[1] if match else None


def decimal_mark(number: str) -> str | None:
    """Returns the decimal mark of an unambiguous number, or None if it has none."""
    if match := _WITH_THOUSANDS.fullmatch(number):
        return match[3]
    return next((mark for mark in ".," if mark in number and _WITHOUT_THOUSANDS.fullmatch(number)), None)


def parse_number(number: str, decimal: DecimalMark) -> float:
    """Converts a number. The file's `decimal` mark decides only an ambiguous one, such as `1,013`."""
    if ambiguous_mark(number) != decimal and (match := _WITH_THOUSANDS.fullmatch(number)):
        return float(f"{match[1].replace(match[2], '')}.{match[4] or 0}")
    return float(number.replace(",", "."))
