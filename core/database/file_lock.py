"""The file lock that processes take before they write to a shared SQLite database."""

import asyncio
import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

POLL_SECONDS = 0.002


class FairFileLock:
    """An exclusive lock that processes get in turn.

    SQLite's own lock is not fair, so a bulk import could starve a server. Here, a process holds a second
    lock, the turnstile, while it waits for the main lock. The process that has just released the main lock
    therefore cannot take it again before the waiting one does.
    """

    def __init__(self, database: Path) -> None:
        self._turnstile = database.with_suffix(".turnstile").open("ab")
        self._main_lock = database.with_suffix(".lock").open("ab")

    @asynccontextmanager
    async def acquired(self) -> AsyncIterator[None]:
        await self._acquire(self._turnstile)
        try:
            await self._acquire(self._main_lock)
        finally:
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)
        try:
            yield
        finally:
            fcntl.flock(self._main_lock, fcntl.LOCK_UN)

    def close(self) -> None:
        self._turnstile.close()
        self._main_lock.close()

    @staticmethod
    async def _acquire(file: IO[bytes]) -> None:
        while True:
            try:
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(POLL_SECONDS)
