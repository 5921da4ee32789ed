import asyncio
import json
from functools import partial

import pytest
from aiohttp import encode_basic_auth
from typer.testing import CliRunner

from barograph.admin import tokens
from barograph.cli import app
from core.clock import now
from core.connections import Connections
from core.database import migrate
from core.errors import BadInputError, UnavailableError
from core.settings import Settings
from gateway.auth import Authenticator, InvalidTokenError
from gateway.auth.own_tokens import AccessClaims, OwnTokens
from stores.access import partners, signing_keys
from tests.support.fixtures import embedded_only, eventually, seeded_embedded_settings
from tests.support.installation import installation

GRANT = {"grant_type": "client_credentials"}


def authenticator_for(connections, rules=()):
    return Authenticator(OwnTokens(partial(tokens.load_keyring, connections), rules))


async def test_processes_that_start_together_agree_on_one_key_and_follow_its_rotation(connections):
    old, *_ = await asyncio.gather(*(tokens.issue(connections, "ann", ["admin"]) for _ in range(5)))
    assert len(await connections.database.read(signing_keys.list_all)) == 1
    gateway = authenticator_for(connections)
    identity = await gateway.identify(old)
    assert (identity.id, identity.is_operator) == ("user:ann", True)

    key_id = await connections.database.write(signing_keys.rotate, now())
    assert (await tokens.load_keyring(connections)).signing_id == key_id
    assert not (await gateway.identify(await tokens.issue(connections, "bob"))).is_operator
    assert await gateway.identify(old) == identity

    await connections.database.write(signing_keys.rotate, now(), revoke_old=True)
    await gateway.own_tokens.keys.read_fresh()
    with pytest.raises(InvalidTokenError, match="revoked"):
        await gateway.identify(old)


async def test_a_revoked_partner_that_is_added_again_cannot_use_its_old_tokens(connections):
    async def add():
        await connections.database.write(partners.add, "acme", now())
        return (await tokens.load_keyring(connections)).partner_token("acme", now(), 600)

    gateway, old = authenticator_for(connections), await add()
    assert (await gateway.identify(old)).id == "partner:acme"
    with pytest.raises(BadInputError, match="exists"):
        await add()
    await connections.database.write(partners.revoke, "acme", now())
    assert (await gateway.identify(await add())).id == "partner:acme"
    with pytest.raises(InvalidTokenError, match="revoked"):
        await gateway.identify(old)


@embedded_only
async def test_a_session_has_operator_rights_only_while_its_rule_is_configured(connections):
    session = (await tokens.load_keyring(connections)).access_token(
        AccessClaims("user:~a", operator_by=("sub=a",)), now(), 60
    )
    assert (await authenticator_for(connections, ["sub=a"]).identify(session)).is_operator
    assert not (await authenticator_for(connections, ["sub=b"]).identify(session)).is_operator


@embedded_only
async def test_a_token_name_cannot_impersonate_a_signed_in_user_or_a_partner(connections):
    for name in ("~abc", "partner:acme", "", "a/b", "a" * 65):
        with pytest.raises(BadInputError, match="cannot name a user"):
            await tokens.issue(connections, name)


async def test_tokens_are_verified_while_the_database_is_down(own_servers, tmp_path):
    own_servers.start("postgres")
    connections = Connections(Settings(data=tmp_path, database_url=own_servers.address("postgres")))
    try:
        await connections.database.write(migrate.upgrade)
        gateway, unseen = authenticator_for(connections), await tokens.issue(connections, "ann")
        await gateway.own_tokens.keys.read_fresh()
        own_servers.kill("postgres")
        with pytest.raises(UnavailableError):
            await gateway.own_tokens.keys.read_fresh()
        assert (await gateway.identify(unseen)).id == "user:ann"
    finally:
        await connections.close()


