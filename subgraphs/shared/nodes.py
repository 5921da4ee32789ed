"""Relay's Node and PageInfo types, and global ids.

An id such as `post:7` consists of a type prefix and a key. The stores use only the key.
"""

from collections.abc import Sequence

import strawberry

from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text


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
    return checked_text("id", id, MAX_ID_LENGTH).removeprefix(f"{prefix}:")
