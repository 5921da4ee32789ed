"""Protects against server-side request forgery by checking URLs that users supply, such as webhook URLs.

A request may go only to a public IP address, or to a network that the administrator has allowed.
"""

import re
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from yarl import URL

from core.errors import BadInputError

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

MAX_URL_LENGTH = 2000

# An address in this range embeds an IPv4 address in its last four bytes.
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Non-public ranges for which `is_global` returns True in some versions of Python. The single address is
# Azure's host agent.
_NOT_PUBLIC = tuple(
    map(
        ip_network,
        (
            "168.63.129.16",
            "192.0.0.0/24",
            "192.88.99.0/24",
            "224.0.0.0/4",
            "2001::/23",
            "2002::/16",
            "3fff::/20",
        ),
    )
)
_HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# Resolvers treat numeric hosts such as 2130706433, 0x7f.1 and 0177.0.0.1 as IP addresses.
_NUMERIC_LABEL = re.compile(r"[0-9]+|0x[0-9a-f]*")


def parse_networks(networks: Iterable[str]) -> list[Network]:
    return [ip_network(network, strict=False) for network in networks]


def is_permitted(address: Address, allowed: Sequence[Network]) -> bool:
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    return any(address in network for network in allowed) or _is_public(address)


def validate_url(name: str, raw_url: str, allowed: Sequence[Network], *, needs_tls: bool = False) -> str:
    """Returns the stripped URL, or raises BadInputError. `name` is what the error message calls the URL.

    This does no DNS lookup. The addresses that a host name resolves to are checked on each connection.
    `needs_tls` requires https, except for an address on an `allowed` network.
    """
    text = raw_url.strip()
    url = _parse_http_url(text)
    if url is None or not url.raw_host:
        raise BadInputError(
            f"`{name}` must be an http or https URL of at most {MAX_URL_LENGTH:,} characters, "
            "with no spaces, user name or password"
        )
    addresses = _literal_addresses(name, url.raw_host.lower().removesuffix("."))
    if addresses and not any(is_permitted(address, allowed) for address in addresses):
        raise BadInputError(
            f"`{name}` points to {addresses[0]}, which is not a public address; "
            "an operator can allow it in BAROGRAPH_DELIVERY_ALLOWED_NETWORKS"
        )
    is_on_allowed_network = any(address in network for address in addresses for network in allowed)
    if needs_tls and url.scheme != "https" and not is_on_allowed_network:
        raise BadInputError(f"`{name}` must be an https URL")
    return text


def _is_public(address: Address) -> bool:
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def _parse_http_url(text: str) -> URL | None:
    if len(text) > MAX_URL_LENGTH or not text.isprintable() or " " in text or "\\" in text:
        return None
    try:
        url = URL(text)
        is_valid = url.scheme in ("http", "https") and url.port != 0 and "@" not in url.raw_authority
    except (ValueError, IndexError):
        return None
    return url if is_valid else None


def _literal_addresses(name: str, host: str) -> list[Address]:
    """Returns the addresses of an IP literal or of localhost, and an empty list for any other host name."""
    last_label = host.rpartition(".")[2]
    if last_label == "localhost":
        return [ip_address("127.0.0.1"), ip_address("::1")]
    if _HOST_NAME.fullmatch(host) and not _NUMERIC_LABEL.fullmatch(last_label):
        return []
    try:
        return [ip_address(host)]
    except ValueError:
        raise BadInputError(
            f"the host in `{name}` must be a name, or an address in its usual form such as 203.0.113.7"
        ) from None
