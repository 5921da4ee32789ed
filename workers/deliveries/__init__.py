"""The `deliveries` worker: sends alert events to users' webhooks, Web Push devices and channels."""

from functools import partial

from core.clock import MINUTE, SECOND, Millis
from core.connections import Connections
from stores.deliveries import fanout
from workers.deliveries.deliverer import NAME, Deliverer
from workers.runtime.task_types import PeriodicJob, WorkerTask

MESSAGES_PER_DELETE = 200


def tasks(connections: Connections) -> list[WorkerTask]:
    return [
        PeriodicJob(f"{NAME}-sender", SECOND, lambda _: Deliverer(connections).run(), in_every_process=True),
        # `barograph status` knows from this job whether the worker is running anywhere.
        PeriodicJob(NAME, MINUTE, partial(delete_sent_messages, connections)),
    ]


async def delete_sent_messages(connections: Connections, _: Millis) -> None:
    while await connections.database.write(fanout.delete_sent_messages, MESSAGES_PER_DELETE):
        pass
