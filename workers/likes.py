"""The `likes` worker: updates the posts' like counts in batches, and removes the likes of deleted posts."""

from functools import partial

from sqlalchemy import Connection

from core import changes
from core.clock import HOUR, Millis
from core.connections import Connections
from core.log.base import Message
from stores.feed import likes
from workers.kinds import Part, PeriodicJob, SqlConsumer

NAME = "likes"


def parts(connections: Connections) -> list[Part]:
    return [
        SqlConsumer(NAME, likes.LIKES, apply),
        PeriodicJob("likes-sweep", HOUR, partial(sweep, connections)),
    ]


def apply(connection: Connection, events: list[likes.LikeChanged]) -> list[Message]:
    return changes.announce(changes.tag("post", str(id)) for id in likes.count(connection, events))


async def sweep(connections: Connections, now: Millis) -> None:
    while deleted := await connections.database.read(likes.of_deleted_posts):
        for post in deleted:
            while await connections.database.write(likes.remove_some, post):
                pass
