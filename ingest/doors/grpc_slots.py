"""Bounds the memory of unfinished gRPC messages.

The library shows nothing of a message until it is whole, so its bytes cannot be counted as they arrive.
Each call that is being read takes a slot instead, which stands for one message of the largest size.
A station has slots of its own, so no other station can lock it out, and all share those beyond them.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from weakref import WeakValueDictionary

from ingest.intake import RefusedBodyError

SHARED_SENDS = 32
# Each waiting call may use 64 KiB, which HTTP/2 lets a client send before the server reads anything.
MAX_WAITING_SENDS = 256
# Each station has two streams of its own, because after a power cut it reconnects before its old stream is
# detected as dead.
OWN_STREAMS = 2
SHARED_STREAMS = 64


class ReadSlots:
    """Limits the memory used by partly received gRPC messages.

    The gRPC library exposes a message only once it is complete, so its bytes cannot be counted as they
    arrive. Instead, each call that is being read takes a slot, which represents one message of the maximum
    size. Each station has slots of its own, so other stations cannot lock it out. Beyond those, all stations
    share a pool.
    """

    def __init__(self) -> None:
        self._own_sends: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._shared_sends = asyncio.Semaphore(SHARED_SENDS)
        self._waiting_sends = 0
        self._streams: Counter[str] = Counter()
        self._shared_streams = 0

    @asynccontextmanager
    async def for_send(self, station: str) -> AsyncIterator[None]:
        """Holds a slot for a `Send` call. If none is free, the call waits for its station's own slot."""
        station_slot = self._own_sends.setdefault(station, asyncio.Semaphore(1))
        slot = (
            self._shared_sends if station_slot.locked() and not self._shared_sends.locked() else station_slot
        )
        if slot.locked() and self._waiting_sends >= MAX_WAITING_SENDS:
            raise RefusedBodyError(
                429,
                f"{MAX_WAITING_SENDS:,} calls are waiting to be read, the limit. Make one call at a time.",
            )
        self._waiting_sends += 1
        try:
            await slot.acquire()
        finally:
            self._waiting_sends -= 1
        try:
            yield
        finally:
            slot.release()

    @contextmanager
    def for_stream(self, station: str) -> Iterator[None]:
        """Holds a slot for a `Stream` call, or rejects the call if none is free."""
        if self._streams[station] >= OWN_STREAMS:
            if self._shared_streams >= SHARED_STREAMS:
                raise RefusedBodyError(
                    429,
                    f"A station may have {OWN_STREAMS} streams open, and all stations together "
                    f"{SHARED_STREAMS} more. Send every batch on one stream.",
                )
            self._shared_streams += 1
        self._streams[station] += 1
        try:
            yield
        finally:
            self._streams[station] -= 1
            if self._streams[station] >= OWN_STREAMS:
                self._shared_streams -= 1
            elif not self._streams[station]:
                del self._streams[station]
