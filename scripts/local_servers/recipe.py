"""What must be known of a kind of server in order to run it."""

import signal
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .programs import Command

HOST = "127.0.0.1"
EXTRA = ".extra"
"""In a server's folder, for more settings and the files that they name."""


@dataclass(frozen=True)
class Site:
    """Where one server keeps its files and listens."""

    folder: Path
    ports: list[int]

    @property
    def port(self) -> int:
        return self.ports[0]

    @property
    def peer_port(self) -> int:
        """For its cluster's own traffic."""
        return self.ports[1]

    def extra_settings(self) -> str:
        """Lines to add to the server's own configuration, which may name `{port}` and `{peer_port}`."""
        file = self.folder / EXTRA / "settings"
        text = file.read_text() if file.exists() else ""
        return text.replace("{port}", str(self.port)).replace("{peer_port}", str(self.peer_port))


@dataclass(frozen=True)
class Launch:
    command: Command
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    name: str
    variable: str
    address: str
    """A template with `{host}` and `{port}`."""
    install: Callable[[], Path]
    prepare: Callable[[Site], Launch]
    is_ready: Callable[[Site], bool]
    port_count: int = 2
    more_settings: dict[str, str] = field(default_factory=dict)
    only_by_name: bool = False
    """Few need it, so `install` and `start` leave it out unless it is named."""
    refuses_root: bool = False
    stop_signal: signal.Signals = signal.SIGTERM
    discard_signal: signal.Signals = signal.SIGKILL
    """How to end it when its data is to be deleted."""


def reply(port: int, request: bytes, tls: bool = False) -> bytes:
    """The start of a server's answer, or nothing if it gives none in time."""
    try:
        with (
            socket.create_connection((HOST, port), timeout=2) as plain,
            # It only asks whether our own server is up, so any certificate will do.
            ssl._create_unverified_context().wrap_socket(plain) if tls else plain as connection,
        ):
            connection.sendall(request)
            return connection.recv(256)
    except OSError:
        return b""
