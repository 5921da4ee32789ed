"""Ends a signed-in caller's subscriptions and WebSockets when the caller is no longer authorized.

That happens when the token expires or is revoked. For a partner (a third-party API client), it also happens
when the operation is removed from the partner's manifest, the list of operations that it may run. Expiry uses
a timer, and the rest is checked every second.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from core import clock
from core.http.graphql import GraphQLRequest
from gateway.admission import RequestContext
from gateway.errors import ErrorCode, RequestError
from gateway.persisted import DocumentResolver

CHECK_SECONDS = 1.0
_CHECKS_PER_YIELD = 200

logger = logging.getLogger(__name__)

_EndCallback = Callable[[RequestError], None]


class TokenInvalidatedError(RequestError):
    """The caller's token expired or was revoked while a subscription or a WebSocket was open."""


class AuthorizationLeases:
    """Tracks the open subscriptions and WebSockets. Each holds a lease, which lasts while it
    is authorized.
    """

    def __init__(
        self, token_error: Callable[[str], Awaitable[str | None]], documents: DocumentResolver
    ) -> None:
        """`token_error` returns the reason why a token is no longer valid, or None if it still is."""
        self._token_error = token_error
        self._documents = documents
        self._active: dict[_EndCallback, tuple[RequestContext, GraphQLRequest | None]] = {}
        self._check_task: asyncio.Task[None] | None = None

    @contextmanager
    def hold(
        self, context: RequestContext, request: GraphQLRequest | None, end: _EndCallback
    ) -> Iterator[None]:
        """While the block runs, calls `end` with an error if the token or the operation becomes invalid."""
        identity = context.caller.identity
        if identity is None:
            yield
            return
        timer = asyncio.get_running_loop().call_later(
            (identity.expires_at - clock.now()) / clock.SECOND,
            lambda: end(_token_invalidated("The token has expired. Subscribe with a new one.")),
        )
        # Only a partner's request is kept, because only partners have a manifest to check it against.
        self._active[end] = (context, request if identity.is_partner else None)
        self._check_task = self._check_task or asyncio.create_task(self._check_periodically())
        try:
            yield
        finally:
            timer.cancel()
            del self._active[end]
            if not self._active and self._check_task:
                self._check_task.cancel()
                self._check_task = None

    async def _check_periodically(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            token_errors: dict[str, str | None] = {}
            for number, (end, (context, request)) in enumerate(list(self._active.items())):
                if number % _CHECKS_PER_YIELD == 0:
                    await asyncio.sleep(0)
                try:
                    await self._check(context, request, token_errors)
                except RequestError as error:
                    end(error)
                except Exception:
                    logger.exception("a subscriber's token could not be checked")

    async def _check(
        self, context: RequestContext, request: GraphQLRequest | None, token_errors: dict[str, str | None]
    ) -> None:
        if context.token is not None:
            if context.token not in token_errors:
                token_errors[context.token] = await self._token_error(context.token)
            if reason := token_errors[context.token]:
                raise _token_invalidated(reason)
        if request is not None:
            # This raises RequestError if the operation is no longer in the partner's manifest.
            await self._documents.query_text(request, context.caller.identity)


def _token_invalidated(message: str) -> TokenInvalidatedError:
    return TokenInvalidatedError.with_code(ErrorCode.UNAUTHENTICATED, message)
