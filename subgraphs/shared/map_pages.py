"""Paging and caching for the lists that a map shows: `Query.mapMarkers` and `Query.warningAreas`."""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from core import work
from core.clock import SECOND
from core.errors import BadInputError
from subgraphs.shared.arguments import checked_text

# A page depends on too many locations for cache tags, so it is cached briefly and never evicted.
CACHE_TTL = 5 * SECOND
MAX_CURSOR_LENGTH = 200


def must_end_page() -> bool:
    """Returns whether the request has used a third of its work limit.

    Some items take a hundred times the work of others. Ending the page early lets a client read the whole
    list without having to guess a page size that fits.
    """
    budget = work.current()
    return budget is not None and budget.spent > budget.limit // 3


def encode_cursor(list_name: str, key: str) -> str:
    return urlsafe_b64encode(f"{list_name}:{key}".encode()).decode()


def decode_cursor(list_name: str, cursor: str | None) -> str:
    """Returns the key after which the page starts. Without a cursor, it is empty."""
    if not cursor:
        return ""
    checked_text("after", cursor, MAX_CURSOR_LENGTH)
    try:
        key = urlsafe_b64decode(cursor).decode().removeprefix(f"{list_name}:")
    except ValueError:
        key = None
    if key is None or not key.isprintable() or encode_cursor(list_name, key) != cursor:
        raise BadInputError("`after` is not a cursor of this list; give a page's `endCursor`")
    return key
