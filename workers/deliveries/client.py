"""The HTTP client that sends to webhooks, Web Push devices and channels.

Users choose the URLs, so the client connects only to permitted addresses (to prevent SSRF), and every request
has a timeout.
"""

import asyncio
import errno
import re
import socket
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import ip_address
from typing import Any, NamedTuple

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from core.clock import Millis
from core.security.destinations import Network, is_permitted

MAX_CONCURRENT_LOOKUPS = 256


class PostResult(NamedTuple):
    """The result of one attempt. `status` is an HTTP status, or None if there was no such response."""

    status: int | None
    summary: str
    """Says what happened. The endpoint's user may see it."""
    retry_after: int = 0
    """The Retry-After header in seconds, or 0."""
    body: bytes = b""
    detail: str | None = None
    """More about a failure, only for the log, because it may name internal addresses."""
    is_permanent: bool = False
    """True if a channel's service has said that it will never accept messages for the channel."""
    postponed_until: Millis | None = None
    """Set if nothing was attempted, because the sender is busy."""

    @property
    def is_success(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


class _Resolver(AbstractResolver):
    """A DNS resolver with its own threads, so that slow name servers cannot fill asyncio's thread pool."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_CONCURRENT_LOOKUPS, "delivery-names")

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        look_up = partial(socket.getaddrinfo, host, port, family, socket.SOCK_STREAM)
        addresses = await asyncio.get_running_loop().run_in_executor(self._threads, look_up)
        return [
            ResolveResult(
                hostname=host, host=str(address[0]), port=port, family=address_family, proto=proto, flags=0
            )
            for address_family, _, proto, _, address in addresses
        ]

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class Client:
    """Sends requests to public addresses and to the `allowed` networks, with a timeout of `seconds`."""

    def __init__(
        self, allowed: Sequence[Network], seconds: float, resolver: AbstractResolver | None = None
    ) -> None:
        self.timeout_seconds = seconds
        self._resolver = resolver or _Resolver()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, resolver=self._resolver, socket_factory=partial(_socket_if_permitted, allowed)
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            # aiohttp's own timeouts are off, because `request` sets one for the whole request.
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            headers={"User-Agent": "Barograph", "Accept-Encoding": "identity"},
        )

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> PostResult:
        return await self.request("POST", url, headers, body)

    async def request(
        self, method: str, url: str | URL, headers: Mapping[str, str], body: bytes | None, read_limit: int = 0
    ) -> PostResult:
        """Sends the request without following redirects, and reads at most `read_limit` bytes of the body."""
        try:
            async with (
                asyncio.timeout(self.timeout_seconds),
                self._session.request(
                    method, url, data=body, headers=headers, allow_redirects=False
                ) as response,
            ):
                retry_after = response.headers.get("Retry-After", "")
                retry_seconds = int(retry_after) if re.fullmatch(r"[0-9]{1,9}", retry_after) else 0
                content = bytearray()
                while len(content) < read_limit and not response.content.at_eof():
                    content += await response.content.read(read_limit - len(content))
                summary = f"it responded with status {response.status}"
                return PostResult(response.status, summary, retry_seconds, bytes(content))
        except TimeoutError:
            return self.timeout_result()
        except aiohttp.ClientConnectorCertificateError as error:
            return PostResult(None, "its TLS certificate is not valid", detail=str(error.certificate_error))
        except aiohttp.ClientConnectorError as error:
            return PostResult(None, _connection_problem(error), detail=str(error.os_error))
        except (aiohttp.ClientError, OSError) as error:
            return PostResult(None, f"the request failed ({type(error).__name__})")

    def timeout_result(self) -> PostResult:
        return PostResult(None, f"it did not answer within {self.timeout_seconds:g} s")

    async def close(self) -> None:
        await self._session.close()
        await self._resolver.close()


def _connection_problem(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name could not be resolved"
    if error.os_error.errno == errno.EACCES:
        return "its address is not public; an operator can allow it in BAROGRAPH_DELIVERY_ALLOWED_NETWORKS"
    return "could not connect to it"


def _socket_if_permitted(allowed: Sequence[Network], target: tuple[Any, ...]) -> socket.socket:
    """Checks the exact address that the socket will connect to, so DNS rebinding cannot bypass the check."""
    family, socket_type, proto, _, (host, *_) = target
    try:
        permitted = is_permitted(ip_address(host), allowed)
    except ValueError:
        permitted = False
    if not permitted:
        raise OSError(errno.EACCES, f"{host} is not public, nor in BAROGRAPH_DELIVERY_ALLOWED_NETWORKS")
    return socket.socket(family, socket_type, proto)
