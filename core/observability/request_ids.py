"""Tracks the id of the request that the current task is serving.

The id is added to log lines and passed on to subgraphs, so that one request can be found in every log.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from random import getrandbits

HEADER = "x-request-id"
RAW_HEADER = HEADER.encode()
MAX_LENGTH = 128

_current_id: ContextVar[list[bytes]] = ContextVar("request_id")
_is_safe_id = re.compile(rb"[\w.:=+/-]{1,%d}" % MAX_LENGTH).fullmatch


def begin(id_from_client: bytes | None) -> list[bytes]:
    """Sets the current request id, and returns a list that holds it.

    The client's id is used if it is safe to repeat in a header and a log. Otherwise a new id is generated.
    Clear the list when the request ends, or any background task that the request happened to start would keep
    the id.
    """
    id_holder = [
        id_from_client
        if id_from_client and _is_safe_id(id_from_client)
        else getrandbits(64).to_bytes(8).hex().encode()
    ]
    _current_id.set(id_holder)
    return id_holder


def current() -> str | None:
    id_holder = _current_id.get(None)
    return id_holder[0].decode() if id_holder else None


@contextmanager
def use_request_id(id_from_client: bytes | None = None) -> Iterator[str]:
    """Sets the current request id for the duration of the block, and yields it."""
    id_holder = begin(id_from_client)
    try:
        yield id_holder[0].decode()
    finally:
        id_holder.clear()
