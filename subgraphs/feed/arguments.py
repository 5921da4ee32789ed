"""Pagination arguments for lists of posts.

A cursor encodes a post's id, which is also its position, so it stays valid when that post is deleted or
others are added.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from core.errors import BadInputError
from subgraphs.shared.nodes import checked_range, post_number

MAX_PAGE = 100


def cursor_of(position: int) -> str:
    return urlsafe_b64encode(f"before:{position}".encode()).decode().rstrip("=")


def checked_start(first: int, after: str | None) -> int | None:
    """Validates the arguments, and returns the post id below which the page starts, or None for the first
    page.
    """
    checked_range("first", first, 0, MAX_PAGE)
    if not after:
        return None
    try:
        position = post_number(urlsafe_b64decode(f"{after}==").decode().removeprefix("before:"))
    except ValueError:
        position = None
    if position is None or cursor_of(position) != after:
        raise BadInputError("`after` is not a cursor of posts; give a page's `endCursor`")
    return position
