"""The commands that check an installation's health.

`barograph status` connects directly to the database, and to Kafka, Redis and Elasticsearch if they are
configured. `barograph canary` sends real GraphQL requests to a running Barograph, as a client would. Both
print one line for each check, and mark a failed one as FAULT.
"""

import asyncio
import logging
import math
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Annotated

import typer
import uvloop

from barograph.cli.common import print_table, settings_and_logging, with_connections
from core import clock
from core.errors import BadInputError, BarographError, UnavailableError
from core.runtime.tasks import with_timeout

if TYPE_CHECKING:
    from yarl import URL

    from barograph.observability.canary import CheckResult
    from barograph.observability.findings import Finding
    from core.settings import Settings

CLOSE_TIMEOUT_SECONDS = 2.0


def status(
    clear_losses: Annotated[
        bool, typer.Option("--clear-losses", help="Delete the reports of lost data first.")
    ] = False,
) -> None:
    """Report on the installation's health.

    The report covers the database, Kafka, Redis, Elasticsearch, disks, readings, workers, search index,
    weather providers and official warnings. Exits 1 on any FAULT.
    """
    from barograph.admin.installation import shared_folder_lock
    from barograph.observability.findings import Level, describe_loss
    from stores.bookkeeping import losses

    if clear_losses:
        for loss in with_connections(lambda connections: connections.database.write(losses.clear)):
            print(f"Cleared: {describe_loss(loss)}.")
    settings = settings_and_logging()
    # The clients' logs are silenced because the report itself shows what failed.
    for client in ("aiokafka", "elastic_transport"):
        logging.getLogger(client).setLevel(logging.CRITICAL)
    # The lock prevents a backup from being restored into the data folder meanwhile.
    with shared_folder_lock(settings):
        report = uvloop.run(_collect_findings(settings))
    print_table(report)
    if any(finding.level is Level.FAULT for finding in report):
        raise typer.Exit(1)


async def _collect_findings(settings: "Settings") -> "list[Finding]":
    from barograph.observability.findings import Finding, Level, all_findings, warning_findings
    from barograph.observability.health import collect_health, unplaced_warnings, unsafe_topic_settings
    from core.connections import Connections
    from workers.runtime.registry import all_consumers, all_tasks
    from workers.runtime.task_types import PeriodicJob

    # Other commands first set up the database, which fails if it is down. `status` must work even then.
    connections = Connections(settings)
    try:
        jobs = [task.name for task in all_tasks(connections) if isinstance(task, PeriodicJob)]
        health, topic_warnings = await asyncio.gather(
            collect_health(connections, all_consumers(connections), clock.now(), jobs),
            unsafe_topic_settings(settings),
        )
        return [
            *all_findings(health),
            *warning_findings(await unplaced_warnings(connections, health)),
            *(Finding(Level.WARNING, "kafka topics", text) for text in topic_warnings),
        ]
    finally:
        with suppress(UnavailableError):
            await with_timeout(CLOSE_TIMEOUT_SECONDS, "a server", connections.close())


def canary(
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="The server's base URL or its /graphql URL.")
    ],
    every: Annotated[
        float | None,
        typer.Option(min=1, max=86_400, metavar="SECONDS", help="Keep running, and repeat at this interval."),
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="With --every, serve /metrics.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address on which to serve /metrics.")] = "127.0.0.1",
) -> None:
    """Check a running Barograph with real queries. Exits 1 if any fails."""
    from barograph.observability.canary import graphql_url, run_round

    endpoint = graphql_url(url)
    if every is None:
        if metrics_port:
            raise BadInputError(
                "--metrics-port needs --every, because a single round ends before it can be scraped"
            )
        _print_results(results := uvloop.run(run_round(endpoint)))
        if failed := [result.check for result in results if result.error]:
            raise BarographError(f"{len(failed)} of {len(results)} checks failed: {', '.join(failed)}")
        return
    if math.isnan(every):
        raise BadInputError("--every takes a number of seconds")
    uvloop.run(_run_continuously(endpoint, every, host, metrics_port))


async def _run_continuously(url: "URL", interval: float, host: str, metrics_port: int | None) -> None:
    from barograph.observability.canary import keep_checking
    from barograph.serving.http.listener import listening
    from barograph.serving.server import fit_to_descriptors, free_address
    from core.observability.metrics import Metrics
    from core.settings import Settings

    metrics = Metrics()
    async with AsyncExitStack() as resources:
        if metrics_port:
            # The connection limits come from the default settings, lowered to fit the limit on open files.
            _, limits = fit_to_descriptors(Settings.model_construct())
            address = free_address(host, metrics_port, "--metrics-port")
            await resources.enter_async_context(listening(metrics, *address, limits))
        await keep_checking(url, interval, metrics.registry, _print_results)


def _print_results(results: Sequence["CheckResult"]) -> None:
    print_table(
        [
            ("FAULT" if error else "ok", check, f"{seconds * 1000:,.0f} ms", error or "")
            for check, seconds, error in results
        ]
    )
    sys.stdout.flush()
