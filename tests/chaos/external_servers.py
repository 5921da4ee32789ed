"""Stubs of the external servers that Barograph calls in the chaos suite: a user's webhook, and a weather
provider that lists official warnings.
"""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web


class Gate:
    """Can block incoming requests, so that the calling worker is killed with a request in flight."""

    def __init__(self):
        self.has_waiter = asyncio.Event()
        self._open = asyncio.Event()
        self._open.set()

    @asynccontextmanager
    async def closed(self):
        self.has_waiter.clear()
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    async def enter(self):
        """Waits until the gate is open. Returns False if the request had to wait."""
        if self._open.is_set():
            return True
        self.has_waiter.set()
        await self._open.wait()
        return False


class ExternalServers:
    """One HTTP server that acts as both the webhook receiver and the weather provider."""

    def __init__(self):
        self.url = self.webhook_name = None
        self.webhook_gate, self.provider_gate = Gate(), Gate()
        self.delivered = {}
        """Alert events by `webhook-id`, the header that receivers are told to deduplicate on."""
        self.warnings = []

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.add_routes(
            [web.post("/webhooks/{name}", self._receive), web.get("/alerts/active", self._list_warnings)]
        )
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            await runner.cleanup()

    async def _receive(self, request):
        if request.match_info["name"] != self.webhook_name:
            return web.Response()
        event = (await request.json())["data"]
        if not await self.webhook_gate.enter():
            return web.Response(status=503)
        self.delivered.setdefault(request.headers["webhook-id"], event)
        return web.Response()

    async def _list_warnings(self, request):
        await self.provider_gate.enter()
        return web.json_response({"features": self.warnings})
