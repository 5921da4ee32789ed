"""Runs the readiness checks behind `/readyz`.

A process is unavailable while a required check fails, and degraded while an optional check fails.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

# A check that takes longer than this has failed.
CHECK_TIMEOUT_SECONDS = 2.0
# How long a probe waits for an optional check. Kubernetes waits one second by default, and a slow optional
# check must not make the probe time out.
OPTIONAL_WAIT_SECONDS = 0.5
# Anyone may call `/readyz`, so each check runs at most once in this time, however many probes arrive.
FRESH_SECONDS = 1.0
# A check that has hung for this long is cancelled and started again.
ABANDON_SECONDS = 10.0
_NO_RESPONSE_ERROR = "it has not responded"

logger = logging.getLogger(__name__)


class Check(NamedTuple):
    name: str
    """`/readyz` reveals only this name, because an error's text may contain an address or a password."""
    run: Callable[[], Awaitable[object]]
    """Raises if the component does not work."""
    required: bool = False


class FailingChecks(NamedTuple):
    """The names of the failing checks: required ones in `unavailable`, and optional ones in `degraded`."""

    unavailable: list[str]
    degraded: list[str]


class _Attempt(NamedTuple):
    """One run of a check. Its task returns an error message, or None on success."""

    started_at: float
    task: asyncio.Task[str | None]
    previous_error: str | None

    def error(self) -> str | None:
        """The check's error, if any. Until this run ends or times out, the previous result applies."""
        if self.task.done() and not self.task.cancelled():
            return self.task.result()
        return (
            self.previous_error
            if time.monotonic() - self.started_at < CHECK_TIMEOUT_SECONDS
            else _NO_RESPONSE_ERROR
        )


class Readiness:
    """A process's readiness checks. They run on demand, and concurrent probes share their results."""

    def __init__(self) -> None:
        self.checks: list[Check] = []
        self.dynamic_checks: list[Callable[[], Iterable[Check]]] = []
        """Functions that list the checks which come and go while the process runs."""
        self.stopping = False
        self._attempts: dict[str, _Attempt] = {}
        self._failing: set[str] = set()

    async def failing_checks(self) -> FailingChecks:
        checks = [*self.checks, *(check for list_checks in self.dynamic_checks for check in list_checks())]
        results = await asyncio.gather(*map(self._passes, checks))
        failing = [check for check, passed in zip(checks, results, strict=True) if not passed]
        return FailingChecks(
            sorted(check.name for check in failing if check.required),
            sorted(check.name for check in failing if not check.required),
        )

    async def _passes(self, check: Check) -> bool:
        attempt = self._current_attempt(check)
        seconds = CHECK_TIMEOUT_SECONDS if check.required else OPTIONAL_WAIT_SECONDS
        # The task is not cancelled on timeout. On cancellation, a client library sends a message to its
        # server, and that would hang too if the server is frozen.
        await asyncio.wait([attempt.task], timeout=max(0, attempt.started_at + seconds - time.monotonic()))
        error = attempt.error()
        if error and check.name not in self._failing:
            self._failing.add(check.name)
            logger.warning("%s fails its check: %s", check.name, error)
        elif not error and check.name in self._failing:
            self._failing.remove(check.name)
            logger.info("%s passes its check again", check.name)
        return not error

    def _current_attempt(self, check: Check) -> _Attempt:
        """Returns the check's latest run, or starts a new one if that is too old."""
        now = time.monotonic()
        previous_error: str | None = _NO_RESPONSE_ERROR
        if last := self._attempts.get(check.name):
            if now - last.started_at < (FRESH_SECONDS if last.task.done() else ABANDON_SECONDS):
                return last
            # A probe waits the full timeout for a required check, so the previous result is never used.
            previous_error = _NO_RESPONSE_ERROR if check.required else last.error()
            last.task.cancel()
        attempt = self._attempts[check.name] = _Attempt(
            now, asyncio.create_task(_run_check(check)), previous_error
        )
        return attempt


async def _run_check(check: Check) -> str | None:
    try:
        await check.run()
    except Exception as error:  # Each client library has its own exception types.
        return str(error) or type(error).__name__
    return None
