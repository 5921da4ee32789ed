import pytest

from barograph.admin import tokens
from core import clock
from core.settings import Settings
from stores.access import partners, persisted
from tests.support.asgi_server import next_event
from tests.support.fixtures import eventually
from tests.support.graphql_ws import connect, next_message, open_socket, start
from tests.support.installation import installation

ALERTS = "subscription { alerts(locationIds: []) { cursor } }"


@pytest.fixture
async def site(tmp_path):
    limits = {"max_subscriptions_per_caller": 2, "max_connections_per_caller": 2, "rate_limit_user": "6/hour"}
    async with installation(Settings(data=tmp_path, **limits), ["gateway"]) as site:
        yield site


def stream(site, headers):
    headers = {"Accept": "text/event-stream", **headers}
    return site.client.session.post("/graphql", json={"query": ALERTS}, headers=headers)


def code(errors):
    return errors[0]["extensions"]["code"]


async def test_a_socket_signs_in_by_token_or_by_the_cookie_of_its_own_site(site):
    http, token = site.client.session, await tokens.issue(site.connections, "ann", ())
    cookie = {"Cookie": f"barograph_session={token}"}
    for payload, headers in [({"authorization": f"Bearer {token}"}, {}), ({}, cookie | {"Origin": site.url})]:
        socket = await open_socket(http, payload, headers)
        await start(socket, "{ me { id } }")
        assert (await next_message(socket))["payload"] == {"data": {"me": {"id": "user:ann"}}}
        await socket.close()
    assert (
        await next_message(await connect(http, {}, cookie | {"Origin": "https://elsewhere.example"})) == 4403
    )
    assert await next_message(await connect(http, {"authorization": "Bearer nonsense"})) == 4403


async def test_subscriptions_connections_and_operations_are_limited_for_each_caller(site):
    ann = await site.auth_headers("ann")
    socket = await open_socket(site.client.session, ann)
    streams = [await stream(site, ann) for _ in range(2)]
    assert "2 connections" in (await next_event(streams[1]))[1]["errors"][0]["message"]
    rejections = []
    await start(socket, ALERTS, "fits")
    for _ in range(3):
        await start(socket, ALERTS)
        rejections.append(code((await next_message(socket))["payload"]))
    assert rejections == ["LIMIT_EXCEEDED", "LIMIT_EXCEEDED", "RATE_LIMITED"]
    await open_socket(site.client.session, await site.auth_headers("bob"))


async def test_an_idle_subscriber_is_closed_when_the_token_expires(site):
    token = await tokens.issue(site.connections, "ann", (), 3)
    headers = {"Authorization": f"Bearer {token}"}
    socket, response = await open_socket(site.client.session, headers), await stream(site, headers)
    assert await next_message(socket) == 4403
    assert code((await next_event(response))[1]["errors"]) == "UNAUTHENTICATED"


async def test_a_partner_stays_inside_its_manifest_and_is_cut_off_when_revoked(site):
    http, write = site.client.session, site.connections.database.write
    secret = await write(partners.add, "acme", clock.now())
    await write(persisted.add, "acme", [persisted.PersistedOperation("acme", "alerts", "", ALERTS, 0)])
    form = {"grant_type": "client_credentials", "client_id": "acme", "client_secret": secret}
    token = (await (await http.post("/oauth/token", data=form)).json())["access_token"]
    headers = {"Authorization": f"Bearer {token}"}

    async def once_registered():
        response = await stream(site, headers)
        return (
            await response.content.readline() == b":\n"
            and await response.content.readuntil(b"\n\n")
            and response
        )

    response, socket = await eventually(once_registered), await open_socket(http, headers)
    await start(socket, "{ __typename }", "other")
    rejected = await next_message(socket)
    assert (rejected["id"], code(rejected["payload"])) == ("other", "PERSISTED_QUERY_REQUIRED")
    await start(socket, ALERTS, "registered")

    await write(persisted.revoke, "acme", ["alerts"])
    assert code((await next_message(socket))["payload"]) == "PERSISTED_QUERY_REQUIRED"
    assert code((await next_event(response))[1]["errors"]) == "PERSISTED_QUERY_REQUIRED"
    await write(partners.revoke, "acme", clock.now())
    assert await next_message(socket) == 4403
