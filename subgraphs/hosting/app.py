"""The ASGI app that serves one subgraph to a gateway in another process.

Queries and mutations use plain HTTP, and subscriptions use server-sent events. Every request must carry the
internal token that the gateway signs, which also identifies the client.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from core.http import sse
from core.http.asgi import (
    ClientGoneError,
    Receive,
    Scope,
    Send,
    cancelled_on_disconnect,
    header,
    respond,
    respond_problem,
)
from core.http.graphql import ADDRESS_HEADER, ELAPSED_HEADER, Caller, Json, RejectedRequestError, read_request
from core.http.sse import HEARTBEAT_SECONDS, EventStreams
from core.security.subgraph_tokens import TokenVerifier
from subgraphs.hosting.local import LocalSubgraph

# One fetch carries the keys of every entity in a response, so it can be far larger than the client's request.
MAX_BODY_BYTES = 16 * 1024 * 1024


class SubgraphApp:
    """Serves `local`, a subgraph in this process. `heartbeat` is the seconds between SSE keep-alives."""

    def __init__(
        self, local: LocalSubgraph, secret: str | bytes, *, heartbeat: float = HEARTBEAT_SECONDS
    ) -> None:
        self._local = local
        self._verifier = TokenVerifier(secret)
        self._streams = EventStreams(heartbeat)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        try:
            caller = self._authenticate(scope)
            request = await read_request(scope, receive, MAX_BODY_BYTES)
            if request.query is None:
                raise RejectedRequestError(
                    400, "A subgraph does not support persisted queries. Send `query`."
                )
        except RejectedRequestError as error:
            await respond_problem(send, error.status, str(error), error.headers)
            return
        except ClientGoneError:
            return
        variables = request.variables or {}
        if (header(scope, b"accept") or "").startswith("text/event-stream"):
            responses = self._local.subscribe(request.query, variables, caller)
            await self._streams.serve(receive, send, _sse_frames(responses))
            return
        with suppress(ClientGoneError):
            # If the gateway disconnects, a query is cancelled, but `fetch` lets a mutation finish. It
            # recognizes a mutation by the document, and ignores its `mutation` argument.
            async with cancelled_on_disconnect(receive):
                response = await self._local.fetch(request.query, variables, caller, mutation=False)
            await respond(send, 200, msgspec.json.encode(response))

    def close(self) -> None:
        """Ends the open subscriptions. Otherwise a server that is shutting down would wait for them."""
        self._streams.close()

    def _authenticate(self, scope: Scope) -> Caller:
        scheme, _, token = (header(scope, b"authorization") or "").partition(" ")
        caller = self._verifier.verify(token) if scheme.lower() == "bearer" else None
        if caller is None:
            message = "Only the gateway may call this subgraph. Send queries to the gateway's /graphql."
            raise RejectedRequestError(401, message, [(b"www-authenticate", b"Bearer")])
        if scope["method"] != "POST":
            raise RejectedRequestError(405, "Call a subgraph by POST.", [(b"allow", b"POST")])
        address, elapsed = (header(scope, name.encode()) or "" for name in (ADDRESS_HEADER, ELAPSED_HEADER))
        return Caller({}, caller.identity, address, int(elapsed[:9]) if elapsed.isdecimal() else 0)


async def _sse_frames(responses: AsyncGenerator[Json, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(responses):
        yield sse.heartbeat_frame()
        async for response in responses:
            yield sse.result_frame(response)
    yield sse.COMPLETE
