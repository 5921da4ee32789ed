"""Runs several copies of a process on one port. The kernel shares the connections among them."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from barograph.logs import say_failure
from barograph.serving.stopping import EXIT_SECONDS
from core.errors import BarographError

# A worker process that fails sooner than this after starting is not restarted, as it would only fail again.
STARTUP_SECONDS = 10
# A worker process that outlives its own exit deadline must be frozen, so it is killed.
KILL_AFTER_SECONDS = EXIT_SECONDS + 2

logger = logging.getLogger(__name__)


def run_copies(count: int, run: Callable[[int], None], drain_delay: float) -> None:
    """Calls `run(index)` in each of `count` forked processes, and restarts any process that dies.

    A single process is run without forking. Call this before any event loop or thread has started.
    """
    if count == 1:
        return run(0)
    children: dict[int, tuple[BaseProcess, float]] = {}
    stop_signal: int = signal.SIGINT

    def on_signal(signal_number: int, _: object) -> None:
        nonlocal stop_signal
        stop_signal = signal_number
        sys.exit(0)

    for handled_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(handled_signal, on_signal)
    try:
        for index in range(count):
            children[index] = _start_child(run, index)
        while True:
            wait([child.sentinel for child, _ in children.values()])
            for index, (child, started_at) in children.items():
                if child.exitcode is None:
                    continue
                if child.exitcode > 0 and time.monotonic() - started_at < STARTUP_SECONDS:
                    sys.exit(child.exitcode)
                logger.error("process %d ended with status %d and will start again", index, child.exitcode)
                children[index] = _start_child(run, index)
    finally:
        _stop_children(
            [child for child, _ in children.values()], stop_signal, drain_delay + KILL_AFTER_SECONDS
        )


def _stop_children(children: Sequence[BaseProcess], stop_signal: int, seconds: float) -> None:
    """Forwards the signal to the worker processes, and kills those that are still alive after `seconds`."""

    def forward_signal(signal_number: int, _: object = None) -> None:
        for child in children:
            if child.pid and child.is_alive():
                os.kill(child.pid, signal_number)

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, forward_signal)
    forward_signal(stop_signal)
    deadline = time.monotonic() + seconds
    for child in children:
        child.join(max(0, deadline - time.monotonic()))
    forward_signal(signal.SIGKILL)


def _start_child(run: Callable[[int], None], index: int) -> tuple[BaseProcess, float]:
    def run_and_report_errors() -> None:
        try:
            run(index)
        except (BarographError, OSError) as error:
            say_failure(str(error))
            sys.exit(1)
        except Exception:  # multiprocessing would print the traceback without redacting secrets.
            logger.exception("the process failed")
            sys.exit(1)

    child = multiprocessing.get_context("fork").Process(target=run_and_report_errors)
    child.start()
    return child, time.monotonic()
