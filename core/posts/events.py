"""The `posts` topic: what changes whose feed a post belongs in. Users are named by their keys."""

import msgspec

from core.log.base import Topic


class Posted(msgspec.Struct, frozen=True, tag="posted"):
    post: int
    author: str


class Deleted(msgspec.Struct, frozen=True, tag="deleted"):
    post: int
    author: str


class Followed(msgspec.Struct, frozen=True, tag="followed"):
    follower: str
    author: str


class Unfollowed(msgspec.Struct, frozen=True, tag="unfollowed"):
    follower: str
    author: str


PostEvent = Posted | Deleted | Followed | Unfollowed

POSTS = Topic("posts", msgspec.json.Decoder(list[PostEvent]))
"""Messages are keyed by author, so that an author's posts, follows and unfollows stay in order."""
