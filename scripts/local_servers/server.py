"""Manages the lifecycle of one local server, such as Postgres or Kafka: start, stop, kill, freeze (SIGSTOP),
thaw (SIGCONT) and remove.
"""

import json
import os
import random
import shutil
import signal
import socket
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .daemon import Daemon
from .programs import ServerError, error_line, file_lock, find, unprivileged
from .recipe import HOST, Instance, Recipe

START_TIMEOUT_SECONDS = 170
STOP_TIMEOUT_SECONDS = 30
# These ports are below the kernel's ephemeral range, so an outgoing connection cannot take a stopped server's
# port.
PORTS = range(15000, 32768)


@dataclass(frozen=True)
class Server:
    recipe: Recipe
    """How to install, configure and health-check this kind of server."""
    folder: Path
    """Holds the server's data, log and process id. It is inside the folder that `--state` names."""

    @property
    def daemon(self) -> Daemon:
        return Daemon(self.folder / "server.pid", self.folder / "server.log")

    @property
    def ports_file(self) -> Path:
        return self.folder / "ports.json"

    def instance(self) -> Instance:
        return Instance(self.folder, json.loads(self.ports_file.read_text()))

    def address(self) -> str:
        return self.recipe.address.format(host=HOST, port=self.instance().port)

    def is_running(self) -> bool:
        return self.daemon.pid() is not None

    def status(self) -> str:
        if not self.is_running():
            return "stopped"
        if self.daemon.is_frozen():
            return "frozen"
        return "running" if self.recipe.is_ready(self.instance()) else "starting"

    def install(self) -> None:
        """Downloads the server's programs or, if they come from system packages, checks that they exist."""
        self.recipe.install()
        find("ps", package="procps")

    def start(self) -> None:
        self.install()
        if not self.ports_file.exists() and any(self.folder.glob("[!.]*")):
            raise ServerError(f"{self.folder} holds other files; choose another folder with --state")
        with file_lock(self.folder / ".start.lock"):
            if self.is_running():
                self.thaw()
            else:
                self._spawn()
        instance = self.instance()
        if not wait_until(
            lambda: not self.is_running() or self.recipe.is_ready(instance), START_TIMEOUT_SECONDS
        ):
            self.kill()
            raise ServerError(f"did not answer within {START_TIMEOUT_SECONDS} s; see {self.daemon.log}")
        if not self.is_running():
            log = self.daemon.log
            raise ServerError(f"ended while starting: {error_line(log.read_text(errors='replace'))} ({log})")

    def _spawn(self) -> None:
        if is_new := not self.ports_file.exists():
            self.ports_file.write_text(json.dumps(free_ports(self.recipe.port_count)))
        instance = self.instance()
        # Newly chosen ports are not checked again. They can appear to be in use, because a process forked by
        # another thread may have inherited the socket that tested them.
        if not is_new and is_port_in_use(instance.port):
            raise ServerError(
                f"another program has its port, {instance.port}; end that, or use `stop --remove`"
            )
        # If this process is root, `account` makes the server run as the user `nobody`. Otherwise it is empty.
        account = unprivileged() if self.recipe.needs_unprivileged_user else {}
        if account:
            if inaccessible := [
                folder for folder in self.folder.parents if not folder.stat().st_mode & stat.S_IXOTH
            ]:
                raise ServerError(
                    f"runs as nobody, who cannot enter {inaccessible[0]}; choose another --state"
                )
            os.chown(self.folder, account["user"], account["group"])
        self.daemon.spawn(self.recipe.prepare(instance), cwd=self.folder, **account)

    def stop(self) -> None:
        self._shut_down(self.recipe.stop_signal)

    def kill(self) -> None:
        if not self.is_running():
            return
        self.daemon.signal_all(signal.SIGKILL)
        if not wait_until(
            lambda: not self.is_running() and not is_port_in_use(self.instance().port), STOP_TIMEOUT_SECONDS
        ):
            raise ServerError(f"is still there {STOP_TIMEOUT_SECONDS} s after SIGKILL")

    def freeze(self) -> None:
        self._require_running()
        self.daemon.signal_all(signal.SIGSTOP)

    def thaw(self) -> None:
        self._require_running()
        self.daemon.signal_all(signal.SIGCONT)

    def remove(self) -> None:
        """Ends the server, without preserving its data, and deletes its folder."""
        self._shut_down(self.recipe.discard_signal)
        # Only a folder that `start` created is deleted, even if --state points somewhere else.
        if self.ports_file.exists():
            shutil.rmtree(self.folder)

    def _shut_down(self, signal_number: signal.Signals) -> None:
        if signal_number != signal.SIGKILL:
            self.daemon.signal_all(signal.SIGCONT)
            self.daemon.signal_leader(signal_number)
            wait_until(lambda: not self.is_running(), STOP_TIMEOUT_SECONDS)
        self.kill()

    def _require_running(self) -> None:
        if not self.is_running():
            raise ServerError("is not running; start it first")


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def is_port_in_use(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return True
    return False


def free_ports(count: int) -> list[int]:
    while True:
        ports = random.sample(PORTS, count)
        if not any(map(is_port_in_use, ports)):
            return ports
