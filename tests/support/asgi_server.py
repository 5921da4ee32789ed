"""Serves an ASGI app with Barograph's server on loopback, in the test's own event loop."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from dataclasses import replace

from barograph.serving.http.limits import ClientLimits
from barograph.serving.http.listener import listening
from core.settings import Settings

LIMITS = ClientLimits.from_settings(Settings.model_construct())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@asynccontextmanager
async def serving(app, path="/graphql", **limits):
    """Serves the app and yields the URL of `path`. Keyword arguments override the server's client limits."""
    async with listening(app, "127.0.0.1", 0, replace(LIMITS, **limits)) as listener:
        yield f"http://127.0.0.1:{listener.port}{path}"


async def next_event(response):
    """The name and data of the next server-sent event, or None when the stream has ended."""
    async with asyncio.timeout(10):
        while block := await response.content.readuntil(b"\n\n"):
            if not block.startswith(b":"):
                fields = dict(line.split(":", 1) for line in block.decode().strip().split("\n"))
                response.last_event_id = fields.get("id", "").strip()
                return fields["event"].strip(), json.loads(fields["data"]) if fields["data"] else None
    return None
