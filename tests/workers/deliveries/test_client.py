import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp.abc import AbstractResolver

from core.security.destinations import parse_networks
from workers.deliveries.client import Client


class FakeResolver(AbstractResolver):
    def __init__(self, *hosts):
        self.hosts = hosts

    async def resolve(self, host, port=0, family=socket.AF_INET):
        families = {address: socket.AF_INET6 if ":" in address else socket.AF_INET for address in self.hosts}
        return [
            {"hostname": host, "host": address, "port": port, "family": kind, "proto": 0, "flags": 0}
            for address, kind in families.items()
        ]

    async def close(self):
        pass


@asynccontextmanager
async def open_client(allowed=("127.0.0.1",), seconds=30, resolver=None):
    client = Client(parse_networks(allowed), seconds, resolver)
    try:
        yield lambda url: client.post(url, {}, b"{}")
    finally:
        await client.close()


@pytest.mark.parametrize("resolved", ["127.0.0.1", "::ffff:127.0.0.1"])
@pytest.mark.parametrize("host", ["hooks.test", "127.0.0.1"])
async def test_no_connection_is_made_to_a_forbidden_address(receiver, host, resolved):
    async with open_client(allowed=(), resolver=FakeResolver(resolved)) as post:
        result = await post(f"http://{host}:{receiver.server.port}/a")
    assert (result.status, "is not public" in result.summary, receiver.requests) == (None, True, {})


async def test_the_resolved_address_is_checked_on_every_connection(receiver):
    resolver, url = FakeResolver("127.0.0.1"), f"http://hooks.test:{receiver.server.port}/a"
    async with open_client(resolver=resolver) as post:
        assert (await post(url)).status == 204
        resolver.hosts = ("127.0.0.2",)
        assert "127.0.0.2 is not public" in (await post(url.replace("hooks", "rebound"))).detail


async def test_redirects_cookies_and_the_response_body_are_ignored(receiver):
    receiver.statuses["/a"] = [307]
    base = f"http://localhost:{receiver.server.port}"
    async with open_client() as post:
        statuses = [(await post(base + path)).status for path in ("/a", "/a", "/endless")]
    assert (statuses, set(receiver.requests)) == ([307, 204, 200], {"/a", "/endless"})
    assert "Cookie" not in receiver.requests["/a"][1].headers


async def test_a_request_without_a_response_times_out(receiver):
    async with open_client(seconds=0.05) as post:
        assert (await post(receiver.url("/silent"))).summary == "it did not answer within 0.05 s"
