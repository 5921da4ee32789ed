"""Fixtures for the browser tests of the console, Barograph's web interface.

The tests share one Chromium, in which no outside host resolves, and these servers: one started with `--demo`,
one with `--live`, a plain one, and two with a real OpenID provider, of which one is a cluster.

Playwright runs its own event loop while the `browser` fixture exists, so no test here may be async.
"""

import email.policy
from contextlib import contextmanager
from queue import SimpleQueue

import pytest
from aiosmtpd.controller import Controller
from playwright.sync_api import expect, sync_playwright

from core.settings import Settings
from tests.console.browser_session import TIMEOUT_MS, BrowserSession
from tests.support.asgi_server import free_port
from tests.support.deployment import Deployment, environment
from tests.support.fixtures import cluster_settings, seeded_embedded_settings
from tests.support.node import node_modules
from tests.support.oidc_provider import running_oidc_provider
from tests.support.providers import running_providers
from tests.support.tools import tool

# The seeded database has these towns already, so no server spends time on loading smaller ones.
MIN_POPULATION = 15_000
# The push tests register an endpoint on loopback.
SITE_SETTINGS = {"min_population": MIN_POPULATION, "delivery_allowed_networks": ["127.0.0.1"]}
# A name for loopback that Chromium does not trust, so that a page gets only what plain HTTP allows.
NETWORK_HOST = "laptop.test"
DISABLED_FEATURES = [
    # Without these, a new browser context takes a third of the CPU time.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "WebUIReloadButton"),
    *("PreloadTopChromeWebUI", "InitialWebUI", "SpareRendererForSitePerProcess"),
    # This list replaces Playwright's own, so it repeats those that affect a page or use the network.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding", "DestroyProfileOnBrowserClose"),
    *("MediaRouter", "DialMediaRouteProvider", "OptimizationHints", "NetworkTimeServiceQuerying"),
]
CHROMIUM_FLAGS = [
    f"--disable-features={','.join(DISABLED_FEATURES)}",
    "--disable-gpu",
    "--disable-quic",
    f"--host-resolver-rules=MAP {NETWORK_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="package")
def browser():
    chromium = tool("chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def axe_script():
    return (node_modules("axe-core@4.14.1") / "node_modules/axe-core/axe.min.js").read_text()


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
    with Deployment(seeded_embedded_settings(folder, **SITE_SETTINGS), folder) as server:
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


@contextmanager
def _server_with_sign_in(settings, folder):
    """Runs a server whose users sign in at a provider of its own. The user `operator` is an operator."""
    secret = "a secret"
    with (
        Deployment(settings, folder) as server,
        running_oidc_provider(f"{server.url}/auth/callback", secret, server.url) as issuer,
    ):
        sign_in = {
            "public_url": server.url,
            "oidc_issuer": issuer,
            "oidc_client_id": "barograph",
            "oidc_client_secret": secret,
            "oidc_operators": ["sub=operator"],
        }
        server.environment |= environment(Settings(**sign_in))
        server.issuer = issuer
        server.start()
        yield server


class Mailbox(SimpleQueue):
    """An aiosmtpd handler that is also the queue of the messages that it has received."""

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.put(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture(scope="package")
def mailbox():
    """Receives the e-mail of `embedded_server`."""
    handler, port = Mailbox(), free_port()
    handler.url = f"smtp://127.0.0.1:{port}"
    server = Controller(handler, hostname="127.0.0.1", port=port, ready_timeout=60)
    server.start()
    yield handler
    server.stop()


@pytest.fixture(scope="package")
def embedded_server(browser, mailbox, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    settings = seeded_embedded_settings(folder, smtp_url=mailbox.url, **SITE_SETTINGS)
    with _server_with_sign_in(settings, folder) as server:
        yield server


@pytest.fixture(scope="package")
def cluster_server(browser, request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with (
        cluster_settings(request, folder, seeded=True) as settings,
        _server_with_sign_in(settings.model_copy(update=SITE_SETTINGS), folder) as server,
    ):
        yield server


@pytest.fixture(params=["embedded", "cluster"])
def site(request, browser, deployment):
    """A browser session on a server with an OpenID provider. A test that uses it runs at both sizes."""
    with BrowserSession(browser, request.getfixturevalue(f"{request.param}_server")) as session:
        yield session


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
