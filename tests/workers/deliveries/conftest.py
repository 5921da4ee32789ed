import asyncio
import json
from collections import defaultdict
from typing import NamedTuple

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.workers.deliveries.stand_ins import mail_server, running_services


class Received(NamedTuple):
    headers: dict
    body: bytes


class Receiver:
    """An HTTP server that records requests. It responds to each path with its `statuses` in turn, then with
    204.

    Requests to paths that start with /silent hang until `unblock` is set.
    """

    def __init__(self):
        self.requests = defaultdict(list)
        self.statuses = defaultdict(list)
        self.unblock = asyncio.Event()
        self.server = RawTestServer(self._handle, host="127.0.0.1")

    def url(self, path):
        return str(self.server.make_url(path))

    def cursors(self, path):
        return [int(json.loads(request.body)["data"]["cursor"]) for request in self.requests[path]]

    async def _handle(self, request):
        self.requests[request.path].append(Received(request.headers, await request.read()))
        if request.path.startswith("/silent"):
            await self.unblock.wait()
        if request.path == "/endless":
            response = web.StreamResponse()
            await response.prepare(request)
            while not self.unblock.is_set():
                await response.write(b"x" * 65536)
                await asyncio.sleep(0)
            return response
        statuses = self.statuses[request.path]
        headers = {"Location": "/elsewhere", "Set-Cookie": "a=b"}
        return web.Response(status=statuses.pop(0) if statuses else 204, headers=headers)


@pytest.fixture
async def receiver():
    server = Receiver()
    async with server.server:
        yield server
        server.unblock.set()


@pytest.fixture
async def services(monkeypatch):
    async with running_services(monkeypatch) as stand_in:
        yield stand_in


@pytest.fixture
async def mailbox():
    async with mail_server() as server:
        yield server
