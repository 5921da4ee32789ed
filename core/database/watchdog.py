"""A watchdog that distinguishes an unresponsive database server from a query that is merely slow."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from core.database.base import T
from core.errors import UnavailableError
from core.runtime.tasks import stop

# If calls are waiting and the server responds to none, it is pinged within this fraction of the timeout. The
# watchdog checks twice in that time.
PING_AFTER_FRACTION = 0.25
# The wait for the ping takes the rest of the timeout, and is split into this many shorter waits. If this
# process's event loop is blocked for a while, only one of them is used up, so the delay is not mistaken for
# an unresponsive server.
PING_WAIT_STEPS = 20


class Watchdog:
    """Fails all calls once the server has responded to nothing, not even `ping`, for `timeout` seconds."""

    def __init__(self, name: str, ping: Callable[[], Awaitable[object]], timeout: float) -> None:
        self._name = name
        self._ping = ping
        self._timeout = timeout
        self._response_count = 0
        self._is_unresponsive = False
        # Each running call, with an event that is set when the call finishes or the watchdog gives up on it.
        self._calls: dict[asyncio.Task[Any], asyncio.Event] = {}
        self._watch_task: asyncio.Task[None] | None = None

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Runs `work`, and raises UnavailableError if the server is or becomes unresponsive."""
        if not self._is_unresponsive:
            # When a call is cancelled, asyncpg first waits for the server to acknowledge the cancellation.
            # The call runs in its own task, so that the caller does not have to wait for that too.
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
            earlier_response_count = self._response_count
            await asyncio.sleep(self._timeout * PING_AFTER_FRACTION / 2)
            if self._calls and self._response_count == earlier_response_count:
                await self._probe(earlier_response_count)

    async def _probe(self, earlier_response_count: int) -> None:
        """Pings the server. If neither the ping nor any call gets a response in time, fails all calls until
        the ping ends.
        """
        ping_task = asyncio.create_task(self._ping_once())
        try:
            for _ in range(PING_WAIT_STEPS):
                await asyncio.wait(
                    [ping_task], timeout=self._timeout * (1 - PING_AFTER_FRACTION) / PING_WAIT_STEPS
                )
                if ping_task.done():
                    return
            if self._response_count == earlier_response_count:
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
