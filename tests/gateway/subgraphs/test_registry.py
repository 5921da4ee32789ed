import asyncio
from types import SimpleNamespace

import pytest

from barograph.wiring.assembly import LONGER_MUTATION_TIMEOUTS
from core.clock import SECOND
from core.http.asgi import respond
from core.settings import Settings
from gateway.subgraphs.protocol import Caller, SubgraphUnavailableError
from gateway.subgraphs.registry import BuiltInSubgraph, SubgraphRegistry
from subgraphs.alert.channels import MAX_TEST_WAIT
from tests.support.asgi_server import serving


class SlowSubgraph:
    """Answers, in process or over HTTP, only once `may_answer` is set."""

    def __init__(self):
        self.may_answer = asyncio.Event()

    async def fetch(self, query, variables, caller, *, mutation):
        await self.may_answer.wait()
        return {"data": {}}

    async def __call__(self, scope, receive, send):
        await self.may_answer.wait()
        await respond(send, 200, b'{"data": {}}')


@pytest.mark.parametrize("is_remote", [False, True])
async def test_a_mutation_may_take_longer_than_a_query(is_remote):
    slow = SlowSubgraph()
    async with serving(slow) as url:
        settings = Settings(subgraph_timeout=0.05, subgraph_urls={"alert": url} if is_remote else {})
        built_in = BuiltInSubgraph(lambda: slow, lambda _: "token", min_mutation_timeout=60)
        registry = SubgraphRegistry(settings, {"alert": built_in})
        client = registry.clients_for(SimpleNamespace(subgraph_urls={"alert": ""}))["alert"]
        mutation = asyncio.create_task(client.fetch("mutation { a }", {}, Caller(), mutation=True))
        try:
            for _ in range(2):
                with pytest.raises(SubgraphUnavailableError):
                    await client.fetch("{ a }", {}, Caller(), mutation=False)
        finally:
            slow.may_answer.set()
        assert await mutation == {"data": {}}
        await registry.close()


def test_the_gateway_waits_longer_than_a_channels_test():
    assert LONGER_MUTATION_TIMEOUTS["alert"] * SECOND > MAX_TEST_WAIT
