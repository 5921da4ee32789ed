"""Limits the memory that requests hold while their WebSocket or event stream is open."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.http.asgi import Scope
from gateway.errors import ErrorCode, RequestError

EXEMPT_BYTES = 16 * 2**10
SHARED_BYTES = 16 * 2**20


class RequestMemoryLimit:
    """A memory limit that all open requests share.

    Only a request's bytes beyond `EXEMPT_BYTES` count towards it, so a request of ordinary size is never
    rejected.
    """

    def __init__(self, max_request_bytes: int) -> None:
        self._limit = max(SHARED_BYTES, 2 * max_request_bytes)
        self._reserved = 0

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Reserves memory for a request of `size` bytes during the block, or raises RequestError."""
        excess = max(0, size - EXEMPT_BYTES)
        if self._reserved + excess > self._limit:
            raise RequestError.with_code(
                ErrorCode.LIMIT_EXCEEDED,
                f"Large open requests have reached their shared limit of {self._limit:,} bytes. "
                f"Send under {EXEMPT_BYTES:,} bytes, or try later.",
            )
        self._reserved += excess
        try:
            yield
        finally:
            self._reserved -= excess


def request_head_size(scope: Scope) -> int:
    """Returns the size of the request's query string and headers, in bytes."""
    query_size = len(scope["query_string"])
    return query_size + sum(len(name) + len(value) for name, value in scope["headers"])
