import pytest

from core.clock import HOUR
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


def test_a_token_is_reused_for_its_push_service_and_replaced_long_before_it_expires():
    authorizer = web_push.Authorizer(web_push.load_sender_key(web_push.new_sender_key()), "mailto:a@b.org")
    first = authorizer.header("https://push.test/ann", 0)
    assert authorizer.header("https://push.test/bob", 5 * HOUR) == first
    assert authorizer.header("https://other.test/ann", 0) != first
    assert authorizer.header("https://push.test/ann", 6 * HOUR) != first


@pytest.mark.parametrize(
    ("push_contact", "public_url", "suits_apple"),
    [
        (None, None, False),
        (None, "http://localhost:4000", False),
        (None, "http://weather.example.org", False),
        (None, "https://192.168.1.20:4000", False),
        (None, "https://weather.local", False),
        ("mailto:ops@localhost", "https://weather.example.org", False),
        (None, "https://weather.example.org:8443/app", True),
        ("mailto:ops@example.org", "http://localhost", True),
    ],
)
def test_only_apple_needs_a_public_contact(push_contact, public_url, suits_apple):
    contact = web_push.contact_address(push_contact, public_url)
    assert contact is None or contact.startswith(("mailto:", "https:"))
    assert web_push.lacks_contact("https://web.push.apple.com/a", contact) != suits_apple
    assert not web_push.lacks_contact("https://fcm.googleapis.com/a", contact)
