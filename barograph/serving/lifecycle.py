"""Shutdown signals and deadlines, and the supervisor of worker processes.

With `--workers`, the supervisor forks several processes that listen on one port, and the kernel distributes
the connections among them.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from barograph.observability.logs import report_fatal_error
from core.errors import BarographError

DRAIN_SECONDS = 10
"""How long the requests and batches in progress may take to finish after the port has closed."""
EXIT_SECONDS = 20
"""How long after the port has closed the process exits, even if it has not finished shutting down."""
# A worker process that is still alive after its own exit deadline has hung, so the supervisor kills it.
KILL_AFTER_SECONDS = EXIT_SECONDS + 2
# If a worker process exits with an error sooner than this after starting, it would only fail again, so the
# whole server exits. One that a signal killed is always restarted.
MIN_UPTIME_SECONDS = 10

logger = logging.getLogger(__name__)


class ShutdownSignal:
    """Listens for the signals that stop the process.

    The event `requested` is set at once, and `should_close` is set when the port should close. After SIGTERM
    that is `delay` seconds later, so that a load balancer can notice. After Ctrl-C or the supervisor's death
    there is no delay.
    """

    def __init__(self, delay: float) -> None:
        self.requested = asyncio.Event()
        self.should_close = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._loop.add_signal_handler(signal.SIGTERM, self.request, delay)
        self._loop.add_signal_handler(signal.SIGINT, self.request)
        if supervisor := multiprocessing.parent_process():
            self._loop.add_reader(supervisor.sentinel, self._on_supervisor_exit, supervisor.sentinel)

    def request(self, delay: float = 0) -> None:
        """Starts the shutdown. If it is called again, the earliest deadline applies."""
        self.requested.set()
        self._loop.call_later(delay, self.should_close.set)
        # The deadline runs in a thread, because closing a connection to an unresponsive service, such as the
        # database, can block even the event loop's shutdown.
        deadline = threading.Timer(delay + EXIT_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()

    def _on_supervisor_exit(self, sentinel: int) -> None:
        self._loop.remove_reader(sentinel)
        self.request()


def _exit_now() -> None:
    """Exits with status 0, because everything that was acknowledged is already durable."""
    logger.warning(
        "shutdown has not finished after %d s, so exiting now; a server may be frozen", EXIT_SECONDS
    )
    os._exit(0)


def run_processes(count: int, run: Callable[[int], None], drain_delay: float) -> None:
    """Calls `run(index)` in each of `count` forked processes, and restarts those that die after start-up.

    A single process is run without forking. `drain_delay` is how many seconds a process keeps its port open
    after SIGTERM. Call this before any event loop or thread has started.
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
                if child.exitcode > 0 and time.monotonic() - started_at < MIN_UPTIME_SECONDS:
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
            report_fatal_error(str(error))
            sys.exit(1)
        except Exception:  # multiprocessing would print the traceback without redacting secrets.
            logger.exception("the process failed")
            sys.exit(1)

    child = multiprocessing.get_context("fork").Process(target=run_and_report_errors)
    child.start()
    return child, time.monotonic()
