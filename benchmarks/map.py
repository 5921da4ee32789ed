"""Measures how smoothly the console's map moves with 10,000 stations, all of which are in view at first.

Chromium runs without a GPU, in a window of 1,200 by 860 pixels. The benchmark drags the map, and zooms in and
out with the keyboard, while it records the time between animation frames. At 60 frames a second that is
16.7 ms. The peer gets the same input in the same browser: plain Leaflet circle markers on its canvas
renderer, without outlines, labels or lists.
"""

import statistics
import time
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import sync_playwright

from barograph.admin.installation import open_without_setup
from benchmarks.results import NO_TARGET, Result, main
from benchmarks.support.installation import running_installation
from benchmarks.support.map_data import add_stations
from tests.support.fixtures import run_in_new_loop
from tests.support.tools import tool

STATIONS = 10_000
ROUNDS, QUICK_ROUNDS = 5, 1
VIEW = (50, 9, 4)
PEER = "Leaflet's circle markers"
PEER_SCRIPT = Path(__file__).with_name("peers") / "leaflet_markers.js"
# Two frames at 60 a second, with a margin for the timer's jitter.
TARGET_MS = 34
# Leaflet ignores a key while it animates a zoom, which takes 250 ms.
ZOOM_PAUSE_MS = 450

START_RECORDING = """() => {
  const times = (window.frameTimes = []);
  const record = (time) => window.frameTimes === times && times.push(time) && requestAnimationFrame(record);
  requestAnimationFrame(record);
}"""
STOP_RECORDING = "() => { const times = window.frameTimes; window.frameTimes = null; return times; }"
MARKERS = """async () => {
  const { request } = await import("/console/api/graphql.js");
  const query = `query ($after: String) { mapMarkers(kind: STATION, first: 2500, after: $after) {
    nodes { latitude longitude value } pageInfo { hasNextPage endCursor } } }`;
  const markers = [];
  for (let page = null; !page || page.pageInfo.hasNextPage; markers.push(...page.nodes))
    page = (await request(query, { after: page?.pageInfo.endCursor })).mapMarkers;
  return markers;
}"""


def pan(page, element):
    box = element.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    # The drags add up to nothing, so that each round starts with the same view.
    for east, south in ((300, 0), (0, 150), (-300, 0), (0, -150)):
        page.mouse.move(x - east / 2, y - south / 2)
        page.mouse.down()
        page.mouse.move(x + east / 2, y + south / 2, steps=25)
        # After a pause, the map does not glide on.
        page.wait_for_timeout(80)
        page.mouse.up()
        page.wait_for_timeout(50)


def zoom(page, element):
    element.focus()
    for key in ["Equal"] * 4 + ["Minus"] * 4:
        page.keyboard.press(key)
        page.wait_for_timeout(ZOOM_PAUSE_MS)


def frame_times(page, element, rounds):
    """Returns the milliseconds between frames, for each gesture. An unrecorded round loads the outlines."""
    times = {pan: [], zoom: []}
    for number in range(rounds + 1):
        for gesture, intervals in times.items():
            page.evaluate(START_RECORDING)
            gesture(page, element)
            frames = page.evaluate(STOP_RECORDING)
            if number > 0:
                intervals += [later - earlier for earlier, later in pairwise(frames)]
    return {"Panning": times[pan], "Zooming": times[zoom]}


async def fill(settings):
    async with open_without_setup(settings) as connections:
        await connections.database.write(add_stations, STATIONS)


def measure(quick: bool) -> list[Result]:
    rounds = QUICK_ROUNDS if quick else ROUNDS
    with (
        running_installation("embedded", 0, rate_limit_anonymous="600/minute") as (server, _),
        sync_playwright() as playwright,
    ):
        run_in_new_loop(fill(server.settings))
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1200, "height": 860}, locale="en-GB")
        began = time.perf_counter()
        page.goto(f"{server.url}/#/map?at={','.join(map(str, VIEW))}")
        page.get_by_text("Mast 0", exact=True).wait_for(timeout=120_000)
        load_seconds = time.perf_counter() - began
        element = page.locator("weather-map")
        size, markers = element.bounding_box(), page.evaluate(MARKERS)
        if sum(marker["value"] is not None for marker in markers) != STATIONS:
            raise SystemExit(f"The API does not return {STATIONS:,} stations with a value.")
        ours = frame_times(page, element, rounds)
        page.goto(f"{server.url}/#/nowhere")
        element.wait_for(state="detached")
        page.evaluate(PEER_SCRIPT.read_text().rstrip(";\n"), {"markers": markers, "view": VIEW, "size": size})
        peers = frame_times(page, page.locator("#peer"), rounds)

    results = [Result("Opening the map with 10,000 stations", "s", load_seconds, NO_TARGET, True)]
    for gesture in ours:
        our_p95, peers_p95 = (statistics.quantiles(times[gesture], n=20)[-1] for times in (ours, peers))
        our_mean, peers_mean = (statistics.mean(times[gesture]) for times in (ours, peers))
        results += [
            Result(f"{gesture}: mean frame", "ms", our_mean, NO_TARGET, True, PEER, peers_mean),
            Result(
                f"{gesture}: 95th percentile",
                "ms",
                our_p95,
                f"{TARGET_MS} ms",
                our_p95 <= TARGET_MS,
                PEER,
                peers_p95,
            ),
            Result(
                f"{gesture}: longest frame",
                "ms",
                max(ours[gesture]),
                NO_TARGET,
                True,
                PEER,
                max(peers[gesture]),
            ),
        ]
    return results


if __name__ == "__main__":
    main(measure)
