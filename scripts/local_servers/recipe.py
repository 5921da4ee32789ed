"""The types that describe how to install, configure and health-check one kind of local server."""

import signal
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .programs import Command

HOST = "127.0.0.1"
EXTRA = ".extra"
"""An optional subfolder of a server's folder, with additional settings and the files that they refer to."""


@dataclass(frozen=True)
class Instance:
    """The folder and the ports of one server."""

    folder: Path
    ports: list[int]

    @property
    def port(self) -> int:
        return self.ports[0]

    @property
    def peer_port(self) -> int:
        """The port for traffic between the nodes of the server's cluster."""
        return self.ports[1]

    def extra_settings(self) -> str:
        """Returns the lines to append to the server's configuration, with `{port}` and `{peer_port}` filled
        in.
        """
        file = self.folder / EXTRA / "settings"
        text = file.read_text() if file.exists() else ""
        return text.replace("{port}", str(self.port)).replace("{peer_port}", str(self.peer_port))


@dataclass(frozen=True)
class Launch:
    command: Command
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """How to run one kind of server, such as Postgres."""

    name: str
    variable: str
    """The environment variable that gives Barograph the server's address."""
    address: str
    """A template with `{host}` and `{port}`."""
    install: Callable[[], Path]
    """Finds the server's programs, or downloads them if it can, and returns their path."""
    prepare: Callable[[Instance], Launch]
    """Writes the instance's configuration, and returns how to start it."""
    is_ready: Callable[[Instance], bool]
    port_count: int = 2
    more_settings: dict[str, str] = field(default_factory=dict)
    """Further environment variables that Barograph needs to use the server."""
    only_by_name: bool = False
    """If true, `scripts/servers` installs or starts this server only if the command line names it."""
    needs_unprivileged_user: bool = False
    stop_signal: signal.Signals = signal.SIGTERM
    discard_signal: signal.Signals = signal.SIGKILL
    """The signal that ends the server when its data is about to be deleted."""


def probe(port: int, request: bytes, tls: bool = False) -> bytes:
    """Sends the request, and returns the first bytes of the response, or no bytes after an error or a
    timeout.
    """
    try:
        with (
            socket.create_connection((HOST, port), timeout=2) as plain,
            # This only checks that our own local server is up, so the certificate is not verified.
            ssl._create_unverified_context().wrap_socket(plain) if tls else plain as connection,
        ):
            connection.sendall(request)
            return connection.recv(256)
    except OSError:
        return b""
