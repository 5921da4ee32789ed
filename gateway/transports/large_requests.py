"""Bounds the memory of the requests that sockets and event streams hold for as long as they are open."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.asgi import Scope
from gateway.errors import Code, RequestError

FREE_BYTES = 16 * 2**10
SHARED_BYTES = 16 * 2**20


class LargeRequests:
    """Only the bytes beyond `FREE_BYTES` count, so an ordinary subscriber is never refused."""

    def __init__(self, largest_request: int) -> None:
        self._limit = max(SHARED_BYTES, 2 * largest_request)
        self._held = 0

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        excess = max(0, size - FREE_BYTES)
        if self._held + excess > self._limit:
            raise RequestError.of(
                Code.LIMIT_EXCEEDED,
                f"Large open requests fill the limit of {self._limit:,} bytes. "
                f"Send under {FREE_BYTES:,} bytes, or try later.",
            )
        self._held += excess
        try:
            yield
        finally:
            self._held -= excess


def head_size(scope: Scope) -> int:
    url = len(scope["query_string"])
    return url + sum(len(name) + len(value) for name, value in scope["headers"])
