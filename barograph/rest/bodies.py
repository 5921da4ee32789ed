"""Holds a request's body to its limits before FastAPI parses it."""

import msgspec
from fastapi import Request

from core.asgi import BodyTooLargeError, Message, read_body
from core.graphql_http import OverLimitError, RefusedRequestError

MAX_BYTES = 64 * 2**10
MAX_NESTING = 8

_TOO_DEEP = f"The body is nested deeper than the limit of {MAX_NESTING} levels."


async def with_checked_body(request: Request, limit: int) -> Request:
    """Reads the body and checks its size, media type and nesting before FastAPI parses it.

    Returns a request from which the body can be read again.
    """
    try:
        body = await read_body(request.scope, request.receive, limit)
    except BodyTooLargeError as error:
        raise OverLimitError(413, str(error)) from None
    if body:
        _check_json(body, request.headers.get("content-type", ""))

    async def replay_body() -> Message:
        return {"type": "http.request", "body": body}

    return Request(request.scope, replay_body)


def _check_json(body: bytes, content_type: str) -> None:
    if content_type.partition(";")[0].strip().lower() != "application/json":
        raise RefusedRequestError(415, "Send the body with Content-Type: application/json.")
    try:
        # Unlike FastAPI's parser, msgspec rejects NaN and unpaired surrogates, which no data store accepts.
        value = msgspec.json.decode(body)
    except RecursionError:
        raise OverLimitError(400, _TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RefusedRequestError(400, f"The body is not JSON in UTF-8: {error}") from None
    if not _is_within_depth(value, MAX_NESTING):
        raise OverLimitError(400, _TOO_DEEP)


def _is_within_depth(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_within_depth(child, levels - 1) for child in children)
