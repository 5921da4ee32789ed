"""What may be said of a request, in a span or the debug log. Its URL may not: some hold a station's key."""

import logging
from collections.abc import Awaitable, Callable
from http import HTTPMethod
from time import monotonic

from core.asgi import App, Message, Receive, Scope, Send

logger = logging.getLogger(__name__)


class Exchange:
    """Records a request's method and response status, for a span or the debug log.

    The URL is deliberately left out, because some URLs contain a station's key.
    """

    def __init__(self, scope: Scope, send: Send) -> None:
        self.method: str = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
        self.status = 0
        self._send = send

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self.status = message["status"]
        return self._send(message)


def logged(route_pattern: Callable[[Scope], str], app: App) -> App:
    """ASGI middleware that logs each HTTP request's route, status and duration at debug level."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        recorder, started_at = Exchange(scope, send), monotonic()
        try:
            return await app(scope, receive, recorder.send)
        finally:
            status, milliseconds = recorder.status or "failed", 1000 * (monotonic() - started_at)
            logger.debug("%s %s %s in %.1f ms", recorder.method, route_pattern(scope), status, milliseconds)

    return serve
