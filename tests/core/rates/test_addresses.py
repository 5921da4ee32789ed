import pytest

from core.rates.addresses import AddressResolver


def address_of(peer, *forwarded_for, proxies=("10.0.0.0/8", "fd00::1")):
    headers = [(b"x-forwarded-for", line.encode()) for line in forwarded_for]
    return AddressResolver(proxies).for_request({"client": (peer, 5000), "headers": headers})


@pytest.mark.parametrize("proxies", [(), ("10.0.0.0/8",)])
@pytest.mark.parametrize(
    ("peer", "counted"),
    [
        ("192.0.2.1", "192.0.2.1"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
        ("2001:db8:0:7:a:b:c:d", "2001:db8:0:7::/64"),
        ("fe80::1%eth0", "fe80::/64"),
    ],
)
def test_forwarded_for_is_ignored_from_an_untrusted_peer(peer, counted, proxies):
    assert address_of(peer, "198.51.100.9", proxies=proxies) == counted


@pytest.mark.parametrize(
    ("lines", "counted"),
    [
        (["192.0.2.1"], "192.0.2.1"),
        (["198.51.100.9, 192.0.2.1"], "192.0.2.1"),
        (["198.51.100.9", "192.0.2.1,10.0.0.2", "fd00::1"], "192.0.2.1"),
        (["198.51.100.9," * 5000 + "192.0.2.1"], "192.0.2.1"),
        (["192.0.2.1:443"], "192.0.2.1"),
        (["[2001:DB8::5]:443"], "2001:db8::/64"),
        (["::ffff:192.0.2.1"], "192.0.2.1"),
        (["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        (["198.51.100.9, unknown"], "10.0.0.1"),
        ([], "10.0.0.1"),
    ],
    ids=lambda value: str(value)[:40],
)
@pytest.mark.parametrize("proxy", ["10.0.0.1", "::ffff:10.0.0.1"])
def test_behind_proxies_the_nearest_untrusted_address_is_used(proxy, lines, counted):
    assert address_of(proxy, *lines) == counted
