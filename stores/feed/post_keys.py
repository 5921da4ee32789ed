"""Stores the idempotency keys with which users have created posts, so that a retry creates no second post.

A key never expires, because a client may retry from a draft of any age. A transaction that adds a key must
hold the user's lock, which makes concurrent retries wait for the first.
"""

from hashlib import blake2b
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table, Text

from core.database import rows
from core.database.base import Key, metadata

MAX_KEY_LENGTH = 255

post_keys = Table(
    "post_keys",
    metadata,
    Column("user", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    Column("post", BigInteger, nullable=False, index=True),
    Column("digest", Text),
)


class UsedKey(NamedTuple):
    post: int
    digest: str | None
    """The `content_digest` of the request that created the post, or None once the post is deleted."""


def content_digest(text: str, location: str | None, sharing: str | None) -> str:
    return blake2b(msgspec.json.encode([text, location, sharing]), digest_size=16).hexdigest()


def find(connection: Connection, user: str, key: str) -> UsedKey | None:
    found = rows.get(connection, post_keys, [(user, key)])
    return UsedKey(found[0].post, found[0].digest) if found else None


def add(connection: Connection, user: str, key: str, used: UsedKey) -> None:
    rows.put_new(connection, post_keys, [(user, key, *used)])


def forget_content(connection: Connection, post: int) -> None:
    """Erases a deleted post's digest. Its key stays, so that a late retry cannot bring the post back."""
    connection.execute(post_keys.update().where(post_keys.c.post == post).values(digest=None))


def forget_user(connection: Connection, user: str) -> None:
    rows.remove(connection, post_keys, [(user,)], by=("user",))
