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
    """Loads the settings from the environment, and configures logging from them."""
    from core.settings import load_settings

    settings = load_settings()
    start_logging(settings)
    return settings


def progress_bars() -> "Progress":
    """Returns a progress display on standard error. It is disabled unless that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def with_data(work: Callable[["Connections"], Awaitable[T]], *, upgrade: bool = False) -> T:
    """Opens the configured database and event log, runs `work` on a new event loop, and returns its result.

    `upgrade` allows a Postgres database from an older version to be migrated.
    """
    from barograph.installation import opened

    settings = settings_and_logging()
    # The Kafka client's log is silenced because the command reports any failure itself.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)

    async def run() -> T:
        async with opened(settings, upgrade=upgrade) as connections:
            return await work(connections)

    return uvloop.run(run())
