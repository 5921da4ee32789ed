"""The map, in a real browser."""

import re
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from benchmarks.support.installation import running_installation
from benchmarks.support.map_data import add_stations
from core import clock
from core.clock import HOUR, rfc3339
from core.weather.warnings.shapes import Polygon, Shapes
from stores import locations
from tests.console.browser_session import BrowserSession, unique
from tests.support.official_warnings import add_areas

MARKERS, WARNINGS = "Stations and places in view", "Warnings in view"
# Returns the RGBA values that the map's canvases have at an offset from its centre, from the top layer down.
PIXELS = """(map, [east, south]) => {
  const frame = map.getBoundingClientRect();
  const [x, y] = [frame.x + frame.width / 2 + east, frame.y + frame.height / 2 + south];
  const layers = [...map.querySelectorAll(".leaflet-layer")].sort((a, b) => b.style.zIndex - a.style.zIndex);
  return layers.flatMap((layer) => [...layer.querySelectorAll("canvas")]).flatMap((canvas) => {
    const { left, top, right, bottom } = canvas.getBoundingClientRect();
    const isThere = x >= left && x < right && y >= top && y < bottom;
    return isThere ? [[...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data]] : [];
  });
}"""
BACKGROUND_COLOUR = """(element) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.fillStyle = getComputedStyle(element).backgroundColor;
  context.fillRect(0, 0, 1, 1);
  return [...context.getImageData(0, 0, 1, 1).data];
}"""
LIGHT_LAND, DARK_LAND = [0xFB, 0xFA, 0xF6, 255], [0x1F, 0x2B, 0x3F, 255]


def expect_colour(page, colour, offset=(0, 0)):
    """Waits until one of the map's layers has drawn this colour there."""
    page.wait_for_function(
        f"([colour, offset]) => ({PIXELS})(document.querySelector('weather-map'), offset)"
        ".some((pixel) => pixel.every((value, index) => Math.abs(value - colour[index]) <= 2))",
        arg=[colour, list(offset)],
    )


def add_station_at(session, prefix, latitude, longitude):
    code = unique(prefix)
    site = locations.site(code, f"<b>{prefix}</b>", latitude, longitude, "UTC")
    return code, session.add_station(code, site, site.name)


def test_the_map_shows_current_values_and_warnings_and_follows_new_data(site):
    requested = []
    site.page.on("request", lambda request: requested.append(request.url))
    # These are in the Sahara, where no other test has weather.
    oasis, oasis_key = add_station_at(site, "oasis", 21, 14)
    _, dune_key = add_station_at(site, "dune", 21, 14.6)
    site.post("/v1/telemetry", oasis_key, {"temperature": 30, "windGust": 10})
    site.post("/v1/telemetry", dune_key, {"temperature": 45, "time": rfc3339(clock.now() - 3 * HOUR)})
    triangle = Polygon([(20.5, 12.5), (20.5, 13.2), (21.3, 12.5)], [])
    site.write(add_areas, {"Sandstorm <i>soon</i>": Shapes([triangle], [])})
    site.open("feed")
    site.wait_until_loaded()
    assert not [url for url in requested if "/vendor/" in url]

    page = site.open("map?at=21,14,8")
    rows, selected = site.card(MARKERS).get_by_role("listitem"), site.card("Selected")
    expect(rows).to_have_text(
        [
            re.compile("<b>dune</b>.*last value 3 hours ago.*No current value"),
            re.compile(r"<b>oasis</b>.*30\.0\s°C"),
        ]
    )
    expect(site.card(WARNINGS)).to_contain_text("Sandstorm <i>soon</i>")
    site.post("/v1/telemetry", oasis_key, {"temperature": 35, "windGust": 10})
    expect_colour(page, LIGHT_LAND, (0, 60))
    expect_colour(page, [0xBD, 0x21, 0x30, 51], (-230, 60))
    page.emulate_media(color_scheme="dark")
    expect_colour(page, DARK_LAND, (0, 60))

    the_map = page.get_by_role("application")
    the_map.click()
    expect(selected.get_by_role("link")).to_have_attribute("href", f"#/station/{oasis}")
    page.keyboard.press("Escape")
    expect(selected).to_have_count(0)
    page.get_by_label("Units").select_option("IMPERIAL")
    expect(page.get_by_role("group", name="Legend")).to_contain_text("Temperature, °F")
    expect(rows.last).to_contain_text(re.compile(r"95\.0\s°F"))
    expect_colour(page, rows.last.locator(".map-symbol").evaluate(BACKGROUND_COLOUR), (0, -7))

    page.get_by_label("Measurement").select_option(label="Wind gust")
    expect(rows.last).to_contain_text(re.compile(r"22\smph"))
    site.button("Show Gale on the map").press("Enter")
    expect(selected).to_contain_text("Sandstorm")
    expect(page).to_have_url(re.compile(r"at=20\.9\d*,12\.85,\d&measurement=windGust"))
    page.go_back()
    site.button("Show <b>oasis</b> on the map").press("Enter")
    expect(the_map).to_be_focused()
    expect(site.card(WARNINGS)).to_contain_text("Gale")
    page.keyboard.press("Equal")
    expect(page).to_have_url(re.compile("at=21,14,10&"))
    expect(site.card(WARNINGS)).to_contain_text("No warning area is in view.")
    expect(rows).to_have_count(2)
    selected.get_by_role("link").press("Enter")
    expect(page).to_have_url(re.compile(f"#/station/{oasis}$"))


