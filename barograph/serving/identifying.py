"""Serves each request under an id, which its answer and its lines in the log carry."""

import logging
from collections.abc import Awaitable

from core import request_ids
from core.asgi import App, Message, Receive, Scope, Send, respond_problem
from core.graphql_http import RefusedRequestError
from core.request_ids import RAW_HEADER

logger = logging.getLogger(__name__)


async def serve_identified(app: App, scope: Scope, receive: Receive, send: Send) -> None:
    held = request_ids.begin(dict(scope["headers"]).get(RAW_HEADER))
    added = (RAW_HEADER, held[0])
    has_begun = False

    def send_with_id(message: Message) -> Awaitable[None]:
        nonlocal has_begun
        if message["type"] == "http.response.start":
            has_begun = True
            message["headers"] = [*message.get("headers", ()), added]
        return send(message)

    try:
        await app(scope, receive, send_with_id)
    except RefusedRequestError as error:  # From `receive`, in a route that has no format of its own for it.
        if not has_begun:
            await respond_problem(send_with_id, error.status, str(error), error.headers)
    except Exception:
        logger.exception("a request failed")
        if not has_begun and scope["type"] == "http":
            await respond_problem(send_with_id, 500, "Internal server error.", code="INTERNAL_SERVER_ERROR")
    finally:
        held.clear()
