"""An encoded GraphQL response, and the form in which the cache stores it."""

from sys import getsizeof

import msgspec

from gateway.counting import Mark
from gateway.measuring import Series

_BYTES_PER_RESPONSE = 300


class Reply(msgspec.Struct, frozen=True, gc=False):
    """A GraphQL response, encoded as JSON and ready to send over HTTP."""

    body: bytes
    etag: bytes | None = None
    """Set only on the response to a GET request, and only if the response has no errors."""
    is_persisted: bool = False
    """Whether the request named a persisted document by its id or hash."""


class KeptReply(msgspec.Struct, frozen=True, gc=False):
    """A cached response, with the metrics series and the traffic key to update on each cache hit."""

    reply: Reply
    series: Series
    mark: Mark

    @property
    def size(self) -> int:
        return _BYTES_PER_RESPONSE + len(self.reply.body) + sum(map(getsizeof, self.mark))
