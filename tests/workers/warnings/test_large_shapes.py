"""Tests warnings with very many vertices or shapes: matching, size limits, and not delaying others."""

import asyncio
import random

import pytest
import shapely

from core.weather.warnings import hazards, shapes
from core.weather.warnings.bulletins import append_warning_events
from core.weather.warnings.shapes import MAX_SHAPES, MAX_VERTICES, Polygon, Shapes, pack
from ingest.parsers.cap import read_cap
from stores.locations.geometry import Circle
from tests.support.fixtures import eventually, running
from tests.support.official_warnings import NOW, cap, document, nws
from workers import warnings
from workers.warnings import coverage, reconciliation
from workers.warnings.coverage import Area

TRIANGLE = "<polygon>0,0 0,2 2,0 0,0</polygon>"
HOLE = "<geocode><valueName>EXCLUDE_POLYGON</valueName><value>0.1,0.1 0.1,0.2 0.2,0.1</value></geocode>"


def comb(vertices):
    """Returns a comb-shaped ring whose teeth point north from latitude 1 to 2, between longitudes 0 and 5."""
    teeth = [(1 + number % 2, round(5 * number / (vertices - 2), 5)) for number in range(vertices - 2)]
    return [*teeth, (0, 5), (0, 0)]


def polygon(ring):
    return f"<polygon>{' '.join(f'{north},{east}' for north, east in ring)}</polygon>"


@pytest.mark.parametrize("seed", range(30))
def test_tangled_polygons_with_holes_hold_the_same_points_as_in_shapely(seed, monkeypatch):
    monkeypatch.setattr(coverage, "_FEW_PAIRS", 50)
    rng = random.Random(seed)
    # On a coarse grid, many points lie on an edge or level with a vertex.
    points = {f"{north},{east}": (north, east) for north in range(-1, 22) for east in range(-1, 22)}
    outline, hole = (
        [(rng.randrange(21), rng.randrange(21)) for _ in range(count)]
        for count in (rng.choice([3, 6, 20, 150]), 4)
    )

    area = Area(pack(Shapes([Polygon(outline, [hole])], [])))

    outer, inner = shapely.Polygon(outline), shapely.Polygon(hole)
    shapely.prepare([outer, inner])
    expected = {
        id
        for id, at in points.items()
        if shapely.intersects_xy(outer, *at) and not shapely.contains_xy(inner, *at)
    }
    assert area.select(points) == expected


@pytest.mark.parametrize("seed", range(10))
def test_circles_anywhere_hold_the_points_within_their_radius_and_their_bounds(seed):
    rng = random.Random(seed)
    points = {str(number): (rng.uniform(-90, 90), rng.uniform(-180, 180)) for number in range(2000)}
    circles = [Circle(*points[str(number)], rng.choice([0, 500, 3000])) for number in range(1 + seed)]

    area = Area(pack(Shapes([], circles)))

    expected = {id for id, at in points.items() if any(circle.contains(*at) for circle in circles)}
    assert area.select(points) == expected
    for north, east in map(points.get, expected):
        assert area.bounds.south <= north <= area.bounds.north
        assert any(first <= east <= last for first, last in area.bounds.spans())


async def test_a_polygon_of_50_000_vertices_covers_its_teeth_and_not_the_gaps(world):
    ring = comb(50_002)
    await world.add(base=(0.5, 3), tooth=(1.5, ring[30_001][1]), gap=(1.5, ring[30_000][1]), beside=(0.5, 6))

    assert set(await world.ingest(cap("comb", polygon(ring)))) == {"base", "tooth"}


