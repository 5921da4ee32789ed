"""Gives a gateway its persisted queries, and keeps partners' operations up to date."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from barograph.serving.process import Process
from core.settings import Settings
from core.tasks import keep_running
from gateway.persisted import Documents
from gateway.persisted.registered import RegisteredOperations

if TYPE_CHECKING:
    from core.connections import Connections

OPERATIONS_REFRESH_SECONDS = 1.0


def documents(process: Process, settings: Settings, connections: "Connections | None") -> Documents:
    """Builds the store of persisted queries. With a database, it also polls for partners' registered
    operations.
    """
    if connections is None:
        return Documents(settings)
    from stores import persisted

    read = connections.database.read
    registered = RegisteredOperations(
        lambda: read(persisted.revisions), lambda partner: read(persisted.texts_of, partner)
    )
    process.start(keep_running("following partners' operations", partial(_refresh_operations, registered)))
    return Documents(settings, registered)


async def _refresh_operations(registered: RegisteredOperations) -> None:
    await registered.refresh()
    await asyncio.sleep(OPERATIONS_REFRESH_SECONDS)
