"""Resolvers receive the caller's identity, and mutations run to completion, both in process and over HTTP."""

import asyncio
from contextlib import aclosing

import aiohttp
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey

from core.clock import now
from core.http.graphql import Caller
from core.security.identity import Identity
from core.security.subgraph_tokens import LIFETIME, TokenSigner
from gateway.engine import Engine
from gateway.subgraphs.remote import RemoteSubgraph
from gateway.supergraph import Supergraph
from subgraphs.hosting.app import SubgraphApp
from tests.gateway import port
from tests.subgraphs.hosting.shelf import SECRET, Shelf
from tests.support.asgi_server import serving

ANN = Identity("user:ann", 2**50)
SUPERGRAPH = (
    port.SDL.partition("enum join__Graph")[0]
    + """
    enum join__Graph { SHELF @join__graph(name: "shelf", url: "") }
    type Query @join__type(graph: SHELF) { book: Book! }
    type Mutation @join__type(graph: SHELF) { rename(title: String!): Book! }
    type Book @join__type(graph: SHELF) { title: String }
    """
)


@pytest.fixture
def shelf():
    return Shelf()


@pytest.fixture(params=["in process", "over HTTP"])
async def subgraph(request, shelf):
    if request.param == "in process":
        yield shelf.subgraph
        return
    async with serving(SubgraphApp(shelf.subgraph, SECRET)) as url:
        remote = RemoteSubgraph(url, TokenSigner(SECRET).token)
        yield remote
        await remote.close()


@pytest.mark.parametrize("query", ["{ book { reader } }", 'mutation { book: rename(title: "") { reader } }'])
async def test_a_resolver_knows_the_caller_whatever_header_the_client_sent(subgraph, query):
    headers = {"Authorization": f"Bearer {TokenSigner(SECRET).token(Identity('user:bob', 2**50))}"}
    for identity, reader in [(ANN, "user:ann"), (None, None)]:
        response = await subgraph.fetch(query, {}, Caller(headers, identity), mutation=query[0] == "m")
        assert response == {"data": {"book": {"reader": reader}}}


async def test_each_event_of_a_subscription_knows_the_caller(subgraph, shelf):
    events = subgraph.subscribe("subscription { news { reader } }", {}, Caller(identity=ANN))
    async with aclosing(events):
        for book in "12":
            shelf.news.put_nowait(book)
            assert await anext(events) == {"data": {"news": {"reader": "user:ann"}}}


async def test_a_mutation_completes_after_its_caller_is_cancelled(subgraph, shelf):
    query = 'mutation { renameSlowly(title: "Sanditon") { id } }'
    waiting = asyncio.create_task(subgraph.fetch(query, {}, Caller(), mutation=True))
    await shelf.writing.wait()
    waiting.cancel()
    await asyncio.wait([waiting])
    shelf.may_write.set()
    await asyncio.wait_for(shelf.written.wait(), 30)
    assert shelf.titles["1"] == "Sanditon"


async def test_each_mutation_field_gets_fresh_loaders(subgraph):
    engine = Engine(Supergraph.parse(SUPERGRAPH), {"shelf": subgraph})
    operation = engine.prepare('mutation { a: rename(title: "A") { title } b: rename(title: "B") { title } }')
    assert await engine.execute(operation, {}, Caller()) == {
        "data": {"a": {"title": "A"}, "b": {"title": "B"}}
    }


async def test_an_access_token_or_an_expired_internal_token_is_rejected(shelf):
    claims = {"sub": "ann", "aud": "barograph:subgraphs", "exp": 2**40}
    access = jwt.encode({"alg": "ES256"}, claims, ECKey.generate_key("P-256"))
    expired = TokenSigner(SECRET, lambda: now() - LIFETIME).token(ANN)
    async with serving(SubgraphApp(shelf.subgraph, SECRET)) as url, aiohttp.ClientSession() as http:
        for token in (access, expired):
            headers = {"authorization": f"Bearer {token}"}
            async with http.post(url, json={"query": "{ book { id } }"}, headers=headers) as reply:
                assert reply.status == 401
