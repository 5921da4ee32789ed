"""The canary behind `barograph canary`: it checks a running server from outside, with real GraphQL requests.

A round runs every check once. The canary runs a single round, or repeats rounds and exports their results to
Prometheus.
"""

import asyncio
import random
import secrets
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, NamedTuple, TypeVar

import aiohttp
import msgspec
from prometheus_client import CollectorRegistry, Gauge
from yarl import URL

from barograph.observability.logs import redact
from core import clock
from core.errors import BadInputError
from core.http.responses import read_at_most

T = TypeVar("T")

CHECK_TIMEOUT_SECONDS = 10
MAX_ERROR_LENGTH = 300
MAX_RESPONSE_BYTES = 1_000_000
_EVENT_STREAM = "text/event-stream"
_TYPE_NAMES: dict[type, str] = {str: "text", list: "a list", type(None): "null"}
_LONDON_SEARCH = 'locations(search: "London", near: $near, first: 1)'


class BadResponseError(Exception):
    """The server's response is not what a healthy Barograph would send."""


class CheckResult(NamedTuple):
    """The result of one check. `error` is None if the check passed."""

    check: str
    seconds: float
    error: str | None


class _GraphQLError(msgspec.Struct):
    message: str


class _GraphQLResponse(msgspec.Struct):
    data: dict[str, Any] | None = None
    errors: list[_GraphQLError] | None = None


def graphql_url(text: str) -> URL:
    """Returns the GraphQL URL, given either the server's base URL or its /graphql URL."""
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInputError("--url must be a whole address, such as http://127.0.0.1:4000")
    return url.with_path(f"{url.path.rstrip('/').removesuffix('/graphql')}/graphql", keep_query=True)


async def run_round(url: URL) -> list[CheckResult]:
    """Runs every check once, concurrently."""
    # Each round opens new connections, as a new client would. A reused connection could keep working after
    # the DNS name or the TLS certificate had stopped being valid.
    async with aiohttp.ClientSession(headers={"user-agent": "barograph-canary"}) as session:
        return await asyncio.gather(*(_run_check(name, CanaryClient(session, url)) for name in CHECKS))


async def keep_checking(
    url: URL, interval: float, registry: CollectorRegistry, report: Callable[[Sequence[CheckResult]], None]
) -> None:
    """Starts a round every `interval` seconds and exports its results as gauges, until SIGTERM or SIGINT."""
    success = Gauge(
        "barograph_canary_success", "Whether the check last passed.", ["check"], registry=registry
    )
    duration = Gauge(
        "barograph_canary_seconds", "How long the check last took.", ["check"], registry=registry
    )
    last_run = Gauge(
        "barograph_canary_last_run_timestamp_seconds", "When the last round ended.", registry=registry
    )

    async def run_rounds() -> None:
        while True:
            started_at = time.monotonic()
            results = await run_round(url)
            for result in results:
                success.labels(result.check).set(result.error is None)
                duration.labels(result.check).set(result.seconds)
            last_run.set_to_current_time()
            report(results)
            await asyncio.sleep(started_at + interval - time.monotonic())

    task = asyncio.create_task(run_rounds())
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


