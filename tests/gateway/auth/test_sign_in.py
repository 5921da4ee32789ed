import re

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from yarl import URL

from core.settings import Settings
from tests.gateway.auth.fake_issuer import AUDIENCE, new_key
from tests.support.installation import installation
from tests.support.oidc_provider import running_oidc_provider

# This URL is never contacted. The tests act as the load balancer, and send each request to a gateway
# directly.
PUBLIC_URL = "http://weather.test"
CALLBACK = f"{PUBLIC_URL}/auth/callback"
SECRET = "a secret: with+signs%"
MUNICH = "2867714"


@pytest.fixture(scope="module")
def provider():
    with running_oidc_provider(CALLBACK, SECRET, AUDIENCE) as url:
        yield url


def settings_for(issuer, folder, **overrides):
    client = {"oidc_client_id": "barograph", "oidc_client_secret": SECRET, "public_url": PUBLIC_URL}
    return Settings(data=folder, oidc_issuer=issuer, oidc_audience=AUDIENCE, **client, **overrides)


async def start_sign_in(http, site, **parameters):
    response = await http.get(f"{site.url}/auth/login", params=parameters, allow_redirects=False)
    assert response.status == 303, await response.text()
    return URL(response.headers["Location"])


async def log_in_at_provider(http, url, user):
    """Submits the provider's login forms, and returns the parameters of its redirect to the callback."""
    http.cookie_jar.clear(lambda cookie: not cookie.key.startswith("barograph"))
    while not str(url).startswith(CALLBACK):
        response = await http.get(url, allow_redirects=False)
        if response.status == 200:
            prompt = re.search(r'name="prompt" value="(\w+)"', await response.text())[1]
            form = {"prompt": prompt, "login": user, "password": "any"}
            response = await http.post(url, data=form, allow_redirects=False)
        url = url.join(URL(response.headers["Location"]))
    return dict(url.query)


async def call_callback(http, site, callback_query):
    return await http.get(f"{site.url}/auth/callback", params=callback_query, allow_redirects=False)


async def graphql(http, site, query, headers=None):
    return await (await http.post(f"{site.url}/graphql", json={"query": query}, headers=headers)).json()


