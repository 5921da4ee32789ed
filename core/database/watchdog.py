"""A watchdog that distinguishes an unresponsive database server from a query that is merely slow."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from core.database.base import T
from core.errors import UnavailableError
from core.runtime.tasks import stop

# The server is pinged once calls have gone without a response for at most this fraction of the timeout.
PING_AFTER_FRACTION = 0.25
# The rest of the timeout is split into this many waits. If this process's event loop is blocked for a while,
# that uses up only one wait, so it is not mistaken for an unresponsive server.
PING_WAIT_STEPS = 20


class Watchdog:
    """Fails all calls once the server has responded to nothing, not even `ping`, for `timeout` seconds."""

    def __init__(self, name: str, ping: Callable[[], Awaitable[object]], timeout: float) -> None:
        self._name = name
        self._ping = ping
        self._timeout = timeout
        self._response_count = 0
        self._is_unresponsive = False
        self._calls: dict[asyncio.Task[Any], asyncio.Event] = {}
        self._watch_task: asyncio.Task[None] | None = None

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Runs `work`, and raises UnavailableError if the server is or becomes unresponsive."""
        if not self._is_unresponsive:
            # The call gets its own task, because a cancelled asyncpg call blocks until it reaches the server.
            call = asyncio.create_task(work())
            ended = self._calls[call] = asyncio.Event()
            call.add_done_callback(self._on_call_done)
            if self._watch_task is None or self._watch_task.done():
                self._watch_task = asyncio.create_task(self._watch())
            try:
                await ended.wait()
                if call.done():
                    return call.result()
            finally:
                call.cancel()
        raise UnavailableError(f"{self._name} has not answered for {self._timeout:g} s")

    async def close(self) -> None:
        await stop(self._watch_task, *self._calls)

    def _on_call_done(self, call: asyncio.Task[Any]) -> None:
        self._response_count += not call.cancelled() and call.exception() is None
        self._calls.pop(call).set()

    async def _watch(self) -> None:
        while self._calls:
            earlier_count = self._response_count
            await asyncio.sleep(self._timeout * PING_AFTER_FRACTION / 2)
            if self._calls and self._response_count == earlier_count:
                await self._probe(earlier_count)

    async def _probe(self, earlier_count: int) -> None:
        ping_task = asyncio.create_task(self._ping_once())
        try:
            for _ in range(PING_WAIT_STEPS):
                await asyncio.wait(
                    [ping_task], timeout=self._timeout * (1 - PING_AFTER_FRACTION) / PING_WAIT_STEPS
                )
                if ping_task.done():
                    return
            if self._response_count == earlier_count:
                self._is_unresponsive = True
                for ended in self._calls.values():
                    ended.set()
            await ping_task
        finally:
            self._is_unresponsive = False
            ping_task.cancel()

    async def _ping_once(self) -> None:
        # If the server rejects the ping, calls to it fail too, without help from the watchdog.
        with suppress(UnavailableError):
            await self._ping()
