"""The database writes behind the feed's mutations.

Each mutation is one transaction, which commits the change together with its messages: events on the `posts`
topic, counts of hashtags, and cache tags, which name the cached data to invalidate. A key is a post's or
user's id without its type prefix.
"""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from core.clock import Millis
from core.errors import BadInputError
from core.events import changes
from core.events.posts import (
    POSTS,
    Deleted,
    Followed,
    Posted,
    Unfollowed,
    extract_hashtags,
    validate_post_text,
)
from core.log.base import EventLog, Message
from core.security.identity import Identity
from stores.feed import follows, likes, post_keys, posts, timelines
from stores.feed.post_keys import UsedKey
from stores.feed.posts import Post
from stores.users import profiles
from subgraphs.shared.errors import forbidden, limit_exceeded, not_found
from subgraphs.shared.lookups import posts_by_keys, require_locations

# The most different hashtags that one post can add to the trending counts, however often it is edited.
MAX_COUNTED_TAGS = 100


class FeedWriter:
    """Performs one mutation for one caller inside an open transaction."""

    def __init__(self, connection: Connection, log: EventLog, caller: Identity, now: Millis) -> None:
        self._connection = connection
        self._log = log
        self._caller = caller
        self._now = now
        self._cache_tags: list[str] = []

    def create(
        self, text: str, location: str | None, sharing: str | None, idempotency_key: str | None
    ) -> Post:
        """Creates a post. `sharing` is the key of the post that it shares (reposts), if any."""
        validate_post_text(text, is_share=sharing is not None)
        self._begin()
        digest = post_keys.content_digest(text, location, sharing)
        # This comes before the lookups, so a retry succeeds even if the shared post has been deleted since.
        if idempotency_key and (used := post_keys.find(self._connection, self._caller.key, idempotency_key)):
            return self._created_earlier(used, digest)
        location_id = None if location is None else require_locations(self._connection, [location])[0].id
        shared = None if sharing is None else self._require_post(sharing).id
        post = Post(posts.next_id(self._connection), self._caller.key, text, location_id, shared, self._now)
        if idempotency_key:
            post_keys.add(self._connection, self._caller.key, idempotency_key, UsedKey(post.id, digest))
        return self._save(post, POSTS.messages(post.author, [Posted(post.id, post.author)]))

    def edit(self, key: str, text: str) -> Post:
        self._begin()
        post = self._require_post(key)
        if post.author != self._caller.key:
            raise forbidden("Only its author may edit a post.")
        if validate_post_text(text, is_share=post.sharing is not None) == post.text:
            return post
        # Each version has a later time than the last, because that time identifies its hashtags' counts.
        return self._save(replace(post, text=text, edited_at=max(self._now, post.written_at + 1)))

    def delete(self, key: str) -> Post:
        post = self._require_post(key)
        if post.author != self._caller.key and not self._caller.is_operator:
            raise forbidden("Only its author or an operator may delete a post.")
        # Taking the author's lock keeps a concurrent edit from recreating the post.
        self._begin(post.author)
        withdrawals = posts.remove(self._connection, post.id).trending_messages(self._now)
        self._cache_tags += posts.change_tags(post.id, post.author, post.location)
        self._stage_messages([*POSTS.messages(post.author, [Deleted(post.id, post.author)]), *withdrawals])
        return post

    def like(self, key: str, liked: bool) -> Post:
        self._begin()
        post = self._require_post(key)
        likes.record(self._connection, self._log, self._caller.key, post.id, liked, self._now)
        self._stage_messages()
        return post

    def follow(self, author: str, following: bool) -> None:
        follower = self._caller.key
        self._begin(author)
        if not profiles.by_keys(self._connection, [author]):
            raise not_found(f"There is no user {author!r:.80}; give the id of a post's `author`.")
        if following == bool(follows.existing_pairs(self._connection, [(follower, author)])):
            self._stage_messages()
            return
        if not following:
            follows.remove(self._connection, follower, author)
        elif not follows.add(self._connection, follower, author):
            raise limit_exceeded(
                f"You can follow at most {follows.MAX_FOLLOWED:,} users; unfollow one first."
            )
        timelines.invalidate(self._connection, follower)
        self._cache_tags.append(changes.tag("user", author))
        self._stage_messages(
            POSTS.messages(author, [(Followed if following else Unfollowed)(follower, author)])
        )

    def _begin(self, *other_users: str) -> None:
        """Locks the caller and the given users, and creates the caller's profile if it is missing."""
        # `ensure` locks the caller. Several users are locked together first, so that two writes cannot
        # deadlock.
        if other_users:
            profiles.lock(self._connection, self._caller.key, *other_users)
        if profiles.ensure(self._connection, self._caller, self._now):
            self._cache_tags.append(changes.tag("user", self._caller.key))

    def _stage_messages(self, messages: Sequence[Message] = ()) -> None:
        """Adds the messages and the cache invalidations to the transaction's outbox."""
        self._log.stage(self._connection, [*messages, *changes.change_messages(self._cache_tags)])

    def _require_post(self, key: str) -> Post:
        if post := posts_by_keys(self._connection, [key]).get(key):
            return post
        raise not_found(f"There is no post {key!r:.80}; it may have been deleted.")

    def _created_earlier(self, used: UsedKey, digest: str) -> Post:
        """Returns the post that an earlier request with the same idempotency key and content created."""
        post = posts.by_ids(self._connection, [used.post]).get(used.post)
        if not post:
            raise not_found(
                "The post with this idempotency key has been deleted; use a new key to post again."
            )
        if used.digest != digest:
            raise BadInputError(
                f"this idempotency key already created post:{post.id}, with other content; "
                "edit that post, or use a new key for a second one"
            )
        return post

    def _save(self, post: Post, messages: Sequence[Message] = ()) -> Post:
        """Stores the post, and updates the trending counts of the hashtags that it gains and loses."""
        counted = post.counted_tags.split()
        new_hashtags = [tag for tag in extract_hashtags(post.text) if tag not in counted][
            : MAX_COUNTED_TAGS - len(counted)
        ]
        post = replace(post, counted_tags=" ".join(counted + new_hashtags))
        tag_changes = posts.put(self._connection, [post])
        self._cache_tags += posts.change_tags(post.id, post.author, post.location)
        self._stage_messages([*messages, *tag_changes.trending_messages(self._now)])
        return post
