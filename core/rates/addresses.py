"""Determines the client address that a request counts against for rate limits.

The result is an IPv4 address or an IPv6 /64 network. `X-Forwarded-For` is used only if the request arrives
from a trusted proxy.
"""

from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from core.http.asgi import Scope

# Only this many entries at the end of `X-Forwarded-For` are read.
MAX_HOPS = 16
_MAX_ADDRESS_LENGTH = 64  # In characters.
_CACHE_SIZE = 20_000  # In parsed addresses.


class _Hop(NamedTuple):
    """One address in the chain from the client through its proxies to this server."""

    address: str
    is_proxy: bool
    """Whether the address belongs to a trusted proxy."""


class AddressResolver:
    def __init__(self, trusted_proxies: Sequence[str] = ()) -> None:
        self._proxies = [ip_network(network, strict=False) for network in trusted_proxies]
        self._cached_hop = lru_cache(_CACHE_SIZE)(self._parse_hop)

    def for_request(self, scope: Scope) -> str:
        peer: str = scope["client"][0]
        # An IPv4 address, which has no colon, is used as it is.
        if not self._proxies and ":" not in peer:
            return peer
        lines = [value.decode("latin-1") for name, value in scope["headers"] if name == b"x-forwarded-for"]
        return self.for_peer(peer, lines)

    def for_peer(self, peer: str, forwarded_for: Sequence[str]) -> str:
        """Returns the nearest address that is not a trusted proxy, reading `X-Forwarded-For` from the right.

        Each proxy appends the address of its own peer. Entries to the left of the first untrusted address are
        ignored, because the client may have forged them.
        """
        hop = self._cached_hop(peer) or _Hop(peer, False)
        if hop.is_proxy:
            for text in reversed(",".join(forwarded_for).rsplit(",", MAX_HOPS)[-MAX_HOPS:]):
                previous_hop = self._cached_hop(text.strip()[:_MAX_ADDRESS_LENGTH])
                hop = previous_hop or hop
                if not previous_hop or not previous_hop.is_proxy:
                    break
        return hop.address

    def _parse_hop(self, text: str) -> _Hop | None:
        try:
            address = _parse(text)
        except ValueError:
            return None
        limit_key = address if address.version == 4 else IPv6Network((int(address), 64), strict=False)
        return _Hop(str(limit_key), any(address in network for network in self._proxies))


def _parse(text: str) -> IPv4Address | IPv6Address:
    """Parses an IP address, ignoring the port that some proxies append."""
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    address = ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
