"""Fixtures that start the HTTP server with chosen limits (`listen`) and open raw connections to it
(`connect`).
"""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest
import uvloop

from barograph.serving.http.listener import listening
from tests.connections.clients import RawClient
from tests.support.asgi_server import LIMITS


def pytest_asyncio_loop_factories(config, item):
    """Runs these tests on uvloop, as in production, because transports behave differently on other event
    loops.
    """
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
async def resources():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def connect(resources):
    async def connect(port, initial_bytes=b""):
        client = RawClient(*await asyncio.open_connection("127.0.0.1", port))
        resources.callback(client.disconnect)
        client.send(initial_bytes)
        return client

    return connect


@pytest.fixture
def listen(resources, monkeypatch):
    monkeypatch.setattr("barograph.serving.http.pool.CHECK_SECONDS", 0.02)

    def listen(app, **limits):
        return resources.enter_async_context(listening(app, "127.0.0.1", 0, replace(LIMITS, **limits)))

    return listen
