"""A Playwright wrapper that drives the console, Barograph's web interface, as one user."""

from playwright.sync_api import expect

from barograph.admin import tokens
from barograph.admin.installation import open_without_setup
from stores.stations.registration import Registration, register
from tests.support.fixtures import run_in_new_loop

TIMEOUT_MS = 60_000
# These location ids come from GeoNames.
MIAMI, LONDON, TOKYO, MUNICH = "4164138", "2643743", "1850147", "2867714"


async def _issue_token(settings, name):
    """Issues a token in this process, which is faster than running `barograph token`."""
    async with open_without_setup(settings) as connections:
        return await tokens.issue(connections, name)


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
        self.page = self.context.new_page()
        self.expected_errors = ()
        """Substrings of the browser errors that the test causes on purpose."""
        self._errors, self._urls = [], []
        self.context.on(
            "console", lambda message: message.type == "error" and self._errors.append(message.text)
        )
        self.context.on("request", lambda request: self._urls.append(request.url))
        self.page.on("pageerror", lambda error: self._errors.append(error.stack))
        self.page.on("websocket", lambda socket: self._urls.append(socket.url.replace("ws", "http", 1)))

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

    def sign_in_by_token(self, name, token=None):
        token = token or run_in_new_loop(_issue_token(self.server.settings, name))
        self.open("account").get_by_label("Access token").fill(token)
        self.button("Use token").click()
        expect(self.page.get_by_text(f"Signed in as user:{name}")).to_be_visible()
        return token

    def add_station(self, code, location, name=None):
        """Registers a station, and returns its API key."""
        return run_in_new_loop(_register(self.server.settings, Registration(code, location, name)))

    def post(self, path, token, body):
        """Sends a POST request directly to the server, without going through the page."""
        headers = {"Authorization": f"Bearer {token}"}
        response = self.context.request.post(self.server.url + path, data=body, headers=headers)
        assert response.ok, response.text()
        return response.json()

    def graphql(self, token, query, **variables):
        result = self.post("/graphql", token, {"query": query, "variables": variables})
        assert "errors" not in result, result
        return result["data"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        assert not [url for url in self._urls if not url.startswith(f"{self.server.url}/")]
        assert not [text for text in self._errors if not any(part in text for part in self.expected_errors)]
