"""The posts that clients' ids stand for."""

import re
from collections.abc import Collection

from sqlalchemy import Connection

from stores.feed import posts


def post_number(key: str) -> int | None:
    """Parses a post's key. Leading zeros are rejected so that a post has only one key, and 15 digits stay
    below `posts.MAX_POST_ID`.
    """
    return int(key) if re.fullmatch("[1-9][0-9]{0,14}", key) else None


def by_post_keys(connection: Connection, keys: Collection[str]) -> dict[str, posts.Post]:
    by_number = posts.by_ids(connection, [number for key in keys if (number := post_number(key))])
    return {str(id): post for id, post in by_number.items()}
