"""Speaks GraphQL to the target, and says what is wrong with an answer."""

from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, TypeVar

import aiohttp
import msgspec
from yarl import URL

from core.bodies import read_at_most
from core.errors import BadInputError

T = TypeVar("T")

MAX_RESPONSE_BYTES = 1_000_000
_EVENT_STREAM = "text/event-stream"
_TYPE_NAMES: dict[type, str] = {str: "text", list: "a list", type(None): "null"}


class WrongAnswerError(Exception):
    """The server's response is not what a healthy Barograph would send."""


class _GraphQLError(msgspec.Struct):
    message: str


class _GraphQLResponse(msgspec.Struct):
    data: dict[str, Any] | None = None
    errors: list[_GraphQLError] | None = None


def endpoint(text: str) -> URL:
    """Returns the GraphQL URL, given either the site's base URL or its /graphql URL."""
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInputError("--url must be a whole address, such as http://127.0.0.1:4000")
    return url.with_path(f"{url.path.rstrip('/').removesuffix('/graphql')}/graphql", keep_query=True)


class Target(NamedTuple):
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
                raise WrongAnswerError("the response is not an event stream")
            frame = await response.content.readuntil(b"\n\n")
        fields = {name: value for name, _, value in (line.partition(b":") for line in frame.splitlines())}
        if fields.get(b"data"):
            _parse_data(fields[b"data"])
        if not fields.get(b"id"):
            raise WrongAnswerError("the stream began with no cursor")

    async def open_socket(self) -> None:
        protocols = ["graphql-transport-ws"]
        async with self.session.ws_connect(self.url, protocols=protocols) as socket:
            await socket.send_json({"type": "connection_init"})
            response = await socket.receive()
            if response.type is not aiohttp.WSMsgType.TEXT:
                raise WrongAnswerError(f"the socket closed with {socket.close_code}")
            if expect(response.json(), "type", str) != "connection_ack":
                raise WrongAnswerError("the socket was not acknowledged")

    def _post(
        self, query: str, variables: dict[str, object], accept: str
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        body = {"query": query, "variables": variables}
        return self.session.post(self.url, json=body, headers={"accept": accept}, allow_redirects=False)


def expect(data: Any, path: str, expected_type: type[T]) -> T:
    """Returns the value at a dotted path of keys and list indexes. Raises unless it has the given type."""
    try:
        for step in path.split("."):
            data = data[int(step) if step.isdigit() else step]
    except (LookupError, TypeError):
        raise WrongAnswerError(f"the answer has no {path}") from None
    if not isinstance(data, expected_type):
        raise WrongAnswerError(
            f"{path} is {msgspec.json.encode(data).decode()}, not {_TYPE_NAMES[expected_type]}"
        )
    return data


async def _read_data(response: aiohttp.ClientResponse) -> dict[str, Any]:
    if response.status != 200:
        raise WrongAnswerError(f"HTTP {response.status} {response.reason}")
    if (body := await read_at_most(response, MAX_RESPONSE_BYTES)) is None:
        raise WrongAnswerError(f"the answer is over {MAX_RESPONSE_BYTES:,} bytes")
    return _parse_data(body)


def _parse_data(body: bytes) -> dict[str, Any]:
    try:
        result = msgspec.json.decode(body, type=_GraphQLResponse)
    except msgspec.DecodeError:
        raise WrongAnswerError("the answer is not GraphQL") from None
    if result.errors:
        raise WrongAnswerError(result.errors[0].message)
    if result.data is None:
        raise WrongAnswerError("the answer has no data")
    return result.data
