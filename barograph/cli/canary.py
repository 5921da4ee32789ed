"""`barograph canary`."""

import math
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Annotated

import typer
import uvloop

from barograph.cli.tables import print_table
from core.errors import BadInputError, BarographError

if TYPE_CHECKING:
    from yarl import URL

    from barograph.canary.rounds import Outcome


def canary(
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="The site's base URL or its /graphql URL.")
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
    from barograph.canary.asking import endpoint
    from barograph.canary.rounds import one_round

    target = endpoint(url)
    if every is None:
        if metrics_port:
            raise BadInputError(
                "--metrics-port needs --every, because a single round ends before it can be scraped"
            )
        _print_outcomes(outcomes := uvloop.run(one_round(target)))
        if failed := [outcome.check for outcome in outcomes if outcome.fault]:
            raise BarographError(f"{len(failed)} of {len(outcomes)} checks failed: {', '.join(failed)}")
        return
    if math.isnan(every):
        raise BadInputError("--every takes a number of seconds")
    uvloop.run(_run_continuously(target, every, host, metrics_port))


async def _run_continuously(target: "URL", every: float, host: str, metrics_port: int | None) -> None:
    from barograph.canary.rounds import keep_checking
    from barograph.serving.http.listener import listening
    from barograph.serving.server import fit_to_descriptors, free_address
    from core.metrics import Metrics
    from core.settings import Settings

    metrics = Metrics()
    async with AsyncExitStack() as resources:
        if metrics_port:
            _, limits = fit_to_descriptors(Settings.model_construct())
            address = free_address(host, metrics_port, "--metrics-port")
            await resources.enter_async_context(listening(metrics, *address, limits))
        await keep_checking(target, every, metrics.registry, _print_outcomes)


def _print_outcomes(outcomes: Sequence["Outcome"]) -> None:
    print_table(
        [
            ("FAULT" if error else "ok", check, f"{seconds * 1000:,.0f} ms", error or "")
            for check, seconds, error in outcomes
        ]
    )
    sys.stdout.flush()