def test_the_map_says_what_is_missing_and_recovers(demo):
    page, demo.expected_errors = demo.page, ("ERR_FAILED",)
    page.route("**/leaflet.js", lambda route: route.abort(), times=1)
    page.route(
        "**/graphql",
        lambda route: route.abort() if "mapMarkers" in route.request.post_data else route.continue_(),
    )
    demo.open("map?at=95,0,3&measurement=mood")
    expect(page.get_by_role("alert")).to_contain_text("Stations and places may be missing or out of date.")
    expect(page.locator(".notice")).to_contain_text(["no such measurement", "needs a latitude"])
    expect(demo.card(WARNINGS)).to_contain_text("The North Atlantic")
    page.unroute("**/graphql")
    expect(demo.card(MARKERS).locator("a[href^='#/place/']").first).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)

    # While the server cannot be reached, the values that it last sent grow old.
    page.route("**/graphql", lambda route: route.abort())
    page.clock.set_system_time((clock.now() + 3 * HOUR) / 1000)
    page.evaluate("import('/console/store/resources.js').then(({ reportChange }) => reportChange(undefined))")
    expect(page.get_by_role("group", name="Legend")).to_contain_text("No current values")
    page.unroute("**/graphql")

    setup = demo.context.request.get(f"{demo.server.url}/console/setup.json").json()
    setup["map"]["missingPackages"] = ["leaflet"]
    page.route("**/setup.json", lambda route: route.fulfill(json=setup))
    page.reload()
    expect(demo.card("The map is not installed")).to_contain_text("was installed: leaflet.")


def one_pixel_png():
    def chunk(content):
        return struct.pack("!I", len(content) - 4) + content + struct.pack("!I", zlib.crc32(content))

    header = b"IHDR" + struct.pack("!IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, b"IDAT" + zlib.compress(b"\0\xcc"), b"IEND")))


@pytest.fixture
def tile_server():
    """Serves tiles at zoom level 4 only. `referrers` has the Referer header of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.referrers.add(self.headers["Referer"])
            self.send_response(200 if self.path.startswith("/4/") else 404)
            self.end_headers()
            self.wfile.write(one_pixel_png() if self.path.startswith("/4/") else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.referrers = f"http://127.0.0.1:{server.server_port}", set()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_the_keyboard_reaches_each_of_ten_thousand_stations_on_a_providers_tiles(
    browser, deployment, tile_server
):
    settings = {
        "map_tiles": tile_server.url + "/{z}/{x}/{y}.png",
        "map_attribution": "© Tile makers (https://tiles.example/terms)",
        "rate_limit_anonymous": "600/minute",
    }
    with (
        running_installation("embedded", 0, **settings) as (server, _),
        BrowserSession(browser, server) as session,
    ):
        session.write(add_stations, 10_000)
        session.expected_errors, session.other_origins = ("404",), (tile_server.url,)
        session.page.set_viewport_size({"width": 1200, "height": 900})
        page, markers = session.open("map?at=50,9,4"), session.card(MARKERS)
        expect(page.locator(".map-tiles img.leaflet-tile-loaded").first).to_be_visible()
        expect(page.get_by_role("link", name="© Tile makers")).to_have_attribute(
            "href", "https://tiles.example/terms"
        )
        assert tile_server.referrers == {f"{server.url}/"}

        session.button("Zoom out").press("Enter")
        expect(page.locator(".notice")).to_contain_text("tiles could not be loaded")
        expect_colour(page, LIGHT_LAND, (300, 0))
        expect(markers.get_by_role("status")).to_have_text("1–20 of 10,000")
        session.button("Next stations and places").press("Enter")
        expect(markers.get_by_role("link").first).to_have_text("Mast 20")
        expect(session.button("Next stations and places")).to_be_focused()
        markers.get_by_label("Filter by name").fill("mast 9999")
        expect(markers.get_by_role("link")).to_have_text(["Mast 9999"])
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page).to_have_url(re.compile("#/station/mast-9999$"))
