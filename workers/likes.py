"""The `likes` worker: updates the posts' like counts in batches, and removes the likes of deleted posts."""

from functools import partial

from sqlalchemy import Connection

from core.clock import HOUR, Millis
from core.connections import Connections
from core.events import changes
from core.log.base import Message
from stores.feed import likes
from workers.runtime.task_types import PeriodicJob, SqlConsumer, WorkerTask

NAME = "likes"


def tasks(connections: Connections) -> list[WorkerTask]:
    return [
        SqlConsumer(NAME, likes.LIKES, apply),
        PeriodicJob("likes-sweep", HOUR, partial(sweep, connections)),
    ]


def apply(connection: Connection, events: list[likes.LikeChanged]) -> list[Message]:
    """Updates the like counts, and returns the messages that evict the changed posts from caches."""
    return changes.change_messages(
        changes.tag("post", str(id)) for id in likes.update_counts(connection, events)
    )


async def sweep(connections: Connections, now: Millis) -> None:
    """Removes the likes of deleted posts, one small batch per transaction."""
    while deleted_ids := await connections.database.read(likes.deleted_post_ids):
        for post in deleted_ids:
            while await connections.database.write(likes.remove_batch, post):
                pass
