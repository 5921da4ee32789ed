"""Tests real warning files. The expected values come from the files and a map, not from the matching code."""

import json
from datetime import datetime
from itertools import pairwise

import pytest

from ingest.parsers.cap import read_cap
from ingest.parsers.nws import read_nws
from tests.support.external_data import shared_path
from tests.support.fixtures import embedded_only

FOLDER = shared_path("weather/alerts")
pytestmark = embedded_only


def timestamp(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def read(name, languages=("en",)):
    body = (FOLDER / name).read_bytes()
    return read_nws(body) if name.endswith(".json") else read_cap(body, languages)


def is_inside_ring(ring, north, east):
    edges = pairwise(ring)
    return (
        sum(
            (b > north) != (d > north) and east < a + (north - b) * (c - a) / (d - b)
            for (a, b), (c, d) in edges
        )
        % 2
    )


@pytest.mark.parametrize(
    ("name", "now", "end", "expected"),
    [
        (
            "nws-tornado-2021-12-10.json",
            "2021-12-11T00:00Z",
            "2021-12-11T05:00Z",
            {
                (37.339, -92.907): ["Tornado Warning"],  # Marshfield
                (37.146, -92.769, "MOC225"): [],  # Seymour, in the same county
                (38.52, -89.98, "ILC163"): ["Tornado Watch"],
                (37.98, -92.65): ["Severe Thunderstorm Warning"],
            },
        ),
        (
            "cap-dwd-multilingual.xml",
            "2023-06-23T09:15Z",
            "2023-06-23T13:00Z",
            {(52.55, 12.28): ["heavy rain"], (52.5, 12.45, "812069270"): ["heavy rain"], (52.52, 13.4): []},
        ),
        (
            "cap-dwd-update.xml",
            "2022-08-26T20:05Z",
            "2022-08-26T21:00Z",
            {(51.25, 14.67, "814626190"): ["STARKES GEWITTER"], (51.05, 13.74, "814612000"): []},
        ),
        (
            "cap-meteofrance-multi-area.xml",
            "2022-08-10T15:00Z",
            "2022-08-11T14:00Z",
            {
                (43.7, 7.27, "FR823"): ["Moderate thunderstorm warning"],
                (43.6, 1.44, "FR623"): ["Moderate thunderstorm warning"],
                (48.85, 2.35, "FR101"): [],
            },
        ),
        (
            "cap-nws-special-statement.xml",
            "2025-02-28T20:00Z",
            "2025-03-01T11:00Z",
            {
                (38.5, -76.0): ["Special Weather Statement"],
                # Salisbury's zone is named, but has no polygon.
                (38.36, -75.6, "MDZ022"): ["Special Weather Statement"],
                (38.361, -75.6): [],
                (39.29, -76.61, "MDZ011"): [],
            },
        ),
        (
            "cap-mowas-cancel.xml",
            "2025-03-13T10:00Z",
            "2025-03-13T16:00Z",
            {(50.11, 8.68): [], (48.1, 11.6): []},
        ),
        ("nws-active-empty.json", "2025-03-17T16:10Z", "2025-03-18T00:00Z", {(38, -90, "MOZ034"): []}),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
async def test_a_warning_file_alerts_the_locations_inside_it_until_its_end(world, name, now, end, expected):
    await world.add(**{f"p{number}": place for number, place in enumerate(expected)})
    alerts_by_location = await world.ingest(read(name), timestamp(now))
    assert {
        point: [alert.event for alert in alerts_by_location.get(f"p{n}", [])]
        for n, point in enumerate(expected)
    } == expected
    assert bool(await world.at(timestamp(end) - 1)) == bool(alerts_by_location)
    assert await world.at(timestamp(end)) == {}


async def test_the_all_clear_for_hesse_ends_the_warning_that_it_names(world):
    await world.add(frankfurt=(50.11, 8.68), kassel=(51.31, 9.49), mainz=(49.99, 8.23))
    body, now = (FOLDER / "cap-mowas-cancel.xml").read_bytes(), timestamp("2025-03-13T10:00Z")
    original = body.replace(b">Cancel<", b">Alert<").replace(b"106-001<", b"106-000<")
    assert set(await world.ingest(read_cap(original, ["en"]), now)) == {"frankfurt", "kassel"}
    assert await world.ingest(read("cap-mowas-cancel.xml"), now) == {}


async def test_a_day_of_nws_warnings_reaches_exactly_their_zones_and_polygons(world):
    name, now = "nws-active-2025-03-17-a.json", timestamp("2025-03-17T16:10Z")
    features = json.loads((FOLDER / name).read_bytes())["features"]
    places = {code: (-80, 0, code) for one in features for code in one["properties"]["geocode"]["UGC"][:1]}
    for number, ring in enumerate(one["geometry"]["coordinates"][0] for one in features if one["geometry"]):
        east, north = (sum(axis) / len(ring) + 0.0003 for axis in zip(*ring, strict=True))
        places |= {f"middle{number}": (north, east, "NONE"), f"beside{number}": (north + 0.05, east, "NONE")}
    expected = {}
    for one in features:
        given, ring = one["properties"], one["geometry"] and one["geometry"]["coordinates"][0]
        if (
            given["status"] == "Actual"
            and given["urgency"] != "Past"
            and timestamp(given["ends"] or given["expires"]) > now
        ):
            for id, (north, east, code) in places.items():
                if is_inside_ring(ring, north, east) if ring else code in given["geocode"]["UGC"]:
                    expected.setdefault(id, []).append(given["headline"])
    await world.add(**places)

    alerts_by_location = await world.ingest(read(name), now)

    assert 400 < len(expected) < len(places)
    assert {id: sorted(alert.headline for alert in alerts) for id, alerts in alerts_by_location.items()} == {
        id: sorted(own) for id, own in expected.items()
    }


async def test_the_preferred_language_is_chosen(world):
    await world.add(nice="FR823")
    alerts_by_location = await world.ingest(
        read("cap-meteofrance-multi-area.xml", ["it", "fr"]), timestamp("2022-08-10T15:00Z")
    )
    assert [alert.event for alert in alerts_by_location["nice"]] == ["Vigilance jaune orages"]
