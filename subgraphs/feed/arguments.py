"""The feed subgraph's arguments: idempotency keys, and the pagination of lists of posts.

Lists are ordered newest (highest id) first. A cursor encodes a post's id, so it stays valid when that post is
deleted or others are added.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from core.errors import BadInputError
from stores.feed.post_keys import MAX_KEY_LENGTH
from subgraphs.shared.arguments import checked_range
from subgraphs.shared.lookups import post_number

# The most posts on one page.
MAX_PAGE = 100


def checked_idempotency_key(key: str) -> str:
    if not (0 < len(key) <= MAX_KEY_LENGTH and key.isprintable()):
        raise BadInputError(f"an idempotency key must be 1 to {MAX_KEY_LENGTH} printable characters")
    return key


def encode_cursor(post_id: int) -> str:
    return urlsafe_b64encode(f"before:{post_id}".encode()).decode().rstrip("=")


def checked_page_start(first: int, after: str | None) -> int | None:
    """Validates the arguments, and returns the post id that the page starts below, or None on page one."""
    checked_range("first", first, 0, MAX_PAGE)
    if not after:
        return None
    try:
        post_id = post_number(urlsafe_b64decode(f"{after}==").decode().removeprefix("before:"))
    except ValueError:
        post_id = None
    if post_id is None or encode_cursor(post_id) != after:
        raise BadInputError("`after` is not a cursor of posts; give a page's `endCursor`")
    return post_id
