"""Notes what one answer was made of, which tells the gateway for how long it may share it."""

from core import clock
from core.clock import HOUR, Millis
from core.graphql_calls import Json
from subgraphs.shared.public import PUBLIC_FIELDS

# This limits how long a response stays stale after a change that sent no invalidation, such as a manual edit
# of the database.
LONGEST_LIFE = HOUR
# A response with more tags than this is not cached. It would be expensive to index, and would soon be
# evicted.
MAX_TAGS = 2000


class Cacheable:
    """The base class of resolver contexts whose responses the gateway may cache.

    Code that reads data for the response must call `depends_on` with that data's tags, even if it finds
    nothing, because the data may be created later.
    """

    def __init__(self) -> None:
        self.now = clock.now()
        self._tags: set[str] = set()
        self._expires_at = self.now + LONGEST_LIFE

    def depends_on(self, *tags: str) -> None:
        self._tags.update(tags)

    def holds_until(self, time: Millis) -> None:
        """Limits the cached response's lifetime. Pass the first time at which it could change without any
        write.
        """
        self._expires_at = min(self._expires_at, time)

    def never_share(self) -> None:
        self._expires_at = self.now

    def cache_hint(self, fields: frozenset[str]) -> Json | None:
        """Returns the tags and expiry time for the gateway, or None if the response must not be cached."""
        if self._expires_at > self.now and len(self._tags) <= MAX_TAGS and fields <= PUBLIC_FIELDS:
            return {"tags": list(self._tags), "expiresAt": self._expires_at}
        return None
