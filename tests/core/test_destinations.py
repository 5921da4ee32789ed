from ipaddress import ip_address

import pytest

from core.errors import BadInputError
from core.security.destinations import is_permitted, parse_networks, validate_url

NON_PUBLIC_ADDRESSES = """
0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 169.254.169.254 168.63.129.16 172.31.0.1 192.0.0.192
192.168.1.1 198.18.0.1 203.0.113.7 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1
::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1::
fd00::1 fe80::1 fec0::1 ff0e::1
"""
BAD_URLS = """
http://localhost/ http://A.LocalHost./ http://127.0.0.1./ http://2130706433/ http://0x7f.1/ http://0177.0.0.1/
http://127.1/ http://１２７.０.０.１/ http://[::ffff:7f00:1]/ http://[fe80::1%25eth0]/ http://%31%32%37.0.0.1/
ftp://example.org/ example.org http:// http://a:b@example.org/ http://example.org:0/ http://example.org:70000/
http://[::1/ http://example.org\\@127.0.0.1/ http://a..b/
"""


@pytest.mark.parametrize("address", NON_PUBLIC_ADDRESSES.split())
def test_an_address_that_is_not_public_is_rejected(address):
    assert not is_permitted(ip_address(address), [])


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"]
)
def test_a_public_address_is_permitted(address):
    assert is_permitted(ip_address(address), [])


def test_an_allowed_network_permits_only_its_own_addresses():
    addresses = ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1", "::1")
    allowed = parse_networks(["10.1.0.0/16"])
    assert [is_permitted(ip_address(address), allowed) for address in addresses] == [True, True, False, False]


@pytest.mark.parametrize(
    "url",
    [*BAD_URLS.split(), "", "http://a.org/\r\nb", "http://a.org/" + "x" * 2000],
    ids=lambda url: url[:40],
)
def test_a_url_that_could_never_be_delivered_to_is_an_error(url):
    with pytest.raises(BadInputError, match="`url`"):
        validate_url("url", url, [])


@pytest.mark.parametrize(
    "url", ["https://example.org/a?b=c@d", "http://bücher.example:8080", "http://[2606:4700::1]/"]
)
def test_an_ordinary_url_is_kept_as_given(url):
    assert validate_url("url", f" {url}\n", []) == url


def test_a_push_service_needs_tls_unless_it_is_on_an_allowed_network():
    allowed = parse_networks(["127.0.0.1"])
    assert validate_url("endpoint", "http://localhost/a", allowed, needs_tls=True)
    with pytest.raises(BadInputError, match="must be an https URL"):
        validate_url("endpoint", "http://example.org/a", allowed, needs_tls=True)
