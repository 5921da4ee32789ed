"""Decides whether a user's text, such as a name or a post, shows anything, and whether it is one line."""

import re
import unicodedata

from core.errors import BadInputError

# Spaces, control and format characters, surrogates, and marks, which need another character to attach to.
_INVISIBLE_CATEGORIES = frozenset({"Zs", "Zl", "Zp", "Cc", "Cf", "Cs", "Mn", "Me"})
# These are blank although they are letters, symbols or unassigned: the Hangul fillers, the empty Braille
# cell, the object replacement character, the Egyptian blanks, the Khitan filler, the null notehead, and the
# ranges that Unicode reserves for more invisible characters.
_BLANK = re.compile(
    "[\u115f\u1160\u3164\uffa0\u2800\ufffc\U00013441\U00013442\U00016fe4\U0001d159"
    "\u2065\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
# It includes line separators, and the overrides of direction that would reverse the text that follows a name.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def has_control_character(text: str) -> bool:
    return _CONTROL_CHARACTER.search(text) is not None


def has_visible_character(text: str) -> bool:
    """Invisible characters may stand beside visible ones, because emoji and Persian words need joiners."""
    return any(
        unicodedata.category(character) not in _INVISIBLE_CATEGORIES and not _BLANK.match(character)
        for character in text
    )


def check_visible(subject: str, text: str) -> None:
    """`subject` says what the text is in the error, such as "a site's name"."""
    if not has_visible_character(text):
        raise BadInputError(f"{subject} must be visible, but it has only blank or invisible characters")
