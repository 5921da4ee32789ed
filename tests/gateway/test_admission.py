import itertools

import pytest

from barograph.admin import tokens
from core import clock
from core.settings import Settings
from stores.access import partners
from tests.support.installation import installation

APP = "https://app.example"
QUERY = {"query": "{ __typename }"}
ROUTE = "/v1/locations?search=London"


@pytest.fixture
async def site(tmp_path):
    settings = Settings(
        data=tmp_path,
        rate_limit_anonymous="3/hour",
        rate_limit_user="5/hour",
        rate_limit_failed_sign_ins="2/hour",
        trusted_proxies=["127.0.0.1"],
        cors_origins=["https://App.example:443/"],
    )
    async with installation(settings, ["gateway"]) as running:
        yield running


async def send(site, address, headers=None, path="/graphql"):
    method, body = ("POST", QUERY) if path == "/graphql" else ("GET", None)
    headers = {"X-Forwarded-For": address, **(headers or {})}
    async with site.client.session.request(method, path, json=body, headers=headers) as response:
        response.body_text = await response.text()
        return response


async def statuses(site, count, address, headers=None):
    return [(await send(site, address, headers)).status for _ in range(count)]


async def test_graphql_sse_and_rest_share_one_rate_limit(site):
    spent = [
        await send(site, "2001:db8::1"),
        await send(site, "2001:db8::2", {"Accept": "text/event-stream"}),
        await send(site, "2001:db8::3", path=ROUTE),
    ]
    rejected = [await send(site, "2001:db8::4", {"Origin": APP}, path) for path in ("/graphql", ROUTE)]

    assert [response.status for response in spent + rejected] == [200, 200, 200, 429, 429]
    assert [response.headers["RateLimit"].split(";")[1] for response in spent] == ["r=2", "r=1", "r=0"]
    assert '"code":"RATE_LIMITED"' in rejected[0].body_text
    for response in rejected:
        assert 0 < int(response.headers["Retry-After"]) <= 3600
        assert response.headers["RateLimit-Policy"] == '"anonymous";q=3;w=3600'
        assert response.headers["Access-Control-Allow-Origin"] == APP
    assert (await send(site, "2001:db8:0:1::1")).status == 200


async def test_a_user_has_one_rate_limit_that_is_independent_of_their_address(site):
    bad = {"Authorization": "Bearer nonsense"}
    assert await statuses(site, 4, "192.0.2.1") == [200, 200, 200, 429]
    assert await statuses(site, 3, "192.0.2.1", bad) == [401, 401, 429]

    assert await statuses(site, 3, "192.0.2.1", await site.auth_headers("ann")) == [200] * 3
    assert await statuses(site, 3, "192.0.2.2", await site.auth_headers("ann")) == [200, 200, 429]
    assert await statuses(site, 1, "192.0.2.1", await site.auth_headers("bob")) == [200]


async def test_an_invalid_token_is_never_treated_as_anonymous(site):
    good = await tokens.issue(site.connections, "ann")
    wrong = ["Bearer nonsense", "Bearer", f"Basic {good}", good, f"Bearer {good}x", "Bearer \xe9"]
    for number, (value, path) in enumerate(itertools.product(wrong, ["/graphql", ROUTE])):
        response = await send(site, f"192.0.2.{number}", {"Authorization": value}, path)
        assert (response.status, response.headers["WWW-Authenticate"][:6]) == (401, "Bearer"), value
        assert path == ROUTE or '"code":"UNAUTHENTICATED"' in response.body_text


async def test_preflights_are_answered_for_graphql_and_rest_and_are_not_counted(site):
    preflight = {"Origin": APP, "Access-Control-Request-Method": "DELETE"}
    for path in ["/graphql", "/v1/users/me/locations/2643743"] * 3:
        async with site.client.session.options(path, headers=preflight) as response:
            assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (204, APP)
    assert (await send(site, "127.0.0.1")).status == 200


async def test_bad_client_secrets_are_limited_without_locking_out_the_right_one(site):
    secret = await site.connections.database.write(partners.add, "acme", clock.now())

    async def sign_in(secret):
        form = {"grant_type": "client_credentials", "client_id": "acme", "client_secret": secret}
        async with site.client.session.post("/oauth/token", data=form) as response:
            return response.status

    assert [await sign_in(candidate) for candidate in ("a", "b", "c", secret)] == [401, 401, 429, 200]
