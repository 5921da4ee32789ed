"""Pagination arguments for `Query.stations`.

A cursor is a station's id, `station:CODE`, in base64. It therefore stays valid when stations are added.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from core.errors import BadInputError
from stores.stations.registration import validate_code

# The most stations in one page.
MAX_PAGE = 1000


def decode_cursor(cursor: str) -> str:
    """Returns the station's code, without the `station:` prefix."""
    try:
        code = validate_code(urlsafe_b64decode(cursor).decode())
    except (ValueError, BadInputError):
        code = None
    if code is None or encode_cursor(code) != cursor:
        raise BadInputError("`after` is not a cursor of `stations`; give a page's `endCursor`")
    return code


def encode_cursor(code: str) -> str:
    return urlsafe_b64encode(f"station:{code}".encode()).decode()
