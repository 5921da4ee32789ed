"""Asks an installation how it is, as an operator and Prometheus do."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest
from prometheus_client import Counter
from typer.testing import CliRunner

from barograph.cli import app
from barograph.health import LatestHealth
from barograph.metrics.gauges import Gauges
from barograph.roles import parse_roles
from barograph.serving.metrics import metrics_of
from barograph.serving.process import Process
from barograph.wiring.assembling import add_roles
from tests.serving import serving
from tests.sizes import eventually


@pytest.fixture
def command(settings, monkeypatch):
    """Runs `barograph` on the test's installation, and returns its exit status and what it said."""

    async def run(*arguments, **changed):
        chosen = settings.model_copy(update=changed)
        for module in ("status", "running"):
            monkeypatch.setattr(f"barograph.cli.{module}.settings_and_logging", lambda: chosen)
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments)
        return result.exit_code, " ".join(f"{result.output} {result.exception}".split())

    async def no_places(*_): ...

    monkeypatch.setattr("stores.locations.seed", no_places)
    return run


async def status_says(command, code, *phrases):
    """Waits for that exit status and those phrases, and returns all that it said."""

    async def check():
        got, said = await command("status")
        assert got == code, said
        assert all(phrase in said for phrase in phrases), said
        return said

    return await eventually(check, 60)


async def scrape(connections):
    process = Process(AsyncExitStack())
    Counter("requests", "Counted here.", registry=metrics_of(process).registry).inc()
    metrics_of(process).shared_sources.append(Gauges(LatestHealth(connections)).read)
    async with serving(process, "/metrics") as url, aiohttp.request("GET", url) as reply:
        return (await reply.text()).splitlines()


async def gauge(connections, name):
    [line] = [line for line in await scrape(connections) if line.startswith(f"barograph_{name} ")]
    return float(line.split()[1])


@asynccontextmanager
async def process_with(connections, *roles):
    """Runs those roles, and yields the process's readiness."""
    async with AsyncExitStack() as resources:
        process = Process(resources)
        await add_roles(process, connections, parse_roles(roles))
        yield process.readiness


async def probe_says(readiness, unavailable=(), degraded=()):
    async def check():
        assert await readiness.verdict() == (list(unavailable), list(degraded))
        return True

    await eventually(check, 60)