class CanaryClient(NamedTuple):
    """A GraphQL client for the server that is being checked."""

    session: aiohttp.ClientSession
    url: URL

    async def query(self, query: str, **variables: object) -> dict[str, Any]:
        async with self._post(query, variables, "application/json") as response:
            return await _read_data(response)

    async def subscribe(self, query: str) -> None:
        """Subscribes by server-sent events, and checks that the first frame has a cursor as its `id`.

        The gateway sends that cursor only once the subgraph is listening.
        """
        async with self._post(query, {}, _EVENT_STREAM) as response:
            if response.status != 200 or response.content_type != _EVENT_STREAM:
                await _read_data(response)
                raise BadResponseError("the response is not an event stream")
            frame = await response.content.readuntil(b"\n\n")
        fields = {name: value for name, _, value in (line.partition(b":") for line in frame.splitlines())}
        if fields.get(b"data"):
            _parse_data(fields[b"data"])
        if not fields.get(b"id"):
            raise BadResponseError("the stream began with no cursor")

    async def open_socket(self) -> None:
        """Opens a graphql-transport-ws connection, and checks that the server acknowledges it."""
        protocols = ["graphql-transport-ws"]
        async with self.session.ws_connect(self.url, protocols=protocols) as socket:
            await socket.send_json({"type": "connection_init"})
            response = await socket.receive()
            if response.type is not aiohttp.WSMsgType.TEXT:
                raise BadResponseError(f"the socket closed with {socket.close_code}")
            if require_value(response.json(), "type", str) != "connection_ack":
                raise BadResponseError("the socket was not acknowledged")

    def _post(
        self, query: str, variables: dict[str, object], accept: str
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        body = {"query": query, "variables": variables}
        return self.session.post(self.url, json=body, headers={"accept": accept}, allow_redirects=False)


async def _run_check(name: str, client: CanaryClient) -> CheckResult:
    started_at, failure = time.monotonic(), None
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
            await CHECKS[name](client)
    except TimeoutError:
        failure = f"no answer within {CHECK_TIMEOUT_SECONDS} s"
    except aiohttp.WSServerHandshakeError as error:
        failure = f"HTTP {error.status} in place of a WebSocket"
    except Exception as error:  # A bad response fails the check, but must not stop the canary.
        failure = redact(str(error))[:MAX_ERROR_LENGTH] or type(error).__name__
    return CheckResult(name, time.monotonic() - started_at, failure)


def require_value(data: Any, path: str, expected_type: type[T]) -> T:
    """Returns the value at a dotted path of keys and list indexes. Raises unless it has the given type."""
    try:
        for step in path.split("."):
            data = data[int(step) if step.isdigit() else step]
    except (LookupError, TypeError):
        raise BadResponseError(f"the answer has no {path}") from None
    if not isinstance(data, expected_type):
        raise BadResponseError(
            f"{path} is {msgspec.json.encode(data).decode()}, not {_TYPE_NAMES[expected_type]}"
        )
    return data


async def _read_data(response: aiohttp.ClientResponse) -> dict[str, Any]:
    if response.status != 200:
        raise BadResponseError(f"HTTP {response.status} {response.reason}")
    if (body := await read_at_most(response, MAX_RESPONSE_BYTES)) is None:
        raise BadResponseError(f"the answer is over {MAX_RESPONSE_BYTES:,} bytes")
    return _parse_data(body)


def _parse_data(body: bytes) -> dict[str, Any]:
    try:
        result = msgspec.json.decode(body, type=_GraphQLResponse)
    except msgspec.DecodeError:
        raise BadResponseError("the answer is not GraphQL") from None
    if result.errors:
        raise BadResponseError(result.errors[0].message)
    if result.data is None:
        raise BadResponseError("the answer has no data")
    return result.data


async def _check_location(client: CanaryClient) -> None:
    query = f"query CanaryLocation($near: Near) {{ {_LONDON_SEARCH} {{ timeZone current {{ time }} }} }}"
    zone = require_value(await client.query(query, near=_near_london()), "locations.0.timeZone", str)
    if zone != "Europe/London":
        raise BadResponseError(f"a search for London found a location in {zone}")


async def _check_history(client: CanaryClient) -> None:
    query = f"""query CanaryHistory($near: Near, $from: DateTime!, $to: DateTime!) {{
        {_LONDON_SEARCH} {{ series(from: $from, to: $to) {{ time }} }} }}"""
    now = clock.now()
    hours = {"from": clock.rfc3339(now - 2 * clock.HOUR), "to": clock.rfc3339(now)}
    require_value(await client.query(query, near=_near_london(), **hours), "locations.0.series", list)


async def _check_station(client: CanaryClient) -> None:
    query = f"""query CanaryStation($near: Near, $id: ID!) {{
        station(id: $id) {{ id }} {_LONDON_SEARCH} {{ stations {{ code }} }} }}"""
    data = await client.query(query, near=_near_london(), id=_unused_id())
    require_value(data, "station", type(None))
    require_value(data, "locations.0.stations", list)


async def _check_alert(client: CanaryClient) -> None:
    query = "query CanaryAlert { alertEvents(locationIds: [], first: 1) { pageInfo { endCursor } } }"
    require_value(await client.query(query), "alertEvents.pageInfo.endCursor", str)


async def _check_feed(client: CanaryClient) -> None:
    query = f"query CanaryFeed($near: Near) {{ {_LONDON_SEARCH} {{ posts(first: 1) {{ nodes {{ id }} }} }} }}"
    require_value(await client.query(query, near=_near_london()), "locations.0.posts.nodes", list)


async def _check_user(client: CanaryClient) -> None:
    """No user is certain to exist, so this check looks up an unused id and expects null."""
    query = "query CanaryUser($id: ID!) { user(id: $id) { id } }"
    require_value(await client.query(query, id=f"user:{_unused_id()}"), "user", type(None))


async def _check_trending(client: CanaryClient) -> None:
    """This query needs no random argument, because its result is cached for at most half a second."""
    query = "query CanaryTrending { trendingTags(k: 1, last: {length: 5, unit: MINUTES}) { count } }"
    require_value(await client.query(query), "trendingTags", list)


async def _check_subscription(client: CanaryClient) -> None:
    await client.subscribe("subscription CanarySubscription { alerts(locationIds: []) { cursor } }")


# There is one check for each subgraph and one for each subscription transport. None needs a station or a
# token. A cached response would hide a dead subgraph, so each check either queries fields that are never
# cached or uses random arguments. No check looks up a location by id, because that would count towards the
# ranking of the most requested locations.
CHECKS: dict[str, Callable[[CanaryClient], Awaitable[None]]] = {
    check.__name__.removeprefix("_check_"): check
    for check in (
        _check_location,
        _check_history,
        _check_station,
        _check_alert,
        _check_feed,
        _check_user,
        _check_trending,
        _check_subscription,
    )
} | {"websocket": CanaryClient.open_socket}


def _near_london() -> dict[str, float]:
    """Random coordinates near London, which keep the response cache from serving the query."""
    return {"latitude": random.uniform(51.4, 51.6), "longitude": random.uniform(-0.2, 0)}


def _unused_id() -> str:
    return f"canary-{secrets.token_hex(8)}"
