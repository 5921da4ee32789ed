"""Checks an installation's health through `barograph status`, `/metrics` and the readiness probe."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest
from prometheus_client import Counter
from typer.testing import CliRunner

from barograph.cli import app
from barograph.observability.health import CachedHealth
from barograph.observability.health_metrics import HealthGauges
from barograph.serving.metrics import process_metrics
from barograph.serving.process import Process
from barograph.wiring.assembly import add_roles
from barograph.wiring.roles import parse_roles
from tests.support.asgi_server import serving
from tests.support.fixtures import eventually


@pytest.fixture
def command(settings, monkeypatch):
    """A function that runs `barograph` on the test's installation and returns its exit status and output.

    Keyword arguments override settings.
    """

    async def run(*arguments, **overrides):
        overridden = settings.model_copy(update=overrides)
        for module in ("status", "common"):
            monkeypatch.setattr(f"barograph.cli.{module}.settings_and_logging", lambda: overridden)
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments)
        return result.exit_code, " ".join(f"{result.output} {result.exception}".split())

    async def skip_seeding(*_): ...

    monkeypatch.setattr("stores.locations.seed", skip_seeding)
    return run


async def wait_for_status(command, code, *phrases):
    """Waits until `barograph status` exits with `code` and prints every phrase. Returns its whole output."""

    async def check():
        exit_status, output = await command("status")
        assert exit_status == code, output
        assert all(phrase in output for phrase in phrases), output
        return output

    return await eventually(check, 60)


async def scrape(connections):
    """Returns the lines of `/metrics` from a new process that exports the installation's health gauges."""
    process = Process(AsyncExitStack())
    Counter("requests", "Counted here.", registry=process_metrics(process).registry).inc()
    process_metrics(process).shared_sources.append(HealthGauges(CachedHealth(connections)).read)
    async with serving(process, "/metrics") as url, aiohttp.request("GET", url) as response:
        return (await response.text()).splitlines()


async def gauge(connections, name):
    [line] = [line for line in await scrape(connections) if line.startswith(f"barograph_{name} ")]
    return float(line.split()[1])


@asynccontextmanager
async def running_process(connections, *roles):
    """Runs a process with the given roles, and yields its readiness probe."""
    async with AsyncExitStack() as resources:
        process = Process(resources)
        await add_roles(process, connections, parse_roles(roles))
        yield process.readiness


async def wait_for_readiness(readiness, unavailable=(), degraded=()):
    """Waits until the readiness probe reports exactly these dependencies as unavailable and as degraded."""

    async def check():
        assert await readiness.failing_checks() == (list(unavailable), list(degraded))
        return True

    await eventually(check, 60)
