"""Fetches an external OpenID Connect issuer's discovery document and its public keys (JWKS)."""

from collections.abc import Mapping
from typing import Any, TypeVar

import aiohttp
import msgspec

from core.errors import UnavailableError
from core.http.proxies import proxy_for
from core.http.responses import read_at_most
from core.settings.access import secure_url

T = TypeVar("T")

TIMEOUT_SECONDS = 5.0
MAX_RESPONSE_BYTES = 2**20


class Endpoints(msgspec.Struct, frozen=True):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str | None = None
    token_endpoint: str | None = None
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


class _KeySet(msgspec.Struct, frozen=True):
    keys: list[dict[str, Any]]


async def fetch_endpoints(issuer: str) -> Endpoints:
    endpoints = await fetch_json(f"{issuer.rstrip('/')}/.well-known/openid-configuration", Endpoints)
    if endpoints.issuer != issuer:
        raise UnavailableError(
            f"the issuer reports its URL as {endpoints.issuer!r}; set BAROGRAPH_OIDC_ISSUER to that"
        )
    return endpoints


async def fetch_keys(issuer: str, jwks_url: str | None) -> list[dict[str, Any]]:
    url = jwks_url or (await fetch_endpoints(issuer)).jwks_uri
    if keys := (await fetch_json(url, _KeySet)).keys:
        return keys
    raise UnavailableError(f"{url} lists no keys")


async def fetch_json(
    url: str, response_type: type[T], headers: Mapping[str, str] = {}, form: str | None = None
) -> T:
    """Sends a GET, or a POST if `form` is given, and decodes the JSON response as `response_type`.

    For a POST, statuses 400, 401 and 403 are decoded too, because their bodies carry the OAuth error.
    """
    method, statuses = ("GET", (200,)) if form is None else ("POST", (200, 400, 401, 403))
    try:
        async with aiohttp.request(
            method,
            secure_url(url),
            headers={"Accept": "application/json", **headers},
            data=form,
            allow_redirects=False,
            proxy=proxy_for(url),
            timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS),
        ) as response:
            if response.status not in statuses:
                raise ValueError(f"it responded with HTTP {response.status}")
            if (body := await read_at_most(response, MAX_RESPONSE_BYTES)) is None:
                raise ValueError(f"its response is over {MAX_RESPONSE_BYTES:,} bytes")
        return msgspec.json.decode(body, type=response_type)
    except aiohttp.ClientHttpProxyError as error:
        # The error's own text has the proxy's URL, which may contain a password.
        raise UnavailableError(f"{url}: the proxy responded with HTTP {error.status}") from None
    except aiohttp.InvalidURL:
        raise UnavailableError(f"{url}: this URL, or the proxy's URL, is invalid") from None
    except (aiohttp.ClientError, msgspec.DecodeError, RecursionError, TimeoutError, ValueError) as error:
        raise UnavailableError(f"{url}: {str(error) or 'it did not respond in time'}") from None
