import asyncio

import pytest

from tests.support.asgi_server import next_event

EVENTS = {"accept": "text/event-stream"}
NEWS = {"query": "subscription { news { title } }"}


async def test_a_subscription_opens_immediately_sends_heartbeats_and_completes(http, shelf):
    response = await http.post("/graphql", json=NEWS, headers=EVENTS)
    assert (response.status, response.content_type) == (200, "text/event-stream")
    assert await asyncio.wait_for(response.content.readexactly(9), 5) == b":\n\n" * 3
    for book_id, title in shelf.titles.items():
        shelf.news.put_nowait(book_id)
        assert await next_event(response) == ("next", {"data": {"news": {"title": title}}})
    shelf.news.put_nowait(None)
    assert await next_event(response) == ("complete", None)
    assert await next_event(response) is None


async def test_a_query_is_one_event(http):
    response = await http.get("/graphql", params={"query": "{ book { id } }"}, headers=EVENTS)
    assert await next_event(response) == ("next", {"data": {"book": {"id": "1"}}})
    assert await next_event(response) == ("complete", None)


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("subscription { nothing }", "GRAPHQL_VALIDATION_FAILED"),
        ("subscription($n: Int!) { news(since: $n) { id } }", "BAD_USER_INPUT"),
    ],
)
async def test_a_request_error_arrives_as_an_event(http, query, code):
    response = await http.post("/graphql", json={"query": query}, headers=EVENTS)
    name, result = await next_event(response)
    assert (response.status, name, result["errors"][0]["extensions"]["code"]) == (200, "next", code)
    assert await next_event(response) == ("complete", None)


@pytest.mark.parametrize(("method", "carrier"), [("POST", "json"), ("GET", "params")])
async def test_the_subgraph_subscription_ends_when_the_client_disconnects(http, shelf, method, carrier):
    response = await http.request(method, "/graphql", headers=EVENTS, **{carrier: NEWS})
    await asyncio.wait_for(shelf.subscribed.wait(), 5)
    assert not shelf.unsubscribed.is_set()
    response.close()
    await asyncio.wait_for(shelf.unsubscribed.wait(), 5)


async def test_shutdown_ends_streams_without_completing_them_so_that_clients_reconnect(http, app, shelf):
    before = await http.post("/graphql", json=NEWS, headers=EVENTS)
    await asyncio.wait_for(shelf.subscribed.wait(), 5)
    app.close()
    after = await http.post("/graphql", json=NEWS, headers=EVENTS)
    assert (await next_event(before), await next_event(after)) == (None, None)
    assert shelf.unsubscribed.is_set()


async def test_a_client_that_reads_nothing_is_disconnected_and_its_backlog_stays_in_the_subgraph(http, shelf):
    shelf.titles["1"] = "x" * 2**20
    for _ in range(500):
        shelf.news.put_nowait("1")
    response = await http.post("/graphql", json=NEWS, headers=EVENTS)
    await asyncio.wait_for(shelf.unsubscribed.wait(), 20)
    assert shelf.news.qsize() > 450
    assert b"event: complete" not in await response.read()
