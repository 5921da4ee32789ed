"""Helpers that the commands share: loading the settings, opening the connections, and printing."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import typer
import uvloop

from barograph.observability.logs import start_logging

if TYPE_CHECKING:
    from rich.progress import Progress

    from core.connections import Connections
    from core.settings import Settings

T = TypeVar("T")


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def settings_and_logging(**overrides: object) -> "Settings":
    """Loads the settings from the environment, and configures logging from them."""
    from core.settings import load_settings

    return load_settings(start_logging, **overrides)


def progress_bars() -> "Progress":
    """Returns a progress display on standard error. It is disabled unless that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def with_connections(action: Callable[["Connections"], Awaitable[T]], *, upgrade: bool = False) -> T:
    """Opens the database and event log, runs `action` on a new event loop, and returns its result.

    `upgrade` allows a Postgres database from an older version to be migrated.
    """
    from barograph.admin.installation import open_installation

    settings = settings_and_logging()
    # The Kafka client's log is silenced because the command reports any failure itself.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)

    async def run() -> T:
        async with open_installation(settings, upgrade=upgrade, wait_for_towns=True) as connections:
            return await action(connections)

    return uvloop.run(run())


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints rows in aligned columns. The cells may hold untrusted text."""
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _printable(text: str) -> str:
    # Control characters are escaped, because a terminal would execute them.
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
