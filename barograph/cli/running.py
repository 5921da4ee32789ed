"""What the commands have in common."""

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import typer
import uvloop

from barograph.logs import start_logging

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


def settings_and_logging() -> "Settings":
    from core.settings import load_settings

    settings = load_settings()
    start_logging(settings)
    return settings


def progress_bars() -> "Progress":
    """On standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def with_data(work: Callable[["Connections"], Awaitable[T]], *, upgrade: bool = False) -> T:
    """Runs a command's work on the installation that the settings name."""
    from barograph.installation import opened

    settings = settings_and_logging()
    # The command's own last line says what failed.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)

    async def run() -> T:
        async with opened(settings, upgrade=upgrade) as connections:
            return await work(connections)

    return uvloop.run(run())
