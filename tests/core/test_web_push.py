import pytest

from core.errors import BadInputError
from core.security import web_push
from tests.workers.deliveries.browser import AUTH, P256DH, decrypt, private_key, raw

PLAINTEXT = b"When I grow up, I want to be a watermelon"
MESSAGE = raw(
    "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEq"
    "KK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
)


def test_encryption_reproduces_the_example_in_rfc_8291():
    sender = private_key("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw")
    assert web_push.encrypt(PLAINTEXT, *web_push.device_keys(P256DH, AUTH), sender, MESSAGE[:16]) == MESSAGE
    assert decrypt(MESSAGE) == PLAINTEXT


def test_keys_may_be_in_plain_base64():
    plain = P256DH.replace("-", "+").replace("_", "/") + "="
    assert web_push.device_keys(plain, AUTH + "==") == (raw(P256DH), raw(AUTH))


@pytest.mark.parametrize(
    ("p256dh", "auth", "named"),
    [
        (AUTH, P256DH, "p256dh"),
        ("B" + "A" * 86, AUTH, "p256dh"),
        (P256DH, "", "auth"),
        (P256DH, "é" * 22, "auth"),
    ],
)
def test_the_error_names_the_invalid_key(p256dh, auth, named):
    with pytest.raises(BadInputError, match=f"^`{named}`"):
        web_push.device_keys(p256dh, auth)
