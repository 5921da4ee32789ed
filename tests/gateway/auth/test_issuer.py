import asyncio
import time

import pytest
from joserfc.jwk import OKPKey, RSAKey

from core.clock import SECOND, now
from core.errors import UnavailableError
from core.settings import Settings
from gateway.auth import Authenticator, InvalidTokenError
from gateway.auth.issuer import MIN_REFETCH_INTERVAL, Issuer
from tests.gateway.auth.fake_issuer import AUDIENCE, new_key, serve_fake_issuer


async def authenticator_for(fake_issuer, clock=now, **overrides):
    issuer = Issuer(
        fake_issuer.url, Settings(oidc_issuer=fake_issuer.url, oidc_audience=AUDIENCE, **overrides)
    )
    await issuer.keys.read_fresh()
    return Authenticator(issuer=issuer, clock=clock)


async def test_a_user_id_is_opaque_stable_and_specific_to_the_issuer(fake_issuer):
    authenticator = await authenticator_for(fake_issuer)
    ann = await authenticator.identify(fake_issuer.token(name="Ann", picture="x" * 2000))
    assert ann.id.startswith("user:~")
    assert (ann.profile.name, ann.profile.avatar_url) == ("Ann", None)
    assert (await authenticator.identify(fake_issuer.token(aud=["other", AUDIENCE]))).id == ann.id
    other = await authenticator.identify(fake_issuer.token(sub="partner:acme"))
    assert (other.id[:6], len(other.id), other.id == ann.id) == ("user:~", len(ann.id), False)
    async with serve_fake_issuer() as second:
        assert (await (await authenticator_for(second)).identify(second.token())).id != ann.id


async def test_another_claim_can_name_the_user(fake_issuer):
    authenticator = await authenticator_for(fake_issuer, oidc_subject_claim="oid")
    first, second = [await authenticator.identify(fake_issuer.token(sub=sub, oid="7")) for sub in "ab"]
    assert first.id == second.id


async def test_common_key_types_and_custom_headers_are_accepted(fake_issuer):
    rsa, edwards = RSAKey.generate_key(2048, {"kid": "r"}), OKPKey.generate_key("Ed25519", {"kid": "e"})
    fake_issuer.keys += [rsa, edwards]
    authenticator = await authenticator_for(fake_issuer)
    for key, algorithm in [(rsa, "RS256"), (rsa, "PS384"), (edwards, "Ed25519")]:
        header = {"alg": algorithm, "typ": "at+JWT", "tenant": "t", "x5t": "x" * 600}
        assert await authenticator.identify(fake_issuer.token(key, header, groups=["g" * 36] * 200))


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
async def test_only_a_configured_rule_makes_an_operator(fake_issuer, rule, claims, is_operator):
    authenticator = await authenticator_for(fake_issuer, oidc_operators=[rule])
    assert (await authenticator.identify(fake_issuer.token(**claims))).is_operator is is_operator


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
async def test_the_reason_that_a_rule_did_not_match_is_logged_once(fake_issuer, caplog, rule, claims, reason):
    caplog.set_level("INFO", "gateway.auth.operators")
    authenticator = await authenticator_for(fake_issuer, oidc_operators=[rule])

    for number in "12":
        user = await authenticator.identify(fake_issuer.token(jti=number, **claims))

    [line] = caplog.messages
    assert line.startswith(f"{user.id} is not an operator ({rule}: in the bearer token, ")
    assert reason in line
    assert "private" not in line


async def test_a_cached_token_still_expires_on_time(fake_issuer):
    current_time = int(time.time()) * SECOND
    authenticator = await authenticator_for(fake_issuer, lambda: current_time)
    token = fake_issuer.token(exp=current_time // SECOND + 10, nbf=current_time // SECOND + 5)
    assert await authenticator.identify(token) is await authenticator.identify(token)
    with pytest.raises(InvalidTokenError, match="not valid yet"):
        await authenticator.identify(fake_issuer.token(nbf=current_time // SECOND + 6))
    current_time += 10 * SECOND
    with pytest.raises(InvalidTokenError, match="expired"):
        await authenticator.identify(token)


async def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(fake_issuer):
    authenticator, old = await authenticator_for(fake_issuer), fake_issuer.token()
    await authenticator.identify(old)
    fake_issuer.keys = [new_key("second")]
    await asyncio.gather(*(authenticator.identify(fake_issuer.token()) for _ in range(5)))
    assert fake_issuer.key_fetches == 2
    with pytest.raises(InvalidTokenError, match="publishes"):
        await authenticator.identify(old)


async def test_unknown_keys_are_fetched_at_a_limited_rate(fake_issuer):
    current_time = now()
    authenticator = await authenticator_for(fake_issuer, lambda: current_time)
    for number in range(20):
        with pytest.raises(InvalidTokenError):
            await authenticator.identify(fake_issuer.token(new_key(str(number))))
    assert fake_issuer.key_fetches == 2
    fake_issuer.keys = [new_key("second")]
    current_time += MIN_REFETCH_INTERVAL
    assert await authenticator.identify(fake_issuer.token())


async def test_during_an_outage_cached_keys_work_and_an_unknown_key_is_a_temporary_error(fake_issuer):
    authenticator = await authenticator_for(fake_issuer)
    fake_issuer.is_down = True
    with pytest.raises(UnavailableError):
        await authenticator.identify(fake_issuer.token(new_key("second")))
    assert await authenticator.identify(fake_issuer.token())
