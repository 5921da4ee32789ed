"""How a process hears that it is to stop, and the time that it then has."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading

DRAIN_SECONDS = 10
"""How long the requests and batches in progress may take to finish after the port has closed."""
EXIT_SECONDS = 20
"""How long after the port has closed the process exits, even if it has not finished shutting down."""

logger = logging.getLogger(__name__)


class StopOrder:
    """Listens for the signals that stop the process.

    `requested` is set at once, and `due` is set when the port should close. After SIGTERM that is `delay`
    seconds later, so that a load balancer can notice. After Ctrl-C or the supervisor's death there is no
    delay.
    """

    def __init__(self, delay: float) -> None:
        self.given = asyncio.Event()
        self.due = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._loop.add_signal_handler(signal.SIGTERM, self.request, delay)
        self._loop.add_signal_handler(signal.SIGINT, self.request)
        if supervisor := multiprocessing.parent_process():
            self._loop.add_reader(supervisor.sentinel, self._on_supervisor_exit, supervisor.sentinel)

    def request(self, delay: float = 0) -> None:
        """The earliest deadline applies, so a repeated signal changes nothing."""
        self.given.set()
        self._loop.call_later(delay, self.due.set)
        # The deadline runs in a thread, because closing a connection to a frozen server can block even the
        # event loop's shutdown.
        deadline = threading.Timer(delay + EXIT_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()

    def _on_supervisor_exit(self, sentinel: int) -> None:
        self._loop.remove_reader(sentinel)
        self.request()


def _exit_now() -> None:
    """Exits with status 0, because everything that was acknowledged is already durable."""
    logger.warning("still closing after %d s, so exiting now; a server may be frozen", EXIT_SECONDS)
    os._exit(0)
