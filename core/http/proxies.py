"""Chooses the proxy for an outgoing request from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.

aiohttp's `trust_env` would do this too, but it also sends passwords from `~/.netrc` to the servers.
"""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    # Other programs accept a proxy without a scheme, such as `proxy:3128`.
    return proxy if "://" in proxy else f"http://{proxy}"
