"""Fixtures for the browser tests of the console, Barograph's web interface.

The tests share one Chromium and two servers: one started with `--demo`, and a plain one without it.

Playwright runs its own event loop while the `browser` fixture exists, so no test here may be async.
"""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.browser_session import TIMEOUT_MS, BrowserSession
from tests.support.deployment import Deployment
from tests.support.fixtures import seeded_embedded_settings
from tests.support.tools import tool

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
    with Deployment(seeded_embedded_settings(folder), folder) as server:
        server.start(arguments=["--demo"])
        yield server


@pytest.fixture(scope="package")
def plain_server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    settings = seeded_embedded_settings(folder, delivery_allowed_networks=["127.0.0.1"])
    with Deployment(settings, folder) as server:
        server.start()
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
