import base64

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey

from core.clock import SECOND
from core.errors import BadInputError
from core.http.graphql import Caller
from core.security.identity import Identity, Profile
from core.security.subgraph_tokens import TokenSigner, TokenVerifier

SECRET = "s" * 64
START = 1_800_000_000 * SECOND
GOOD_CLAIMS = {"aud": "barograph:subgraphs", "exp": START // SECOND + 60}


def signed(claims, algorithm="HS256", secret=SECRET):
    return jwt.encode({"alg": algorithm}, claims, OctKey.import_key(secret), algorithms=[algorithm])


def with_header(header):
    return f"{base64.urlsafe_b64encode(header).decode().rstrip('=')}.{signed(GOOD_CLAIMS).split('.')[1]}."


def test_a_token_expires_after_a_minute_even_if_it_was_accepted_before():
    timestamps = iter([START, START + 59 * SECOND, START + 60 * SECOND])
    verifier = TokenVerifier(SECRET, lambda: next(timestamps))
    token = TokenSigner(SECRET, lambda: START).token()
    assert [verifier.verify(token) for _ in range(3)] == [Caller(), Caller(), None]


def test_a_token_is_reused_for_half_its_life():
    timestamps = iter([START, START + 29 * SECOND, START + 30 * SECOND])
    signer = TokenSigner(SECRET, lambda: next(timestamps))
    first, second, third = (signer.token() for _ in range(3))
    assert first == second != third


def test_each_identity_gets_its_own_token_that_carries_all_its_fields():
    ann = Identity("user:ann", START + 5, frozenset({"admin", "read"}), Profile("Åse", "a@example.org"))
    identities = [ann, Identity("user:ann", START + 5), Identity("partner:acme", START), None]
    signer, verifier = TokenSigner(SECRET, lambda: START), TokenVerifier(SECRET, lambda: START)
    tokens = [signer.token(identity) for identity in identities]
    assert [verifier.verify(token).identity for token in tokens * 2] == identities * 2
    assert signer.token(ann) is tokens[0]


@pytest.mark.parametrize(
    "token",
    [
        "",
        "é.é.é",
        "a.b.c",
        with_header(b'{"alg":"none"}'),
        with_header(b'{"alg":["HS256"]}'),
        with_header(b'{"alg":"HS256","crit":1}'),
        with_header(b'["alg"]'),
        with_header(b"1"),
        signed(GOOD_CLAIMS, secret="t" * 64),
        signed(GOOD_CLAIMS, algorithm="HS512"),
        signed({**GOOD_CLAIMS, "aud": "someone else"}),
        signed({**GOOD_CLAIMS, "identity": "user:ann"}),
        signed({"aud": GOOD_CLAIMS["aud"]}),
    ],
)
def test_a_malformed_or_wrongly_signed_token_is_rejected(token):
    verifier = TokenVerifier(SECRET, lambda: START)
    assert verifier.verify(signed(GOOD_CLAIMS)) == Caller()
    assert verifier.verify(token) is None


def test_a_short_secret_is_rejected():
    with pytest.raises(BadInputError, match="at least 32"):
        TokenSigner("short")
