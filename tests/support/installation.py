"""Runs a complete Barograph installation on the test's own event loop, as `barograph serve` would."""

from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict

from barograph.admin.installation import open_installation
from barograph.serving.http.limits import ClientLimits
from barograph.serving.process import Process
from barograph.wiring.assembly import add_roles
from barograph.wiring.roles import parse_roles
from core.connections import DATABASE_FILE
from tests.support import seeded_locations
from tests.support.asgi_server import serving
from tests.support.deployment import open_client


class RunningInstallation:
    """A running installation's URL, its connections, and an API client for it."""

    def __init__(self, url, connections, client):
        self.url, self.connections, self.client = url, connections, client
        self.port = int(url.rpartition(":")[2])

    async def auth_headers(self, subject, scopes=()):
        """Issues a token for the user `subject`, and returns it as an Authorization header."""
        from barograph.admin import tokens

        return {"Authorization": f"Bearer {await tokens.issue(self.connections, subject, scopes)}"}


@asynccontextmanager
async def installation(settings, roles=()):
    """Runs the given roles (gateway, worker and so on), or all of them by default.

    Rate limits are off unless `settings` sets them.
    """
    settings = settings.unlimited_unless_set()
    if "subgraph_timeout" not in settings.model_fields_set:
        # The subgraphs share this event loop with the test, and the machine with other tests, so they need a
        # longer timeout.
        settings = settings.model_copy(update={"subgraph_timeout": 20})
    if not settings.database_url and not (settings.data / DATABASE_FILE).exists():
        await seeded_locations.copy_to_sqlite(settings.data)
    async with AsyncExitStack() as resources:
        connections = await resources.enter_async_context(open_installation(settings))
        process = Process(resources)
        await add_roles(process, connections, parse_roles(roles))
        limits = asdict(ClientLimits.from_settings(settings))
        url = await resources.enter_async_context(serving(process, path="", **limits))
        for close in process.stream_closers:
            resources.callback(close)
        yield RunningInstallation(url, connections, await resources.enter_async_context(open_client(url)))
