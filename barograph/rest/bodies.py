"""Holds a request's body to its limits before FastAPI parses it."""

import msgspec
from fastapi import Request

from core.asgi import BodyTooLargeError, Message, read_body
from core.graphql_http import OverLimitError, RefusedRequestError

MAX_BYTES = 64 * 2**10
MAX_NESTING = 8

_TOO_DEEP = f"The body is nested deeper than the limit of {MAX_NESTING} levels."


async def with_checked_body(request: Request, limit: int) -> Request:
    try:
        body = await read_body(request.scope, request.receive, limit)
    except BodyTooLargeError as error:
        raise OverLimitError(413, str(error)) from None
    if body:
        _check(body, request.headers.get("content-type", ""))

    async def again() -> Message:
        return {"type": "http.request", "body": body}

    return Request(request.scope, again)


def _check(body: bytes, content_type: str) -> None:
    if content_type.partition(";")[0].strip().lower() != "application/json":
        raise RefusedRequestError(415, "Send the body with Content-Type: application/json.")
    try:
        # Unlike FastAPI's parser, this one refuses NaN and halves of characters, which no store takes.
        value = msgspec.json.decode(body)
    except RecursionError:
        raise OverLimitError(400, _TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RefusedRequestError(400, f"The body is not JSON in UTF-8: {error}") from None
    if not _fits(value, MAX_NESTING):
        raise OverLimitError(400, _TOO_DEEP)


def _fits(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_fits(child, levels - 1) for child in children)
