import re
import subprocess
from pathlib import Path

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from yarl import URL

from core.settings import Settings
from tests.gateway.auth.outside import AUDIENCE, new_key
from tests.node import node_modules
from tests.whole import installation

# Never contacted: a test plays the load balancer, and takes each request to the gateway of its choice.
PUBLIC_URL = "http://weather.test"
CALLBACK = f"{PUBLIC_URL}/auth/callback"
SECRET = "a secret: with+signs%"
MUNICH = "2867714"


@pytest.fixture(scope="module")
def provider():
    source = Path(__file__).with_name("provider.mjs").read_text()
    command = ["node", "--input-type=module", "--eval", source, CALLBACK, SECRET, AUDIENCE]
    folder, pipe = node_modules("oidc-provider@9.16.1"), subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True) as process:
        yield next(line.split()[1] for line in process.stdout if line.startswith("ready "))


def settings_for(issuer, folder, **chosen):
    client = {"oidc_client_id": "barograph", "oidc_client_secret": SECRET, "public_url": PUBLIC_URL}
    return Settings(data=folder, oidc_issuer=issuer, oidc_audience=AUDIENCE, **client, **chosen)


async def begin(http, site, **parameters):
    answer = await http.get(f"{site.url}/auth/login", params=parameters, allow_redirects=False)
    assert answer.status == 303, await answer.text()
    return URL(answer.headers["Location"])


async def at_the_provider(http, url, user):
    """Fills in the provider's forms, and returns the parameters that it sends the browser back with."""
    http.cookie_jar.clear(lambda cookie: not cookie.key.startswith("barograph"))
    while not str(url).startswith(CALLBACK):
        answer = await http.get(url, allow_redirects=False)
        if answer.status == 200:
            prompt = re.search(r'name="prompt" value="(\w+)"', await answer.text())[1]
            form = {"prompt": prompt, "login": user, "password": "any"}
            answer = await http.post(url, data=form, allow_redirects=False)
        url = url.join(URL(answer.headers["Location"]))
    return dict(url.query)


async def come_back(http, site, reply):
    return await http.get(f"{site.url}/auth/callback", params=reply, allow_redirects=False)


async def graphql(http, site, query, headers=None):
    return await (await http.post(f"{site.url}/graphql", json={"query": query}, headers=headers)).json()


async def bearer_of(http, provider, user):
    """What an app gets that runs the flow by itself."""
    app, verifier = {"client_id": "app", "redirect_uri": CALLBACK}, "v" * 43
    challenge = {"code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
    asked = app | challenge | {"response_type": "code", "scope": "openid weather admin"}
    code = (await at_the_provider(http, URL(f"{provider}/auth").with_query(asked), user))["code"]
    form = app | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    granted = await (await http.post(f"{provider}/token", data=form)).json()
    assert "admin" in granted["scope"]
    return {"Authorization": f"Bearer {granted['access_token']}"}


async def test_a_user_signs_in_saves_a_place_and_reads_it_by_graphql_and_rest(provider, http, tmp_path):
    settings = settings_for(provider, tmp_path)
    async with installation(settings, ["gateway"]) as first, installation(settings, ["gateway"]) as second:
        reply = await at_the_provider(http, await begin(http, first, return_to="/places?q=Köln"), "ann")
        answer = await come_back(http, second, reply)
        assert (answer.status, answer.headers["Location"]) == (303, "/places?q=K%C3%B6ln"), (
            await answer.text()
        )
        cookie = answer.cookies["barograph_session"]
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
            answer = await http.post(first.url + path, json=body, headers=elsewhere, allow_redirects=False)
            assert answer.status == 403, path
        await http.post(f"{first.url}/auth/logout", headers={"Origin": PUBLIC_URL}, allow_redirects=False)
        assert (await http.get(f"{first.url}/v1/users/me/locations")).status == 401

        bearer = await bearer_of(http, provider, "ann")
        assert (await graphql(http, first, query, bearer))["data"]["me"] == me
        assert not await is_operator(http, first, bearer)


async def is_operator(http, site, headers=None):
    answer = await graphql(http, site, "{ stations { __typename } }", headers)
    assert [error["extensions"]["code"] for error in answer.get("errors", [])] in ([], ["FORBIDDEN"])
    return "errors" not in answer


async def test_a_listed_address_makes_an_operator_if_it_is_verified(provider, http, tmp_path, caplog):
    caplog.set_level("INFO", "gateway.auth.operators")
    rules = ["email=ann@example.org", "email=eve@example.org"]
    async with installation(settings_for(provider, tmp_path, oidc_operators=rules), ["gateway"]) as site:
        for user, expected in [("ann", True), ("bob", False), ("eve", False)]:
            await come_back(http, site, await at_the_provider(http, await begin(http, site), user))
            assert await is_operator(http, site) is expected
    bob, eve = (line for line in caplog.messages if "is not an operator" in line)
    assert ("email_verified is false" in bob, "email_verified is false" in eve) == (False, True)


async def test_a_reply_counts_once_and_only_for_the_attempt_that_asked_for_it(provider, http, tmp_path):
    async with installation(settings_for(provider, tmp_path), ["gateway"]) as site:
        one, other = [await at_the_provider(http, await begin(http, site), "ann") for _ in range(2)]
        for reply, reason in [
            (one | {"state": "made-up"}, "not begun in this browser"),
            (one | {"iss": "http://other.test"}, "another issuer"),
            ({"state": one["state"], "error": "access_denied"}, "access_denied"),
            (other | {"state": one["state"]}, "invalid_grant"),
        ]:
            answer = await come_back(http, site, reply)
            assert (answer.status, reason in await answer.text(), answer.cookies) == (400, True, {})
        assert [(await come_back(http, site, one)).status for _ in range(2)] == [303, 400]
        for _ in range(6):
            await begin(http, site)
        assert sum(cookie.key.startswith("barograph_attempt") for cookie in http.cookie_jar) == 3


async def test_a_faulty_id_token_signs_nobody_in_and_failures_are_limited(outside, http, tmp_path):
    settings = settings_for(outside.url, tmp_path, rate_limit_failed_sign_ins="8/hour")
    async with installation(settings, ["gateway"]) as site:

        async def finish(**changed):
            asked = (await begin(http, site)).query
            outside.id_token = outside.token(**{"aud": "barograph", "nonce": asked["nonce"], **changed})
            return (await come_back(http, site, {"state": asked["state"], "code": "c"})).status

        faults = [{"nonce": "n"}, {"nonce": None}, {"aud": "app"}, {"exp": 1}, {"iss": "http://other.test"}]
        assert [await finish(**fault) for fault in [*faults, {"key": new_key("first")}]] == [400] * 6
        assert await finish() == 303
        outside.is_down = True
        assert await finish() == 503
        assert [(await come_back(http, site, {})).status for _ in range(4)][-1] == 429
