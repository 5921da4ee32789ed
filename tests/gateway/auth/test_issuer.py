import asyncio
import time

import pytest
from joserfc.jwk import OKPKey, RSAKey

from core.clock import SECOND, now
from core.errors import UnavailableError
from core.settings import Settings
from gateway.auth import Authenticator, InvalidTokenError
from gateway.auth.issuer import REFETCH_GAP, Issuer
from tests.gateway.auth.outside import AUDIENCE, new_key, outside_issuer


async def trusting(outside, clock=now, **chosen):
    issuer = Issuer(outside.url, Settings(oidc_issuer=outside.url, oidc_audience=AUDIENCE, **chosen))
    await issuer.keys.fresh()
    return Authenticator(issuer=issuer, clock=clock)


async def test_a_users_id_is_opaque_stable_and_particular_to_the_issuer(outside):
    tokens = await trusting(outside)
    ann = await tokens.identify(outside.token(name="Ann", picture="x" * 2000))
    assert ann.id.startswith("user:~")
    assert (ann.profile.name, ann.profile.avatar_url) == ("Ann", None)
    assert (await tokens.identify(outside.token(aud=["other", AUDIENCE]))).id == ann.id
    other = await tokens.identify(outside.token(sub="partner:acme"))
    assert (other.id[:6], len(other.id), other.id == ann.id) == ("user:~", len(ann.id), False)
    async with outside_issuer() as second:
        assert (await (await trusting(second)).identify(second.token())).id != ann.id


async def test_another_claim_can_name_the_user(outside):
    tokens = await trusting(outside, oidc_subject_claim="oid")
    first, second = [await tokens.identify(outside.token(sub=sub, oid="7")) for sub in "ab"]
    assert first.id == second.id


async def test_the_usual_kinds_of_key_and_an_issuers_own_headers_are_taken(outside):
    rsa, edwards = RSAKey.generate_key(2048, {"kid": "r"}), OKPKey.generate_key("Ed25519", {"kid": "e"})
    outside.keys += [rsa, edwards]
    tokens = await trusting(outside)
    for key, algorithm in [(rsa, "RS256"), (rsa, "PS384"), (edwards, "Ed25519")]:
        header = {"alg": algorithm, "typ": "at+JWT", "tenant": "t", "x5t": "x" * 600}
        assert await tokens.identify(outside.token(key, header, groups=["g" * 36] * 200))


@pytest.mark.parametrize(
    ("rule", "claims", "is_operator"),
    [
        ("sub=bob", {"scope": "admin"}, False),
        ("scope=admin", {"scope": "read admin"}, True),
        ("scope=weather:admin", {"scp": ["weather:admin"]}, True),
        ("sub=ann", {}, True),
        ("groups=ops", {"groups": ["dev", "ops"]}, True),
        ("groups=ops", {"groups": "not ops"}, False),
        ("realm_access.roles=ops", {"realm_access": {"roles": ["dev", "ops"]}}, True),
        ("realm_access.roles=ops", {"realm_access": {"roles": ["dev"]}, "roles": ["ops"]}, False),
        ("realm_access.roles=ops", {"realm_access": "ops"}, False),
        ("resource_access.my.app.roles=ops", {"resource_access": {"my.app": {"roles": ["ops"]}}}, True),
        ("https://example.org/roles=ops", {"https://example.org/roles": ["ops"]}, True),
        ("email=ann@example.org", {"email": "Ann@example.org", "email_verified": True}, True),
        ("email=ann@example.org", {"email": "ann@example.org"}, False),
        ("email=kim@example.org", {"email": "\N{KELVIN SIGN}im@example.org", "email_verified": True}, False),
    ],
)
async def test_only_a_configured_rule_makes_an_operator(outside, rule, claims, is_operator):
    tokens = await trusting(outside, oidc_operators=[rule])
    assert (await tokens.identify(outside.token(**claims))).is_operator is is_operator


@pytest.mark.parametrize(
    ("rule", "claims", "reason"),
    [
        (
            "email=a@example.org",
            {"email": "a@example.org", "email_verified": False},
            "email_verified is false",
        ),
        ("email=a@example.org", {"email": "a@example.org"}, "email_verified is missing"),
        ("email=a@example.org", {"email": "private@example.org"}, "the address is another"),
        ("realm_access.roles=ops", {"realm_access": {}}, "there is no claim realm_access.roles"),
        ("realm_access=ops", {"realm_access": {"roles": ["ops"]}}, "neither a string nor a list"),
        ("groups=ops", {"groups": ["private"]}, "groups does not have that value"),
        ("scope=admin", {"scope": "private"}, "that scope is not granted"),
    ],
)
async def test_the_log_says_once_why_a_rule_did_not_match(outside, caplog, rule, claims, reason):
    caplog.set_level("INFO", "gateway.auth.operators")
    tokens = await trusting(outside, oidc_operators=[rule])

    for number in "12":
        user = await tokens.identify(outside.token(jti=number, **claims))

    [line] = caplog.messages
    assert line.startswith(f"{user.id} is not an operator ({rule}: in the bearer token, ")
    assert reason in line
    assert "private" not in line


async def test_a_remembered_token_still_expires_on_time(outside):
    instant = int(time.time()) * SECOND
    tokens = await trusting(outside, lambda: instant)
    token = outside.token(exp=instant // SECOND + 10, nbf=instant // SECOND + 5)
    assert await tokens.identify(token) is await tokens.identify(token)
    with pytest.raises(InvalidTokenError, match="not valid yet"):
        await tokens.identify(outside.token(nbf=instant // SECOND + 6))
    instant += 10 * SECOND
    with pytest.raises(InvalidTokenError, match="expired"):
        await tokens.identify(token)


async def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(outside):
    tokens, old = await trusting(outside), outside.token()
    await tokens.identify(old)
    outside.keys = [new_key("second")]
    await asyncio.gather(*(tokens.identify(outside.token()) for _ in range(5)))
    assert outside.key_fetches == 2
    with pytest.raises(InvalidTokenError, match="publishes"):
        await tokens.identify(old)


async def test_unknown_keys_are_asked_for_at_a_bounded_rate(outside):
    instant = now()
    tokens = await trusting(outside, lambda: instant)
    for number in range(20):
        with pytest.raises(InvalidTokenError):
            await tokens.identify(outside.token(new_key(str(number))))
    assert outside.key_fetches == 2
    outside.keys = [new_key("second")]
    instant += REFETCH_GAP
    assert await tokens.identify(outside.token())


async def test_an_outage_keeps_the_old_keys_and_condemns_no_new_one(outside):
    tokens = await trusting(outside)
    outside.is_down = True
    with pytest.raises(UnavailableError):
        await tokens.identify(outside.token(new_key("second")))
    assert await tokens.identify(outside.token())
