"""Looks up locations and posts by the ids that clients send. A post's key is its id without `post:`."""

import re
from collections.abc import Collection

from sqlalchemy import Connection

from stores import locations
from stores.feed import posts
from stores.locations import Location, points
from subgraphs.shared.errors import not_found


def require_locations(connection: Connection, ids: Collection[str]) -> list[Location]:
    """Returns the locations, or raises NOT_FOUND if any id is unknown, or BAD_USER_INPUT for a bad point.

    Use this function where ignoring a mistyped id would leave the client waiting for events that never come.
    """
    by_id = locations.by_client_ids(connection, ids)
    for id in ids:
        if id not in by_id:
            points.check_id(id)
            raise not_found(f"There is no location {id!r:.80}; find its id with `locations(search:)`.")
    return [by_id[id] for id in ids]


def posts_by_keys(connection: Connection, keys: Collection[str]) -> dict[str, posts.Post]:
    by_number = posts.by_ids(connection, [number for key in keys if (number := post_number(key))])
    return {str(id): post for id, post in by_number.items()}


def post_number(key: str) -> int | None:
    """Returns the number in a post's key, or None if the key is invalid.

    Leading zeros are rejected so that a post has only one key. 15 digits stay below `posts.MAX_POST_ID`.
    """
    return int(key) if re.fullmatch("[1-9][0-9]{0,14}", key) else None
