"""Serves each request under an id, which its answer and its lines in the log carry."""

import logging
from collections.abc import Awaitable

from core import request_ids
from core.asgi import App, Message, Receive, Scope, Send, respond_problem
from core.graphql_http import RefusedRequestError
from core.request_ids import RAW_HEADER

logger = logging.getLogger(__name__)


async def serve_identified(app: App, scope: Scope, receive: Receive, send: Send) -> None:
    """Runs the app under a request id, which appears in the response headers and in the request's log
    entries.

    An exception from the app becomes a problem details response, unless the response has already started.
    """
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
    except RefusedRequestError as error:  # `receive` raised it, and the route did not handle it.
        if not has_started:
            await respond_problem(send_with_id, error.status, str(error), error.headers)
    except Exception:
        logger.exception("a request failed")
        if not has_started and scope["type"] == "http":
            await respond_problem(send_with_id, 500, "Internal server error.", code="INTERNAL_SERVER_ERROR")
    finally:
        # Background tasks that the request started share this list, and must not keep its id.
        id_holder.clear()
