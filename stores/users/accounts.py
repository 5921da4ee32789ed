"""Deletes a user's account from every table, in one transaction.

By convention, a column that refers to a user is called `user` or ends in `_user`, and contains the user's
key: their id without the prefix `user:`. A test finds such columns by name, and fails until their store is
listed in `USER_DATA_DELETERS`.
"""

from collections.abc import Callable

from sqlalchemy import Connection

from core import clock
from core.database import rows
from core.events import changes
from core.log.base import EventLog
from stores.alerts import areas, private, rules, subscriptions
from stores.deliveries import queue
from stores.feed import follows, likes, post_keys, posts, tags, timelines
from stores.users import profiles, saved_locations

USER_DATA_DELETERS: tuple[Callable[[Connection, str], None], ...] = (
    saved_locations.forget_user,
    subscriptions.forget_user,
    rules.forget_user,
    areas.forget_user,
    private.forget_user,
    queue.forget_user,
    likes.forget_user,
    posts.forget_user,
    post_keys.forget_user,
    follows.forget_user,
    timelines.forget_user,
    profiles.forget_user,
)


def delete(connection: Connection, log: EventLog, user_key: str) -> None:
    # The user's other transactions take this lock too, so none can add a row during the deletion.
    profiles.lock(connection, user_key)
    post_locations = posts.locations_by_author(connection, user_key)
    feed_tags = _feed_cache_tags(connection, user_key, post_locations)
    log.stage(connection, tags.replace(connection, post_locations, ()).trending_messages(clock.now()))
    for forget_user in USER_DATA_DELETERS:
        forget_user(connection, user_key)
    # If the transaction commits, these messages evict the cached responses that have any of these tags.
    log.stage(connection, changes.change_messages([changes.tag("user", user_key), *feed_tags]))


def _feed_cache_tags(
    connection: Connection, user_key: str, post_locations: dict[int, str | None]
) -> list[str]:
    """Returns the cache tags of the user's posts, of the posts they liked and of the users they follow."""
    cache_tags = [
        tag for id, location in post_locations.items() for tag in posts.change_tags(id, user_key, location)
    ]
    liked = rows.get(connection, likes.likes, [(user_key,)], by=("user",))
    cache_tags += [changes.tag("post", str(row.post)) for row in liked]
    return cache_tags + [changes.tag("user", author) for author in follows.followed_by(connection, user_key)]
