"""Runs every check, once or again and again."""

import asyncio
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from prometheus_client import CollectorRegistry, Gauge
from yarl import URL

from barograph.canary.asking import Target
from barograph.canary.checks import CHECKS
from barograph.redaction import redact

CHECK_SECONDS = 10
MAX_ERROR_LENGTH = 300


class Outcome(NamedTuple):
    """The result of one check. `error` is None if the check passed."""

    check: str
    seconds: float
    fault: str | None


async def one_round(url: URL) -> list[Outcome]:
    """Runs every check once, concurrently."""
    # Each round opens new connections, as a new client would. A reused connection could keep working after
    # the DNS name or the TLS certificate had stopped being valid.
    async with aiohttp.ClientSession(headers={"user-agent": "barograph-canary"}) as session:
        return await asyncio.gather(*(_run_check(name, Target(session, url)) for name in CHECKS))


async def keep_checking(
    url: URL, interval: float, registry: CollectorRegistry, report: Callable[[Sequence[Outcome]], None]
) -> None:
    """Starts a round every `interval` seconds and exports its results as gauges, until SIGTERM or SIGINT."""
    success = Gauge(
        "barograph_canary_success", "Whether the check last passed.", ["check"], registry=registry
    )
    duration = Gauge(
        "barograph_canary_seconds", "How long the check last took.", ["check"], registry=registry
    )
    last_run = Gauge(
        "barograph_canary_last_run_timestamp_seconds", "When the last round ended.", registry=registry
    )

    async def run_rounds() -> None:
        while True:
            started_at = time.monotonic()
            outcomes = await one_round(url)
            for outcome in outcomes:
                success.labels(outcome.check).set(outcome.fault is None)
                duration.labels(outcome.check).set(outcome.seconds)
            last_run.set_to_current_time()
            report(outcomes)
            await asyncio.sleep(started_at + interval - time.monotonic())

    task = asyncio.create_task(run_rounds())
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


async def _run_check(name: str, target: Target) -> Outcome:
    started_at, failure = time.monotonic(), None
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            await CHECKS[name](target)
    except TimeoutError:
        failure = f"no answer within {CHECK_SECONDS} s"
    except aiohttp.WSServerHandshakeError as error:
        failure = f"HTTP {error.status} in place of a WebSocket"
    except Exception as error:  # A bad response fails the check, but must not stop the canary.
        failure = redact(str(error))[:MAX_ERROR_LENGTH] or type(error).__name__
    return Outcome(name, time.monotonic() - started_at, failure)
