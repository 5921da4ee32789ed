"""Relay's Node and PageInfo types, validation of ids and other arguments, and look-ups by the ids that
clients send.

An id such as post:7 consists of a type prefix and a key. The stores use only the key.
"""

import re
from collections.abc import Collection, Sequence

import strawberry
from sqlalchemy import Connection

from core.errors import BadInputError
from stores import locations
from stores.feed import posts
from stores.locations import Kind, Location
from subgraphs.shared.errors import not_found

MAX_ID = 200


@strawberry.interface(
    description="An object with a globally unique id, as in Relay. A location's id has no prefix.\n"
    "Other ids start with their type (`station:reef`, `user:…`, `post:…`, `alert:…`).\n"
    "The prefix is optional in an argument that accepts only one type, such as `station(id:)`."
)
class Node:
    id: strawberry.ID


@strawberry.federation.type(shareable=True)
class PageInfo:
    has_next_page: bool
    has_previous_page: bool
    start_cursor: str | None
    end_cursor: str | None


def page_info(cursors: Sequence[str], has_next: bool, after: str | None) -> PageInfo:
    return PageInfo(
        has_next_page=has_next,
        has_previous_page=after is not None,
        start_cursor=cursors[0] if cursors else None,
        end_cursor=cursors[-1] if cursors else None,
    )


def node_id(prefix: str, key: str) -> strawberry.ID:
    return strawberry.ID(f"{prefix}:{key}")


def node_key(prefix: str, id: str) -> str:
    """Returns the stored key for a client's id, in which the type prefix is optional."""
    return checked_text("id", id, MAX_ID).removeprefix(f"{prefix}:")


def checked_text(name: str, text: str, max_length: int) -> str:
    if len(text) > max_length:
        raise BadInputError(f"`{name}` is longer than {max_length} characters")
    # Postgres rejects NUL and SQLite accepts it, but embedded and cluster mode must respond in the same way.
    if "\0" in text:
        raise BadInputError(f"`{name}` holds a NUL character")
    return text


def checked_range(name: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise BadInputError(f"`{name}` must be from {lowest:,} to {highest:,}, not {value:,}")


def locations_by_client_ids(connection: Connection, ids: Collection[str]) -> dict[str, Location]:
    """Looks up locations by the ids that a client sent. An airport's ICAO code may be in any letter case."""
    exact = locations.by_ids(connection, ids)
    upper_case = {id: id.upper() for id in ids if id not in exact and id.isascii()}
    airports = locations.by_ids(connection, upper_case.values())
    return exact | {
        id: airports[code]
        for id, code in upper_case.items()
        if code in airports and airports[code].kind is Kind.AIRPORT
    }


def require_locations(connection: Connection, ids: Collection[str]) -> list[Location]:
    """Returns the locations, or raises NOT_FOUND. Use it where ignoring a mistyped id would leave the client
    waiting for events that never come.
    """
    by_id = locations_by_client_ids(connection, ids)
    for id in ids:
        if id not in by_id:
            raise not_found(f"There is no location {id!r:.80}; find its id with `locations(search:)`.")
    return [by_id[id] for id in ids]


def post_number(key: str) -> int | None:
    """Parses a post's key. Leading zeros are rejected so that a post has only one key, and 15 digits stay
    below `posts.MAX_POST_ID`.
    """
    return int(key) if re.fullmatch("[1-9][0-9]{0,14}", key) else None


def posts_by_keys(connection: Connection, keys: Collection[str]) -> dict[str, posts.Post]:
    by_number = posts.by_ids(connection, [number for key in keys if (number := post_number(key))])
    return {str(id): post for id, post in by_number.items()}
