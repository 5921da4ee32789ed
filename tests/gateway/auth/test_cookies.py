import pytest

from core.http.graphql import RejectedRequestError
from core.settings import Settings
from gateway.auth import session_token
from gateway.auth.browser import validate_return_url
from gateway.auth.cookies import set_cookie

SETTINGS = Settings(public_url="https://Weather.test:443/", cors_origins=["https://app.test", "*"])


def request(method, headers, cookie="theme=dark; __Host-barograph_session=t"):
    pairs = [(name.encode(), value.encode()) for name, value in {"cookie": cookie, **headers}.items()]
    kind = {"type": "websocket"} if method == "handshake" else {"type": "http", "method": method}
    return {**kind, "headers": pairs}


@pytest.mark.parametrize(
    ("method", "headers"),
    [
        ("POST", {"origin": "https://weather.test"}),
        ("POST", {"origin": "https://app.test", "sec-fetch-site": "same-site"}),
        ("handshake", {"origin": "https://app.test"}),
        ("GET", {"sec-fetch-site": "same-origin"}),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}),
        ("POST", {}),
    ],
)
def test_the_cookie_is_accepted_from_our_own_pages_and_listed_origins(method, headers):
    assert session_token(request(method, headers), SETTINGS) == "t"


@pytest.mark.parametrize(
    ("method", "headers"),
    [
        ("POST", {"origin": "https://other.test"}),
        ("POST", {"origin": "http://weather.test", "host": "weather.test"}),
        ("POST", {"origin": "null"}),
        ("POST", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}),
        ("handshake", {"origin": "https://blog.weather.test"}),
        ("GET", {"sec-fetch-site": "same-site", "sec-fetch-dest": "script"}),
    ],
)
def test_other_sites_cannot_use_the_cookie_but_may_call_without_it(method, headers):
    with pytest.raises(RejectedRequestError) as rejection:
        session_token(request(method, headers), SETTINGS)
    assert rejection.value.status == 403
    assert session_token(request(method, headers, "theme=dark"), SETTINGS) is None


def test_over_https_the_cookie_is_secure_and_no_subdomain_can_set_it():
    assert set_cookie("name", "t", 60, SETTINGS)[1].endswith(b"; Secure")
    assert session_token(request("GET", {}, "barograph_session=t"), SETTINGS) is None


@pytest.mark.parametrize("address", ["/", "/a?b=%20#c", "https://app.test", "https://weather.test/x?y=//z"])
def test_return_to_may_be_a_local_path_or_a_listed_origin(address):
    assert validate_return_url(address, SETTINGS) == address


@pytest.mark.parametrize(
    "address",
    [
        "//other.test",
        "/\\other.test",
        "/\t/other.test",
        "/a\r\nSet-Cookie: a=b",
        "https://other.test",
        "https://app.test.other.test/",
        "https://app.test@other.test/",
        "https:other.test",
        "javascript:alert(1)",
        "/" + "a" * 1000,
    ],
)
def test_any_other_return_to_is_rejected(address):
    with pytest.raises(RejectedRequestError):
        validate_return_url(address, SETTINGS)