async def bearer_header(http, provider, user):
    """Runs the code flow as a separate app would, and returns the Authorization header that the app would
    send.
    """
    app, verifier = {"client_id": "app", "redirect_uri": CALLBACK}, "v" * 43
    challenge = {"code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
    auth_query = app | challenge | {"response_type": "code", "scope": "openid weather admin"}
    code = (await log_in_at_provider(http, URL(f"{provider}/auth").with_query(auth_query), user))["code"]
    form = app | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    granted = await (await http.post(f"{provider}/token", data=form)).json()
    assert "admin" in granted["scope"]
    return {"Authorization": f"Bearer {granted['access_token']}"}


async def test_a_user_signs_in_saves_a_location_and_reads_it_by_graphql_and_rest(provider, http, tmp_path):
    settings = settings_for(provider, tmp_path)
    async with installation(settings, ["gateway"]) as first, installation(settings, ["gateway"]) as second:
        callback_query = await log_in_at_provider(
            http, await start_sign_in(http, first, return_to="/places?q=Köln"), "ann"
        )
        response = await call_callback(http, second, callback_query)
        assert (response.status, response.headers["Location"]) == (303, "/places?q=K%C3%B6ln"), (
            await response.text()
        )
        cookie = response.cookies["barograph_session"]
        assert (cookie["httponly"], cookie["samesite"]) == (True, "Lax")

        saved = await graphql(
            http, first, f'mutation {{ saveLocation(locationId: "{MUNICH}") {{ __typename }} }}'
        )
        assert "errors" not in saved
        query = "{ me { id name email locations { name } } }"
        me = (await graphql(http, second, query))["data"]["me"]
        assert (me["name"], me["email"]) == ("ann Åberg", "ann@example.org")
        assert me["locations"] == [{"name": "Munich"}]
        by_rest = await http.get(f"{first.url}/v1/users/me/locations")
        assert (by_rest.status, "Munich" in await by_rest.text()) == (200, True)

        elsewhere = {"Origin": "http://other.test"}
        for path in ("/graphql", "/v1/users/me/locations", "/auth/logout"):
            body = {"query": query} if path == "/graphql" else {"location": MUNICH}
            response = await http.post(first.url + path, json=body, headers=elsewhere, allow_redirects=False)
            assert response.status == 403, path
        await http.post(f"{first.url}/auth/logout", headers={"Origin": PUBLIC_URL}, allow_redirects=False)
        assert (await http.get(f"{first.url}/v1/users/me/locations")).status == 401

        bearer = await bearer_header(http, provider, "ann")
        assert (await graphql(http, first, query, bearer))["data"]["me"] == me
        assert not await is_operator(http, first, bearer)


async def is_operator(http, site, headers=None):
    response = await graphql(http, site, "{ stations { __typename } }", headers)
    assert [error["extensions"]["code"] for error in response.get("errors", [])] in ([], ["FORBIDDEN"])
    return "errors" not in response


async def test_a_listed_address_makes_an_operator_if_it_is_verified(provider, http, tmp_path, caplog):
    caplog.set_level("INFO", "gateway.auth.operators")
    rules = ["email=ann@example.org", "email=eve@example.org"]
    async with installation(settings_for(provider, tmp_path, oidc_operators=rules), ["gateway"]) as site:
        for user, expected in [("ann", True), ("bob", False), ("eve", False)]:
            await call_callback(
                http, site, await log_in_at_provider(http, await start_sign_in(http, site), user)
            )
            assert await is_operator(http, site) is expected
    bob, eve = (line for line in caplog.messages if "is not an operator" in line)
    assert ("email_verified is false" in bob, "email_verified is false" in eve) == (False, True)


async def test_a_callback_works_once_and_only_for_its_own_attempt(provider, http, tmp_path):
    async with installation(settings_for(provider, tmp_path), ["gateway"]) as site:
        first_query, second_query = [
            await log_in_at_provider(http, await start_sign_in(http, site), "ann") for _ in range(2)
        ]
        for callback_query, reason in [
            (first_query | {"state": "made-up"}, "not begun in this browser"),
            (first_query | {"iss": "http://other.test"}, "another issuer"),
            ({"state": first_query["state"], "error": "access_denied"}, "access_denied"),
            (second_query | {"state": first_query["state"]}, "invalid_grant"),
        ]:
            response = await call_callback(http, site, callback_query)
            assert (response.status, reason in await response.text(), response.cookies) == (400, True, {})
        assert [(await call_callback(http, site, first_query)).status for _ in range(2)] == [303, 400]
        for _ in range(6):
            await start_sign_in(http, site)
        assert sum(cookie.key.startswith("barograph_attempt") for cookie in http.cookie_jar) == 3


async def test_an_invalid_id_token_is_rejected_and_failures_are_rate_limited(fake_issuer, http, tmp_path):
    settings = settings_for(fake_issuer.url, tmp_path, rate_limit_failed_sign_ins="8/hour")
    async with installation(settings, ["gateway"]) as site:

        async def finish(**overrides):
            auth_query = (await start_sign_in(http, site)).query
            fake_issuer.id_token = fake_issuer.token(
                **{"aud": "barograph", "nonce": auth_query["nonce"], **overrides}
            )
            return (await call_callback(http, site, {"state": auth_query["state"], "code": "c"})).status

        bad_claims = [
            {"nonce": "n"},
            {"nonce": None},
            {"aud": "app"},
            {"exp": 1},
            {"iss": "http://other.test"},
        ]
        assert [await finish(**bad_claim) for bad_claim in [*bad_claims, {"key": new_key("first")}]] == [
            400
        ] * 6
        assert await finish() == 303
        fake_issuer.is_down = True
        assert await finish() == 503
        assert [(await call_callback(http, site, {})).status for _ in range(4)][-1] == 429


async def test_a_request_that_names_its_user_is_refused_as_anyone_else(provider, http, tmp_path):
    async with installation(settings_for(provider, tmp_path), ["gateway"]) as site:

        async def rename_as(user_id):
            body = {"query": 'mutation { updateProfile(name: "Renamed") { id } }'}
            return (
                await http.post(f"{site.url}/graphql", json=body, headers={"Barograph-User": user_id})
            ).status

        async def sign_in(user):
            await call_callback(
                http, site, await log_in_at_provider(http, await start_sign_in(http, site), user)
            )
            return (await graphql(http, site, "{ me { id } }"))["data"]["me"]["id"]

        assert await rename_as("user:ann") == 409
        ann, bob = await sign_in("ann"), await sign_in("bob")
        assert await rename_as(ann) == 409
        assert (await graphql(http, site, "{ me { name } }"))["data"]["me"]["name"] == "bob Åberg"
        assert await rename_as(bob) == 200


async def test_a_browser_gets_a_page_for_a_failed_sign_in_and_the_providers_text_stays_text(
    provider, http, tmp_path
):
    async with installation(settings_for(provider, tmp_path), ["gateway"]) as site:
        state = (await start_sign_in(http, site, return_to="/?a=1&b='x'#/feed")).query["state"]
        url, query = f"{site.url}/auth/callback", {"state": state, "error": "<script>"}
        page = await http.get(url, params=query, headers={"Accept": "text/html,*/*;q=0.8"})
        assert (page.status, page.content_type) == (400, "text/html")
        assert "&lt;script&gt;" in await page.text()
        assert 'href="/?a=1&amp;b=&#x27;x&#x27;#/feed">Go back' in await page.text()
        assert (await http.get(url, params=query)).content_type == "application/problem+json"