async def test_a_partner_gets_tokens_until_it_is_revoked_on_every_gateway(http, tmp_path, monkeypatch):
    # A CLI command would otherwise redirect this process's logging to its own short-lived output stream.
    monkeypatch.setattr("barograph.cli.common.start_logging", lambda level: None)
    settings = seeded_embedded_settings(tmp_path)

    async def command(*arguments):
        result = await asyncio.to_thread(
            CliRunner().invoke, app, arguments, env={"BAROGRAPH_DATA": str(tmp_path)}
        )
        assert result.exit_code == 0, result.exception
        return result.stdout.strip()

    async with installation(settings, ["gateway"]) as first, installation(settings, ["gateway"]) as second:

        async def statuses(token):
            headers, query = {"Authorization": f"Bearer {token}"}, {"query": "{ __typename }"}
            return [
                (await http.post(f"{site.url}/graphql", json=query, headers=headers)).status
                for site in (first, second)
            ]

        credentials = json.loads(await command("client", "add", "acme"))
        basic = {"Authorization": encode_basic_auth(*credentials.values())}
        for headers, form in [(basic, GRANT), ({}, GRANT | credentials | {"scope": "admin"})]:
            response = await http.post(f"{first.url}/oauth/token", data=form, headers=headers)
            granted = await response.json()
            assert (response.status, response.headers["Cache-Control"]) == (200, "no-store")
            assert (granted["token_type"], granted["expires_in"]) == ("Bearer", 900)
            identity = await authenticator_for(second.connections).identify(granted["access_token"])
            assert (identity.id, identity.scopes) == ("partner:acme", frozenset())
        assert 401 not in await statuses(granted["access_token"])
        assert credentials["client_secret"] not in repr(
            await first.connections.database.read(partners.list_all)
        )

        async def is_rejected():
            return await statuses(granted["access_token"]) == [401, 401]

        await command("client", "revoke", "acme")
        await eventually(is_rejected)
        assert (await http.post(f"{second.url}/oauth/token", data=GRANT, headers=basic)).status == 401
        assert "acme\trevoked" in await command("client", "list")
        assert await statuses(await command("token", "--sub", "ann", "--scope", "admin")) == [200, 200]
        key_id = await command("keys", "rotate")
        assert (await command("keys", "list")).splitlines()[1].startswith(key_id)


async def test_bad_token_requests_are_explained_and_wrong_secrets_are_limited(http, tmp_path):
    async with installation(
        Settings(data=tmp_path, rate_limit_failed_sign_ins="3/hour"), ["gateway"]
    ) as site:

        async def request_token(**request):
            response = await http.post(f"{site.url}/oauth/token", **request)
            return response.status, (await response.json())["error"]

        await site.connections.database.write(partners.add, "acme", now())
        assert await request_token(json=GRANT) == (400, "invalid_request")
        assert await request_token(data=[*GRANT.items(), *GRANT.items()]) == (400, "invalid_request")
        assert await request_token(data=GRANT | {"scope": "a" * 20_000}) == (413, "invalid_request")
        for grant_type in ("password", 'pass"wörd\\'):
            assert await request_token(data={"grant_type": grant_type}) == (400, "unsupported_grant_type")
        guesses = [
            {"client_id": name, "client_secret": "é"} for name in ("acme", "nobody", "\0", "acme", "acme")
        ]
        responses = [await request_token(data=GRANT | guess) for guess in guesses]
        assert (responses[:3], responses[-1]) == ([(401, "invalid_client")] * 3, (429, "slow_down"))
        assert (await http.get(f"{site.url}/auth/login")).status == 404


async def test_a_token_request_whose_body_never_ends_is_rejected(tmp_path, http):
    async def stalled_body():
        yield b"grant_type="
        await asyncio.Event().wait()

    async with installation(Settings(data=tmp_path, body_timeout=0.05), ["gateway"]) as site:
        headers = {"content-type": "application/x-www-form-urlencoded"}
        response = await http.post(f"{site.url}/oauth/token", data=stalled_body(), headers=headers)
        assert (response.status, (await response.json())["error"]) == (408, "invalid_request")
