"""Fixtures for the browser tests of the console, Barograph's web interface.

The tests share one Chromium and three servers: one started with `--demo`, one with `--live`, and a plain one.

Playwright runs its own event loop while the `browser` fixture exists, so no test here may be async.
"""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.browser_session import TIMEOUT_MS, BrowserSession
from tests.support.deployment import Deployment
from tests.support.fixtures import seeded_embedded_settings
from tests.support.providers import running_providers
from tests.support.tools import tool

# The seeded database has these towns already, so no server spends time on loading smaller ones.
MIN_POPULATION = 15_000
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="package")
def browser():
    chromium = tool("chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


# tests/support/xdist_groups.py groups tests by this fixture's parameter, so these all run in one process.
@pytest.fixture(scope="package", params=["console"])
def deployment(browser, tmp_path_factory):
    """A server that runs with `--demo`, so it has simulated stations and weather."""
    folder = tmp_path_factory.mktemp("demo")
    with Deployment(seeded_embedded_settings(folder, min_population=MIN_POPULATION), folder) as server:
        server.start(arguments=["--demo"])
        yield server


@pytest.fixture(scope="package")
def plain_server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    settings = seeded_embedded_settings(
        folder, min_population=MIN_POPULATION, delivery_allowed_networks=["127.0.0.1"]
    )
    with Deployment(settings, folder) as server:
        server.start()
        yield server


@pytest.fixture(scope="package")
def providers():
    """The local stand-ins for the weather providers, from which the live server fetches."""
    with running_providers() as server:
        yield server


@pytest.fixture(scope="package")
def live_server(browser, providers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    settings = seeded_embedded_settings(folder, min_population=MIN_POPULATION, **providers.settings)
    with Deployment(settings, folder) as server:
        server.start(arguments=["--live"])
        yield server


@pytest.fixture
def demo(browser, deployment):
    """A browser session on the demo server."""
    with BrowserSession(browser, deployment) as session:
        yield session


@pytest.fixture
def plain(browser, deployment, plain_server):
    """A browser session on the plain server. It requests `deployment` only to join the same test group."""
    with BrowserSession(browser, plain_server) as session:
        yield session


@pytest.fixture
def live(browser, deployment, live_server):
    """A browser session on the live server. It requests `deployment` only to join the same test group."""
    with BrowserSession(browser, live_server) as session:
        yield session
