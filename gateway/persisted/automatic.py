"""Apollo's automatic persisted queries: a client sends a hash, and the text only if we ask for it."""

import sys
from hashlib import sha256

from cachetools import LRUCache

from gateway.errors import Code, RequestError

_BYTES_PER_ENTRY = 400
"""The memory that an entry needs besides its text: the hash, and its slots in the cache's tables."""


class AutomaticQueries:
    """Apollo's automatic persisted queries: a client sends a hash, and sends the text only after a cache
    miss.
    """

    def __init__(self, cache_bytes: int, max_query_length: int) -> None:
        self._texts: LRUCache[str, str] = LRUCache(cache_bytes, _size)
        self._max_query_length = max_query_length

    def get_text(self, digest: str) -> str:
        try:
            return self._texts[digest.lower()]
        except KeyError:
            # Clients look for this exact message.
            raise RequestError.of(Code.PERSISTED_QUERY_NOT_FOUND, "PersistedQueryNotFound") from None

    def store(self, digest: str, text: str) -> None:
        """Checks the hash and caches the text.

        A text that is too long is not cached; the engine rejects it later.
        """
        actual = sha256(text.encode()).hexdigest()
        if actual != digest.lower():
            raise RequestError.of(
                Code.BAD_USER_INPUT,
                f"The hash does not match the query, whose SHA-256 is {actual}. Hash the text as sent.",
            )
        if len(text) <= self._max_query_length and _size(text) <= self._texts.maxsize:
            self._texts[actual] = text


def _size(text: str) -> int:
    return sys.getsizeof(text) + _BYTES_PER_ENTRY