@pytest.mark.parametrize(
    ("read", "limit"),
    [
        (lambda: cap("a", f"<polygon>{'1,1 ' * 1_000_000}</polygon>"), "250,000 vertices"),
        (lambda: cap("a", f"<polygon>{'1,1 ' * 1000}</polygon>" * 251), "250,000 vertices"),
        (lambda: cap("a", TRIANGLE * (MAX_SHAPES + 1)), "20,000 polygons, holes and circles"),
        (lambda: cap("a", "<circle>1,1 1</circle>" * (MAX_SHAPES + 1)), "20,000 polygons, holes and circles"),
        (lambda: cap("a", TRIANGLE + HOLE * 2001), "2,000 holes"),
        (lambda: nws("a", "MOZ001", rings=[[[1, 1]] * (MAX_VERTICES + 1)]), "250,000 vertices"),
        (lambda: nws("a", "MOZ001", rings=[[[1, 1]] * 3] * (MAX_SHAPES + 1)), "20,000 polygons"),
    ],
)
def test_a_warning_over_a_limit_is_rejected_before_its_points_are_read(read, limit, monkeypatch):
    monkeypatch.setattr(shapes, "checked_point", lambda *_: pytest.fail("a point was read"))

    [parsed] = read()

    assert parsed.bulletin is None
    assert f"over {limit}" in parsed.errors[0]


def with_infos(area, languages):
    head, _, rest = document("a", area).partition(b"<info>")
    info = rest.removesuffix(b"</alert>")
    return (
        head
        + b"".join(b"<info><language>%b</language>%b" % (language, info) for language in languages)
        + b"</alert>"
    )


def test_a_shape_counts_once_for_its_translations_but_again_for_each_hazard(monkeypatch):
    monkeypatch.setattr(shapes, "MAX_VERTICES", 7)

    [translated] = read_cap(with_infos(TRIANGLE, [b"de", b"en", b"fr"]), ["en"])
    [repeated] = read_cap(with_infos(TRIANGLE, [b"en", b"en"]), ["en"])

    assert len(translated.bulletin.hazards) == 1
    assert "over 7 vertices" in repeated.errors[0]


def test_copies_of_holes_and_hazards_are_limited_too():
    assert "over 20,000 polygons" in cap("a", TRIANGLE * 200 + HOLE * 200)[0].errors[0]
    assert "over 1,000 <info>" in read_cap(with_infos(TRIANGLE, [b"en"] * 1001), ["en"])[0].errors[0]


def test_a_long_chain_of_updates_is_not_searched_for_every_bulletin(monkeypatch):
    monkeypatch.setattr(hazards, "_ancestors", lambda *_: pytest.fail("the chain was searched"))
    chain = [
        nws(str(number), "MOZ001", number, "Update", [str(number - 1)])[0].bulletin for number in range(50)
    ]

    [last] = hazards.find_active_hazards([hazards.StoredBulletin(one, NOW, False) for one in chain], NOW)

    assert last.bulletin is chain[-1]


@pytest.fixture
def slow_matches(monkeypatch):
    """Blocks each match of the warning `slow` on an asyncio.Event, and returns the list of those events."""
    waiting, covered = [], reconciliation.covered_locations

    async def match(database, active):
        if active.bulletin.id == "office,slow":
            waiting.append(asyncio.Event())
            try:
                await waiting[-1].wait()
            finally:
                waiting.pop()
        return await covered(database, active)

    monkeypatch.setattr(reconciliation, "covered_locations", match)
    return waiting


async def send(connections, parsed):
    await append_warning_events(connections.log, [parsed[0].bulletin], 30)


async def test_a_later_warning_is_not_held_up_by_one_that_is_slow_to_match(world, connections, slow_matches):
    await world.add(first=(0.5, 0.5), second=(10, 10))

    async def are_alerted(*locations):
        return set(await world.in_force()) == set(locations)

    async with running(connections, warnings):
        await send(connections, cap("slow", TRIANGLE))
        await eventually(lambda: slow_matches)
        await send(connections, cap("later", "<circle>10,10 1</circle>"))
        await eventually(lambda: are_alerted("second"))

        [only_match] = slow_matches
        only_match.set()
        await eventually(lambda: are_alerted("first", "second"))


async def test_a_slow_match_ends_with_its_worker_and_is_done_by_the_next(world, connections, slow_matches):
    await world.add(first=(0.5, 0.5), second=(10, 10))
    async with running(connections, warnings):
        await send(connections, cap("slow", TRIANGLE))
        await eventually(lambda: slow_matches)
        await send(connections, cap("later", "<circle>10,10 1</circle>"))
        await eventually(world.in_force)
    await eventually(lambda: not slow_matches)

    async def is_alerted():
        for match in slow_matches:
            match.set()
        return "first" in await world.in_force()

    async with running(connections, warnings):
        await eventually(is_alerted)
