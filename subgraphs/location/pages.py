"""The types and cursors of `Query.locationPage`.

A cursor holds a result's position in the order, and a checksum of that position and the search. The checksum
reveals a cursor that was damaged or belongs to another search, either of which would silently skip results.
It is no secret, so the position is validated too.
"""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b

import msgspec
import strawberry

from core import work
from core.errors import BadInputError
from stores import cache_tags
from stores.locations import paging
from stores.locations.paging import LOCATIONS_WITH_STATIONS, Position
from stores.locations.search import Search
from subgraphs.location.loaders import Loaders
from subgraphs.location.search import gives_suggestions, work_in_sql, work_of_text
from subgraphs.location.types import Location
from subgraphs.shared.arguments import checked_text
from subgraphs.shared.nodes import PageInfo, page_info

MAX_CURSOR_LENGTH = 200
# The charges to the request's CPU budget for each result, in units of about one microsecond: for building it
# with its cursor, and for scoring the several terms by which it may match a text.
EDGE_WORK = 10
MATCH_WORK = 60
# A page of matches for a text takes this many times the work of a search, which needs no position to resume
# at.
TEXT_PAGE_FACTOR = 2

_CHECKSUM_BYTES = 6
# A position's key and attempt. Its id follows them.
_NUMBERS = struct.Struct("!dB")
# Every score is below this.
_MAX_KEY = 2**24


@strawberry.type
class LocationEdge:
    cursor: str
    node: Location


@strawberry.type
class LocationConnection:
    edges: list[LocationEdge]
    nodes: list[Location]
    page_info: PageInfo


async def read_page(context: Loaders, search: Search | None, after: str | None) -> LocationConnection:
    """`search` is None if it cannot match anything."""
    if search is None:
        if after:
            raise _bad_cursor()
        return LocationConnection(edges=[], nodes=[], page_info=page_info([], False, after))
    identity = _identity(search)
    start = _decode_cursor(identity, after) if after else None
    context.depends_on(cache_tags.SQL_LOCATIONS, *([LOCATIONS_WITH_STATIONS] if search.with_stations else []))
    result_work = EDGE_WORK + (MATCH_WORK if search.text else 0)
    search_work = (work_of_text(search) + work_in_sql(search)) * (TEXT_PAGE_FACTOR if search.text else 1)
    work.spend(search_work + result_work * search.first)
    # One extra location is read, to learn whether there is a next page.
    results = await context.database.read(paging.page, search._replace(first=search.first + 1), start)
    is_suggestion = gives_suggestions(search)
    edges = [
        LocationEdge(
            cursor=_encode_cursor(identity, position),
            node=Location.from_record(location, is_suggestion=is_suggestion),
        )
        for position, location in results[: search.first]
    ]
    return LocationConnection(
        edges=edges,
        nodes=[edge.node for edge in edges],
        page_info=page_info([edge.cursor for edge in edges], len(results) > search.first, after),
    )


def _identity(search: Search) -> bytes:
    """Returns everything that decides the results and their order. The page size may change between pages."""
    filters = search.near, search.within, search.country, search.with_stations
    return msgspec.json.encode([search.text, sorted(search.commas), *filters])


def _encode_cursor(identity: bytes, position: Position) -> str:
    body = _NUMBERS.pack(position.key, position.attempt) + position.id.encode()
    return urlsafe_b64encode(blake2b(identity + body, digest_size=_CHECKSUM_BYTES).digest() + body).decode()


def _decode_cursor(identity: bytes, cursor: str) -> Position:
    checked_text("after", cursor, MAX_CURSOR_LENGTH)
    try:
        body = urlsafe_b64decode(cursor)[_CHECKSUM_BYTES:]
        key, attempt = _NUMBERS.unpack_from(body)
        position = Position(key, body[_NUMBERS.size :].decode(), attempt)
    except (ValueError, struct.error):
        raise _bad_cursor() from None
    if not (
        abs(key) < _MAX_KEY and position.id.isprintable() and _encode_cursor(identity, position) == cursor
    ):
        raise _bad_cursor()
    return position


def _bad_cursor() -> BadInputError:
    return BadInputError(
        "`after` is not a cursor of this search; give a page's `endCursor`, with the same text and filters"
    )
