"""Runs a complete Barograph installation on the test's own event loop, wired in the same way as by `barograph
serve`.
"""

from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict

from barograph.installation import opened
from barograph.roles import parse_roles
from barograph.serving.http.limits import ClientLimits
from barograph.serving.process import Process
from barograph.wiring.assembling import add_roles
from core.connections import DATABASE_FILE
from tests import places
from tests.serving import serving
from tests.system.deployment import client_of


class Site:
    """A running installation's URL, its connections, and an API client for it."""

    def __init__(self, url, connections, client):
        self.url, self.connections, self.client = url, connections, client
        self.port = int(url.rpartition(":")[2])

    async def headers_of(self, subject, scopes=()):
        """Issues a token for the user `subject`, and returns it as an Authorization header."""
        from barograph import tokens

        return {"Authorization": f"Bearer {await tokens.issue(self.connections, subject, scopes)}"}


@asynccontextmanager
async def installation(settings, roles=()):
    """Runs the given roles, or all roles by default. Rate limits are off unless `settings` sets them."""
    settings = settings.unlimited_unless_set()
    if "subgraph_timeout" not in settings.model_fields_set:
        # The subgraphs share this event loop with the test, and the machine with other tests, so they need a
        # longer timeout.
        settings = settings.model_copy(update={"subgraph_timeout": 20})
    if not settings.database_url and not (settings.data / DATABASE_FILE).exists():
        await places.copy_to_sqlite(settings.data)
    async with AsyncExitStack() as resources:
        connections = await resources.enter_async_context(opened(settings))
        process = Process(resources)
        await add_roles(process, connections, parse_roles(roles))
        limits = asdict(ClientLimits.of(settings))
        url = await resources.enter_async_context(serving(process, path="", **limits))
        for close in process.stream_closers:
            resources.callback(close)
        yield Site(url, connections, await resources.enter_async_context(client_of(url)))
