"""The chaos suite's HTTP client. It alternates between the gateways, and records the duration and outcome of
every request for the audit.
"""

import asyncio
import itertools
import math
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

import aiohttp

HANG_SECONDS = 10
# This is longer than the gateway's 20-second timeout for the history subgraph.
HISTORY_HANG_SECONDS = 25
POLL_SECONDS = 1.0


@dataclass(frozen=True)
class RequestType:
    """A type of request, with the components that it depends on and its time limit."""

    name: str
    needs: set[str]
    """The components that the request needs besides the gateway that receives it. It must succeed while any
    other component is down.
    """
    query: str | None = None
    path: str = "/graphql"
    caller: str | None = None
    time_limit: float = HANG_SECONDS
    """Seconds after which the request counts as hung."""
    interval: float = 2
    """Seconds between requests when a polling client repeats it."""


class RequestRecord(NamedTuple):
    """The record of one request. `failure` is None if it succeeded."""

    kind: RequestType
    gateway: str
    began: float
    ended: float
    failure: str | None

    @property
    def seconds(self):
        return self.ended - self.began

    def needs(self, component):
        return component == self.gateway or component in self.kind.needs


class RequestFailedError(Exception):
    """A request failed with a connection error, a timeout, an error status or a GraphQL error."""

    def __init__(self, reason, retry_after=POLL_SECONDS):
        super().__init__(reason)
        self.retry_after = retry_after


class ApiClient:
    def __init__(self, session, urls, tokens):
        self.session = session
        self.urls = urls
        self.tokens = tokens
        self.calls = []
        self._round_robin = itertools.cycle(urls)
        self._failed_at = dict.fromkeys(urls, -math.inf)

    async def send(self, request_type, body=None, *, gateway=None, token=None):
        """Sends one request and returns the response's JSON. A request without a body is a GET."""
        gateway, began = gateway or self._next_gateway(), monotonic()
        try:
            result = await self._request(
                request_type, self.urls[gateway], body, token or self.tokens.get(request_type.caller)
            )
        except RequestFailedError as error:
            self.calls.append(RequestRecord(request_type, gateway, began, monotonic(), str(error)))
            if isinstance(error.__cause__, aiohttp.ClientConnectionError):
                self._failed_at[gateway] = monotonic()
            raise
        self.calls.append(RequestRecord(request_type, gateway, began, monotonic(), None))
        return result

    async def send_with_retries(self, request_type, body=None, **options):
        """Repeats the request until it succeeds."""
        while True:
            try:
                return await self.send(request_type, body, **options)
            except RequestFailedError as error:
                await asyncio.sleep(error.retry_after)

    async def query(self, request_type, **variables):
        return (
            await self.send_with_retries(request_type, {"query": request_type.query, "variables": variables})
        )["data"]

    async def until(self, request_type, predicate, **variables):
        """Polls the query until `predicate` accepts its data."""
        while not predicate(await self.query(request_type, **variables)):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)

    def _next_gateway(self):
        """Picks gateways round-robin. Like a load balancer, it skips one that was unreachable within the last
        second.
        """
        gateway = next(self._round_robin)
        return next(self._round_robin) if monotonic() - self._failed_at[gateway] < POLL_SECONDS else gateway

    async def _request(self, request_type, url, body, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        method = "GET" if body is None else "POST"
        try:
            # A hung request is abandoned one second after its time limit, so it is recorded as too slow.
            async with (
                asyncio.timeout(request_type.time_limit + 1),
                self.session.request(method, url + request_type.path, json=body, headers=headers) as response,
            ):
                if response.status >= 300:
                    pause = float(response.headers.get("Retry-After", POLL_SECONDS))
                    raise RequestFailedError(f"{response.status} {await response.text():.200}", pause)
                result = await response.json() if response.content_type.endswith("json") else {}
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RequestFailedError(repr(error)) from error
        if "errors" in result:
            raise RequestFailedError(f"{result['errors'][0]!s:.200}")
        return result
