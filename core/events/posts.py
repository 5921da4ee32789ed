"""Users' posts about the weather: the events on the `posts` topic, and the rules for text and hashtags.

The events are the changes that affect whose feed a post belongs in. They identify a post by its id, and a
user by their id without the `user:` prefix.
"""

import re
import unicodedata
from itertools import takewhile

import msgspec

from core.errors import BadInputError
from core.log.base import Topic
from core.text import has_visible_character

MAX_POST_LENGTH = 500
MAX_TAGS = 20
MAX_TAG_LENGTH = 100

# The zero-width non-joiner and joiner, which Persian and Indic scripts need inside words.
_JOINERS = "\u200c\u200d"
_URL = re.compile(r"(?:://|\bwww\.)\S+", re.IGNORECASE)
# A `#` does not start a hashtag after an ASCII letter, a digit, `/` or `&`. Other letters may precede it,
# because Chinese, Japanese and Thai put no space there.
_HASH_SIGN = re.compile(r"(?<![A-Za-z0-9/&])[#\uff03]")


class Posted(msgspec.Struct, frozen=True, tag="posted"):
    post: int
    author: str


class Deleted(msgspec.Struct, frozen=True, tag="deleted"):
    post: int
    author: str


class Followed(msgspec.Struct, frozen=True, tag="followed"):
    follower: str
    author: str


class Unfollowed(msgspec.Struct, frozen=True, tag="unfollowed"):
    follower: str
    author: str


PostEvent = Posted | Deleted | Followed | Unfollowed

POSTS = Topic("posts", msgspec.json.Decoder(list[PostEvent]))
"""Messages are keyed by author, so that an author's posts, follows and unfollows stay in order."""


def validate_post_text(text: str, *, is_share: bool) -> str:
    """Returns the text, or raises BadInputError. Only a share of another post may have empty text."""
    if len(text) > MAX_POST_LENGTH:
        raise BadInputError(f"`text` has {len(text):,} characters; shorten it to {MAX_POST_LENGTH}")
    if re.search("[\0\ud800-\udfff]", text):
        raise BadInputError("`text` contains a NUL or half of a character (a lone surrogate); remove it")
    if not is_share and not has_visible_character(text):
        raise BadInputError("`text` is empty or has no visible character; write something, or share a post")
    if (count := len(extract_hashtags(text))) > MAX_TAGS:
        raise BadInputError(f"`text` has {count} tags; keep at most {MAX_TAGS}")
    return text


def extract_hashtags(text: str) -> list[str]:
    """Returns the distinct hashtags in order, in lower case. A hashtag needs a letter, so `#1` is not one."""
    text = _URL.sub(" ", text)
    words = ("".join(takewhile(_is_word_character, text[sign.end() :])) for sign in _HASH_SIGN.finditer(text))
    return list(dict.fromkeys(filter(_is_valid_tag, map(_normalize_tag, words))))


def checked_hashtag(text: str) -> str:
    """Returns the stored form of a hashtag that a client has typed, with or without its `#`."""
    word = text[1:] if _HASH_SIGN.match(text) else text
    if not (_is_valid_tag(tag := _normalize_tag(word)) and all(map(_is_word_character, word))):
        raise BadInputError(
            f"`tag` must be one word of at most {MAX_TAG_LENGTH} letters, digits and underscores, "
            "with at least one letter"
        )
    return tag


def _normalize_tag(word: str) -> str:
    # NFC is used because NFKC would decompose Thai vowels.
    return unicodedata.normalize("NFC", word.strip(_JOINERS).lower())


def _is_valid_tag(tag: str) -> bool:
    # The Hangul fillers are letters, but blank.
    return len(tag) <= MAX_TAG_LENGTH and any(map(str.isalpha, tag)) and has_visible_character(tag)


def _is_word_character(character: str) -> bool:
    # Variation selectors are also combining marks, but they only choose a glyph, so they end the word.
    is_mark = unicodedata.category(character) in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"
    return is_mark or character.isalnum() or character in f"_{_JOINERS}"
