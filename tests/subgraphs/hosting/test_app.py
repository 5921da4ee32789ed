"""The HTTP endpoint that serves a subgraph to a gateway in another process."""

import aiohttp
import pytest

from core.security.subgraph_tokens import TokenSigner
from subgraphs.hosting.app import SubgraphApp
from tests.subgraphs.hosting.shelf import SECRET, Shelf
from tests.support.asgi_server import serving

RENAME = {"query": 'mutation { rename(title: "Dubliners") { title } }'}


@pytest.mark.parametrize("accept", ["application/json", "text/event-stream"])
async def test_a_request_without_a_valid_token_is_rejected_and_has_no_effect(accept):
    shelf = Shelf()
    bad_credentials = [
        {},
        {"authorization": "Bearer"},
        {"authorization": f"Bearer {TokenSigner('x' * 32).token()}"},
    ]
    async with serving(SubgraphApp(shelf.subgraph, SECRET)) as url, aiohttp.ClientSession() as http:
        for headers in bad_credentials:
            async with http.post(url, json=RENAME, headers={"accept": accept, **headers}) as response:
                assert (response.status, response.headers["www-authenticate"]) == (401, "Bearer")
    assert shelf.titles["1"] == "Emma"


async def test_a_request_with_a_valid_token_must_be_a_post_with_a_query():
    headers = {"authorization": f"Bearer {TokenSigner(SECRET).token()}"}
    app = SubgraphApp(Shelf().subgraph, SECRET)
    async with serving(app) as url, aiohttp.ClientSession(headers=headers) as http:
        async with http.post(url, json=RENAME) as response:
            assert await response.json() == {"data": {"rename": {"title": "Dubliners"}}}
        async with http.get(url, params=RENAME) as response:
            assert response.status == 405
        for body in ({"query": 1}, {"documentId": "abc"}):
            async with http.post(url, json=body) as response:
                assert response.status == 400
