"""Starts a background process that outlives the command that launched it, and sends signals to it and its
descendants.
"""

import fcntl
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .programs import find, run
from .recipe import Launch


@dataclass(frozen=True)
class Daemon:
    """A background process, tracked by a pid file.

    The process inherits a lock on that file, so a stale pid is never mistaken for a running server.
    """

    pid_file: Path
    log: Path

    def spawn(self, launch: Launch, **options: Any) -> None:
        with self.pid_file.open("w") as pid_file, self.log.open("w") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            process = subprocess.Popen(
                launch.command,
                env=os.environ | launch.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
                **options,
            )
            pid_file.write(str(process.pid))

    def pid(self) -> int | None:
        """Returns the process's pid, or None if it is not running, which shows as an unlocked pid file."""
        try:
            with self.pid_file.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    pid_text = file.read()
                    return int(pid_text) if pid_text else None
        except FileNotFoundError:
            pass
        return None

    def is_frozen(self) -> bool:
        """Whether the process is suspended, as by SIGSTOP. `ps` shows that as the state T."""
        pid = self.pid()
        return any(process == pid and state.startswith("T") for process, _, state in process_table())

    def signal_leader(self, signal_number: signal.Signals) -> None:
        """Signals only the main process, and none of its descendants."""
        if pid := self.pid():
            send_signal(pid, signal_number)

    def signal_all(self, signal_number: signal.Signals) -> None:
        """Signals the process and all its descendants. Signalling the process group would not work, because
        each child of Postgres has its own group.
        """
        leader = self.pid()
        if leader is None:
            return
        if signal_number != signal.SIGCONT:
            # The main process is suspended first, so that it cannot fork a child that the listing below would
            # miss.
            send_signal(leader, signal.SIGSTOP)
        table, process_tree = process_table(), [leader]
        for member in process_tree:
            process_tree.extend(pid for pid, parent, _ in table if parent == member)
        for member in reversed(process_tree):
            send_signal(member, signal_number)


def send_signal(pid: int, signal_number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal_number)


def process_table() -> list[tuple[int, int, str]]:
    """Returns the pid, parent pid and state of every process."""
    listing = run([find("ps", "procps"), "-A", "-o", "pid=", "-o", "ppid=", "-o", "state="])
    return [(int(pid), int(parent), state) for pid, parent, state in map(str.split, listing.splitlines())]
