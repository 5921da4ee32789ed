"""`barograph status`."""

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
import uvloop

from barograph.cli.running import settings_and_logging, with_data
from barograph.cli.tables import print_table
from core import clock
from core.errors import UnavailableError
from core.tasks import within

if TYPE_CHECKING:
    from barograph.findings import Finding
    from core.settings import Settings

CLOSE_SECONDS = 2.0


def status(
    clear_losses: Annotated[
        bool, typer.Option("--clear-losses", help="Delete the reports of lost data first.")
    ] = False,
) -> None:
    """Report on the servers, disks, readings, workers, search index and providers. Exits 1 on any FAULT."""
    from barograph.data_folder import in_use
    from barograph.findings import Level, describe
    from stores import losses

    if clear_losses:
        for loss in with_data(lambda connections: connections.database.write(losses.clear)):
            print(f"Cleared: {describe(loss)}.")
    settings = settings_and_logging()
    # The clients' logs are silenced because the report itself shows what failed.
    for client in ("aiokafka", "elastic_transport"):
        logging.getLogger(client).setLevel(logging.CRITICAL)
    with in_use(settings):
        report = uvloop.run(_collect_findings(settings))
    print_table(report)
    if any(finding.level is Level.FAULT for finding in report):
        raise typer.Exit(1)


async def _collect_findings(settings: "Settings") -> "list[Finding]":
    from barograph.consumers import every_consumer, every_part
    from barograph.findings import Finding, Level, findings
    from barograph.health import examine, unsafe_topic_settings
    from core.connections import Connections
    from workers.kinds import PeriodicJob

    # Other commands first set up the database, which fails if it is down. `status` must work even then.
    connections = Connections(settings)
    try:
        jobs = [task.name for task in every_part(connections) if isinstance(task, PeriodicJob)]
        health, topic_warnings = await asyncio.gather(
            examine(connections, every_consumer(connections), clock.now(), jobs),
            unsafe_topic_settings(settings),
        )
        return [*findings(health), *(Finding(Level.WARNING, "kafka topics", text) for text in topic_warnings)]
    finally:
        with suppress(UnavailableError):
            await within(CLOSE_SECONDS, "a server", connections.close())
