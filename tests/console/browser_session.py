"""A Playwright wrapper that drives the console, Barograph's web interface, as one user."""

import os
import re
import secrets
from copy import copy
from itertools import product

from playwright.sync_api import expect

from barograph.admin import tokens
from barograph.admin.installation import open_without_setup
from core.clock import now
from stores.stations.registration import Registration, choose_location, register
from tests.support.fixtures import run_in_new_loop

# A shorter wait makes a failing test end sooner, while a long one lets the tests pass on a busy machine.
TIMEOUT_MS = int(os.environ.get("BAROGRAPH_TEST_BROWSER_TIMEOUT_MS", "60000"))
ISSUERS_FONT_HOST = "https://fonts.googleapis.com/"
# These location ids come from GeoNames.
MIAMI, LONDON, TOKYO, MUNICH = "4164138", "2643743", "1850147", "2867714"

_site_coordinates = product(range(-58, -48), range(-150, -100, 2))


def unique(prefix):
    """Returns a name for a user or station that no other test on the same server has."""
    return f"{prefix}-{secrets.token_hex(3)}"


async def _load_keyring(settings):
    async with open_without_setup(settings) as connections:
        return await tokens.load_keyring(connections)


async def _write(settings, change, *arguments):
    async with open_without_setup(settings) as connections:
        return await connections.database.write(change, *arguments)


async def _register(settings, station):
    async with open_without_setup(settings) as connections:
        return await connections.database.write(register, connections.log, station)


class BrowserSession:
    """An isolated browser context with one page.

    On exit, it fails the test if the browser logged an unexpected error or sent a request to another origin.
    """

    def __init__(self, browser, server):
        self.server = server
        self.context = browser.new_context(
            locale="en-GB", timezone_id="Pacific/Honolulu", reduced_motion="reduce"
        )
        self.context.set_default_timeout(TIMEOUT_MS)
        self.expected_errors = ()
        """Substrings of the browser errors that the test causes on purpose."""
        self.other_origins = ()
        """The origins, besides the server's, to which the test expects requests."""
        self._errors, self._urls = [], []
        self.context.on("console", self._record_error)
        self.context.on("request", self._record_request)
        self.page = self._new_page()

    def _new_page(self):
        page = self.context.new_page()
        page.on("pageerror", lambda error: self._errors.append(error.stack))
        page.on("websocket", lambda socket: self._urls.append(socket.url.replace("ws", "http", 1)))
        return page

    def _is_at_issuer(self, url):
        """The OpenID provider's own pages ask for a web font and an icon, which the tests ignore."""
        issuer = getattr(self.server, "issuer", None)
        return issuer and url.startswith((issuer, ISSUERS_FONT_HOST))

    def _record_error(self, message):
        if message.type == "error" and not self._is_at_issuer(message.location["url"]):
            self._errors.append(message.text)

    def _record_request(self, request):
        if not self._is_at_issuer(request.url):
            self._urls.append(request.url)

    def new_tab(self, path=""):
        """Opens another tab of the same browser. It shares this session's cookies, storage and checks."""
        tab = copy(self)
        tab.page = self._new_page()
        tab.open(path)
        return tab

    def open(self, path=""):
        self.page.goto(f"{self.server.url}/#/{path}")
        return self.page

    def card(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def search_box(self):
        return self.page.get_by_role("combobox", name="Search places")

    def search_results(self):
        return self.page.get_by_role("listbox", name="Places").get_by_role("option")

    def choose_units(self, label):
        self.page.get_by_label("Units").select_option(label=label)

    def toasts(self):
        return self.page.get_by_role("log", name="Notices")

    def wait_until_loaded(self):
        expect(self.page.get_by_role("heading", level=1)).to_be_attached()
        expect(self.page.locator(".loading")).to_have_count(0)

    def sign_in_by_click(self):
        self.button("Sign in").click()
        expect(self.page.get_by_role("link", name="Demo visitor")).to_be_visible()

    def token_for(self, user_id, seconds=3600, scopes=()):
        """Issues a token in this process, which is faster than running `barograph token`."""
        return run_in_new_loop(_load_keyring(self.server.settings)).user_token(
            user_id, scopes, now(), seconds
        )

    def sign_in_by_token(self, name, token=None):
        token = token or self.token_for(f"user:{name}")
        self.open("account").get_by_label("Access token").fill(token)
        self.button("Use token").click()
        expect(self.page.get_by_text(f"Signed in as user:{name}")).to_be_visible()
        return token

    def sign_in_at_provider(self, name):
        """Signs in through the OpenID provider of a `site` server, and returns to the current page."""
        if not self.page.url.startswith(self.server.url):
            self.open("account")
        self.page.get_by_role("banner").get_by_role("link", name="Sign in", exact=True).click()
        self.start_provider_sign_in(self.page.get_by_role("link", name="Sign in with your provider"))
        self.submit_provider_forms(name)

    def start_provider_sign_in(self, link):
        # The provider would remember the previous user.
        self.context.clear_cookies(name=re.compile("^_"))
        link.click()

    def submit_provider_forms(self, name):
        self.page.locator("[name=login]").fill(name)
        self.page.locator("[name=password]").fill("any")
        self.button("Sign-in").click()
        self.button("Continue").click()
        expect(self.account_link()).to_have_text(f"{name} Åberg")

    def account_link(self):
        return self.page.locator("#account")

    def add_station(self, code, location, name=None):
        """Registers a station, and returns its API key."""
        return run_in_new_loop(_register(self.server.settings, Registration(code, location, name)))

    def write(self, change, *arguments):
        """Runs `change(connection, *arguments)` on the server's database."""
        return run_in_new_loop(_write(self.server.settings, change, *arguments))

    def post(self, path, token, body):
        """Sends a POST request directly to the server. Without a token, it sends the browser's cookie."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = self.context.request.post(self.server.url + path, data=body, headers=headers)
        assert response.ok, response.text()
        return response.json()

    def graphql(self, token, query, **variables):
        result = self.post("/graphql", token, {"query": query, "variables": variables})
        assert "errors" not in result, result
        return result["data"]

    def toggle_on(self, name):
        self.button(name).click()
        expect(self.button(name)).to_have_attribute("aria-pressed", "true")

    def add_site(self):
        """Registers a station at a new location of the same name. Returns that name and the station's key."""
        code = unique("site")
        # Sites are far apart, so that none shows the weather or the alerts of another.
        location = choose_location(code, None, code, next(_site_coordinates), "Asia/Kathmandu")
        return code, self.add_station(code, location, code)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        assert not [
            url for url in self._urls if not url.startswith((f"{self.server.url}/", *self.other_origins))
        ]
        errors = [text for text in self._errors if not any(part in text for part in self.expected_errors)]
        assert not errors, errors
