import asyncio
import gzip
from contextlib import asynccontextmanager

import pytest

from core.http.asgi import header, respond
from core.security.subgraph_tokens import TokenSigner
from gateway.subgraphs.protocol import Caller, SubgraphUnavailableError
from gateway.subgraphs.remote import RemoteSubgraph
from subgraphs.hosting.app import SubgraphApp
from tests.subgraphs.hosting.shelf import SECRET, Shelf
from tests.support.asgi_server import free_port, serving

NEWS = "subscription { news { title } }"
JSON = b"application/json"
EVENTS = b"text/event-stream"


@asynccontextmanager
async def remote_to(app, secret=SECRET, **options):
    async with serving(app) as url:
        remote = RemoteSubgraph(url, TokenSigner(secret).token, **options)
        try:
            yield remote
        finally:
            await remote.close()


def responding(status, body, content_type=JSON, headers=()):
    async def app(scope, receive, send):
        await respond(send, status, body, content_type, headers)

    return app


async def fetch(remote, query="{ book { title } }", variables=None, **headers):
    return await remote.fetch(query, variables or {}, Caller(headers), mutation=False)


async def events_of(remote):
    return [event async for event in remote.subscribe(NEWS, {}, Caller())]


async def test_a_fetch_over_http_equals_the_same_in_process():
    shelf = Shelf()
    query, variables = 'query($v: JSON) { echo(value: $v) fail(how: "input") }', {"v": {"город": [1, None]}}
    async with remote_to(SubgraphApp(shelf.subgraph, SECRET)) as remote:
        response = await fetch(remote, query, variables)
    assert response == await fetch(shelf.subgraph, query, variables)
    assert response["data"] == {"echo": variables["v"], "fail": None}


async def test_a_wrong_secret_makes_the_subgraph_unavailable():
    async with remote_to(SubgraphApp(Shelf().subgraph, SECRET), secret="x" * 32) as remote:
        with pytest.raises(SubgraphUnavailableError, match="401"):
            await fetch(remote)
        with pytest.raises(SubgraphUnavailableError, match="401"):
            await events_of(remote)


async def test_a_callers_headers_are_passed_on_but_cannot_replace_the_token():
    seen = []

    async def app(scope, receive, send):
        seen.append(scope)
        await respond(send, 200, b'{"data": {}}')

    async with remote_to(app) as remote:
        await fetch(remote, Authorization="Bearer mine", Tenant="a")
    assert header(seen[0], b"tenant") == "a"
    assert "mine" not in str(seen[0]["headers"])


async def test_a_subgraph_that_is_not_listening_is_unavailable():
    remote = RemoteSubgraph(f"http://127.0.0.1:{free_port()}/graphql")
    with pytest.raises(SubgraphUnavailableError):
        await fetch(remote)
    await remote.close()


async def test_a_silent_subgraph_times_out():
    async def silent(scope, receive, send):
        while (await receive())["type"] != "http.disconnect":
            pass

    async with remote_to(silent, timeout=0.05) as remote:
        for call in (fetch, events_of):
            with pytest.raises(SubgraphUnavailableError, match="in time"):
                await call(remote)


LARGE = b'{"data": {"a": "%b"}}' % (b"x" * 2000)


@pytest.mark.parametrize(
    ("app", "reason"),
    [
        (responding(502, b'{"errors": [{"message": "a proxy"}]}'), "HTTP 502"),
        (responding(307, b"", headers=[(b"location", b"/elsewhere")]), "HTTP 307"),
        (responding(200, b"<html>"), "not a JSON object"),
        (responding(200, b"[]"), "not a JSON object"),
        (responding(200, b"{}"), "not made of"),
        (responding(200, b'{"data": 1}'), "not made of"),
        (responding(200, b'{"data": {}, "errors": "no"}'), "not made of"),
        (responding(200, LARGE), "larger than"),
        (responding(200, gzip.compress(LARGE), headers=[(b"content-encoding", b"gzip")]), "larger than"),
    ],
)
async def test_an_invalid_or_oversized_response_makes_the_subgraph_unavailable(app, reason):
    async with remote_to(app, max_response_bytes=1000) as remote:
        with pytest.raises(SubgraphUnavailableError, match=reason):
            await fetch(remote)


async def test_an_error_status_with_the_graphql_media_type_is_a_valid_response():
    app = responding(400, b'{"errors": [{"message": "no"}]}', b"application/graphql-response+json")
    async with remote_to(app) as remote:
        assert await fetch(remote) == {"errors": [{"message": "no"}]}


async def test_a_subscription_outlives_the_timeout_and_carries_large_events():
    shelf = Shelf()
    shelf.titles["2"] = "long " * 200_000
    async with remote_to(SubgraphApp(shelf.subgraph, SECRET, heartbeat=0.02), timeout=0.5) as remote:
        events = asyncio.create_task(events_of(remote))
        await asyncio.sleep(0.6)
        for item in ("1", "2", None):
            shelf.news.put_nowait(item)
        assert [event["data"]["news"]["title"] for event in await events] == ["Emma", shelf.titles["2"]]


async def test_closing_a_subscription_ends_it_in_the_subgraph():
    shelf = Shelf()
    shelf.news.put_nowait("1")
    async with remote_to(SubgraphApp(shelf.subgraph, SECRET)) as remote:
        events = remote.subscribe(NEWS, {}, Caller())
        await anext(events)
        await events.aclose()
        await asyncio.wait_for(shelf.unsubscribed.wait(), 5)


async def test_a_subgraph_shutdown_does_not_count_as_a_completed_subscription():
    shelf = Shelf()
    app = SubgraphApp(shelf.subgraph, SECRET)
    async with remote_to(app) as remote:
        events = asyncio.create_task(events_of(remote))
        await shelf.subscribed.wait()
        app.close()
        with pytest.raises(SubgraphUnavailableError, match="ended before"):
            await events


async def test_a_stream_without_heartbeats_times_out():
    async with remote_to(SubgraphApp(Shelf().subgraph, SECRET), stream_idle_timeout=0.1) as remote:
        with pytest.raises(SubgraphUnavailableError, match="in time"):
            await events_of(remote)


async def test_events_may_have_crlf_comments_and_several_lines():
    stream = (
        b': hi\r\n\r\nevent:next\r\nid: 1\r\ndata: {"data":\r\ndata: {"a": 1}}\r\n\r\nevent: complete\r\n\r\n'
    )
    async with remote_to(responding(200, stream, EVENTS)) as remote:
        assert await events_of(remote) == [{"data": {"a": 1}}]


@pytest.mark.parametrize("data", [b"data: %b\n" % LARGE, b'data: {"data": {}}\n' + b"data:    \n" * 500])
async def test_an_event_over_the_limit_ends_the_subscription(data):
    stream = b"event: next\n%b\nevent: complete\n\n" % data
    async with remote_to(responding(200, stream, EVENTS), max_response_bytes=1000) as remote:
        with pytest.raises(SubgraphUnavailableError):
            await events_of(remote)
