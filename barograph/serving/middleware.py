"""ASGI middleware that gives each request an id, handles uncaught errors, and writes the debug access log."""

import logging
from collections.abc import Awaitable, Callable
from http import HTTPMethod
from time import monotonic

from core.http.asgi import App, Message, Receive, Scope, Send, respond_problem
from core.http.graphql import RejectedRequestError
from core.observability import request_ids
from core.observability.request_ids import RAW_HEADER

logger = logging.getLogger(__name__)


async def serve_with_request_id(app: App, scope: Scope, receive: Receive, send: Send) -> None:
    """Runs the app under a request id, which appears in the response headers and in log entries.

    An exception from the app becomes a problem details response (RFC 9457), unless the response has already
    started.
    """
    # `id_holder` is a one-item list that holds the id: the client's X-Request-Id, or a new one.
    id_holder = request_ids.begin(dict(scope["headers"]).get(RAW_HEADER))
    id_header = (RAW_HEADER, id_holder[0])
    has_started = False

    def send_with_id(message: Message) -> Awaitable[None]:
        nonlocal has_started
        if message["type"] == "http.response.start":
            has_started = True
            message["headers"] = [*message.get("headers", ()), id_header]
        return send(message)

    try:
        await app(scope, receive, send_with_id)
    except RejectedRequestError as error:  # `receive` raised it, and the route did not handle it.
        if not has_started:
            await respond_problem(send_with_id, error.status, str(error), error.headers)
    except Exception:
        logger.exception("a request failed")
        if not has_started and scope["type"] == "http":
            await respond_problem(send_with_id, 500, "Internal server error.", code="INTERNAL_SERVER_ERROR")
    finally:
        # Background tasks that the request started share `id_holder`, and must not keep the request's id.
        id_holder.clear()


class StatusRecorder:
    """Records a request's method and response status, for a tracing span or the debug log.

    The URL is deliberately left out, because some URLs contain a weather station's secret key.
    """

    def __init__(self, scope: Scope, send: Send) -> None:
        # `_OTHER` is OpenTelemetry's name for a method that is not standard.
        self.method: str = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
        self.status = 0
        self._send = send

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self.status = message["status"]
        return self._send(message)


def log_requests(route_pattern: Callable[[Scope], str], app: App) -> App:
    """ASGI middleware that logs each HTTP request's route, status and duration at debug level."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        recorder, started_at = StatusRecorder(scope, send), monotonic()
        try:
            return await app(scope, receive, recorder.send)
        finally:
            status, milliseconds = recorder.status or "failed", 1000 * (monotonic() - started_at)
            logger.debug("%s %s %s in %.1f ms", recorder.method, route_pattern(scope), status, milliseconds)

    return serve
