import asyncio
import hmac
import json
import time
from base64 import urlsafe_b64encode

import pytest

from barograph.admin import tokens
from barograph.wiring.graph import SUPERGRAPH_FILE
from core.clock import HOUR, now
from core.errors import BadInputError
from core.security.secrets import internal_secret
from core.security.subgraph_tokens import TokenSigner
from core.settings import Settings, load_settings
from gateway.auth.own_tokens import ISSUER
from stores.stations import registry
from tests.gateway.auth.fake_issuer import AUDIENCE, new_key
from tests.support.deployment import Deployment
from tests.support.installation import installation


def encoded(part):
    text = part if isinstance(part, str) else json.dumps(part)
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")


def signed_by_hmac(key, claims):
    """Signs the token manually, because joserfc does not accept a public key as an HMAC secret."""
    text = f"{encoded({'alg': 'HS256', 'kid': 'first'})}.{encoded(claims)}"
    return f"{text}.{urlsafe_b64encode(hmac.digest(key, text.encode(), 'sha256')).decode().rstrip('=')}"


async def test_only_a_valid_access_token_is_accepted(fake_issuer, http, tmp_path):
    settings = Settings(data=tmp_path, oidc_issuer=fake_issuer.url, oidc_audience=AUDIENCE)
    async with installation(settings, ["gateway"]) as site:

        async def query_with(token):
            headers = {"Authorization": f"Bearer {token}"}
            response = await http.post(
                f"{site.url}/graphql", json={"query": "{ __typename }"}, headers=headers
            )
            return response.status, await response.text()

        keyring, station_key = await tokens.load_keyring(site.connections), registry.new_key()
        await site.connections.database.write(
            registry.add_station, "reef", None, "2867714", station_key, None
        )
        own_token = await tokens.issue(site.connections, "ann")
        operator = await tokens.issue(site.connections, "ann", ["admin"])
        head, body, signature = own_token.split(".")
        public_key = fake_issuer.keys[0].as_pem(private=False)
        rejected = [
            (f"{encoded({'alg': 'none'})}.{encoded(fake_issuer.claims())}.", "algorithm"),
            (f"{encoded({'alg': 'none', 'kid': keyring.signing_id})}.{body}.", "algorithm"),
            (f"{head}.{body}.", "signature"),
            (f"{head}.{operator.split('.')[1]}.{signature}", "signature"),
            (fake_issuer.token(new_key("first")), "signature"),
            (fake_issuer.token(exp=int(time.time()) - 1), "expired"),
            (keyring.user_token("user:ann", [], now() - HOUR, 60), "expired"),
            (fake_issuer.token(exp=None), "times"),
            (fake_issuer.token(exp=1e300), "times"),
            (fake_issuer.token(aud=AUDIENCE + "2"), "another audience"),
            (fake_issuer.token(aud=None), "audience"),
            (keyring.sign("barograph:sign-in", {"sub": "user:ann"}, now(), 60), "another audience"),
            (signed_by_hmac(public_key, fake_issuer.claims()), "algorithm"),
            (signed_by_hmac(public_key, fake_issuer.claims(iss=ISSUER)), "unknown"),
            (fake_issuer.token(iss=ISSUER), "algorithm"),
            (fake_issuer.token(iss=fake_issuer.url + "/"), "issuer"),
            (fake_issuer.token(sub=None), "nobody"),
            (fake_issuer.token(header={"typ": "logout+jwt"}), "type"),
            (TokenSigner(internal_secret(settings)).token(None), "issuer"),
            (station_key, "not an access token"),
            (f"{encoded([])}.{body}.{signature}", "not an access token"),
            (f"{encoded({'alg': 'HS256', 'kid': {}})}.{body}.{signature}", "not an access token"),
            (f"{head}.{encoded('[' * 5000)}.{signature}", "not an access token"),
        ]
        for token, reason in rejected:
            status, text = await query_with(token)
            assert (status, reason in text, "UNAUTHENTICATED" in text) == (401, True, True), (reason, text)
        assert [(await query_with(token))[0] for token in (own_token, fake_issuer.token())] == [200, 200]


@pytest.mark.parametrize(("has_issuer", "statuses"), [(False, [200, 200, 200]), (True, [200, 401, 401])])
async def test_a_standalone_gateway_verifies_tokens_only_if_an_issuer_is_set(
    fake_issuer, http, tmp_path, has_issuer, statuses
):
    overrides = {"oidc_issuer": fake_issuer.url, "oidc_audience": AUDIENCE} if has_issuer else {}
    with Deployment(
        Settings(data=tmp_path, forward_headers=["authorization"], **overrides), tmp_path
    ) as deployment:
        await asyncio.to_thread(
            deployment.start, command="gateway", arguments=["--supergraph", SUPERGRAPH_FILE]
        )
        url, query = f"{deployment.url}/graphql", {"query": "{ __typename }"}
        values = [f"Bearer {fake_issuer.token()}", "Bearer for-a-subgraph", "Basic YTpi"]
        responses = [await http.post(url, json=query, headers={"Authorization": value}) for value in values]
        assert [response.status for response in responses] == statuses


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"OIDC_ISSUER": "http://id.example.org", "OIDC_AUDIENCE": "api"}, "OIDC_ISSUER: .*https://"),
        ({"OIDC_ISSUER": "https://id.example.org"}, "needs BAROGRAPH_OIDC_AUDIENCE"),
        ({"OIDC_ISSUER": "https://id.example.org", "OIDC_CLIENT_ID": "b"}, "needs BAROGRAPH_PUBLIC_URL"),
        ({"OIDC_OPERATORS": "ann@example.org"}, "CLAIM=VALUE"),
        ({"PUBLIC_URL": "weather.example.org"}, "like https://"),
    ],
)
def test_an_unsafe_or_incomplete_setting_prevents_startup(monkeypatch, variables, complaint):
    for name, value in variables.items():
        monkeypatch.setenv(f"BAROGRAPH_{name}", value)
    with pytest.raises(BadInputError, match=complaint):
        load_settings()
