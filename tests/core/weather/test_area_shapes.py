"""Tests the GeoJSON of watched areas, and the geometry that matches them."""

import json
import random
from math import cos, pi, sin

import pytest

from core.errors import BadInputError
from core.weather.areas.geojson import read_outline
from core.weather.areas.geometry import AreaShapes, Points, WarningShape
from core.weather.areas.records import Circle
from core.weather.warnings.shapes import Shapes, pack
from stores.locations.geometry import distance_km
from tests.support.watched_areas import box, polygon

SQUARE = box(10, 10, 12, 12)
GEOMETRY = {"type": "Polygon", "coordinates": [SQUARE]}
FEATURE = {"type": "Feature", "properties": {"name": "x"}, "geometry": GEOMETRY}
PROBES = {"middle": (11, 11), "edge": (10, 11), "east": (11, 13), "far": (0, 0), "date line": (11, -179.5)}


def collection(*geometries):
    features = [FEATURE | {"geometry": geometry} for geometry in geometries]
    return json.dumps({"type": "FeatureCollection", "features": features})


def ring(count, radius):
    return [
        [
            round(11 + radius(n) * cos(2 * pi * n / count), 6),
            round(11 + radius(n) * sin(2 * pi * n / count), 6),
        ]
        for n in range(count)
    ]


def contained(text):
    return AreaShapes({"": read_outline(text).shape}).containing(Points(PROBES)).get("", set())


ACCEPTED = {
    "feature": (json.dumps(FEATURE), "middle, edge"),
    "byte order mark": ("\ufeff" + polygon(SQUARE), "middle, edge"),
    "clockwise": (polygon(SQUARE[::-1]), "middle, edge"),
    "unclosed": (polygon(SQUARE[:-1]), "middle, edge"),
    "altitudes": (polygon([[*position, 250] for position in SQUARE]), "middle, edge"),
    "repeated vertices": (polygon([position for position in SQUARE for _ in range(2)]), "middle, edge"),
    "hole": (polygon(SQUARE, box(10.5, 10.5, 11.5, 11.5)), "edge"),
    "overlapping features": (
        collection(GEOMETRY, {"type": "MultiPolygon", "coordinates": [[box(11, 10.5, 14, 12)]]}),
        "middle, edge, east",
    ),
    "ring that touches itself": (
        polygon([[10, 10], [12, 10], [12, 12], [11, 12], [11.5, 10.5], [10.5, 10.5], [11, 12], [10, 12]]),
        "edge",
    ),
    "tiny loop": (polygon([[10, 10], [12, 10], [12, 12.001], [12.001, 12], [10, 12]]), "middle, edge"),
    "jump at 180": (polygon(box(179, 10, -179, 12)), "date line"),
    "past 180": (polygon(box(179, 10, 181, 12)), "date line"),
    "hole past 180": (polygon(box(179, 10, -179, 12), box(-179.6, 10.5, -179.4, 11.5)), ""),
    "world": (polygon(box(-180, -90, 180, 90)), ", ".join(PROBES)),
    "county": (polygon(ring(8000, lambda n: 0.5 + 0.05 * sin(n / 40) + 0.0005 * sin(n))), "middle"),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_geojson_is_read_as_users_have_it_and_can_be_given_again(case):
    text, expected = ACCEPTED[case]
    assert contained(text) == contained(read_outline(text).geojson) == set(filter(None, expected.split(", ")))


REFUSED = {
    "is not JSON": "{",
    "not an object with a `type`": "[1]",
    "'Point', which is not an area": '{"type": "Point", "coordinates": [1, 2]}',
    "'LineString', which is not an area": collection(GEOMETRY, {"type": "LineString"}),
    "Feature without a geometry": collection(None),
    "has no polygon": collection(),
    "polygon without a ring": polygon(),
    "`coordinates` are not a list of rings": json.dumps({"type": "Polygon", "coordinates": SQUARE}),
    "in numbers": polygon([["0", "0"], ["1", "0"], ["1", "1"]]),
    "without both a longitude and a latitude": polygon([[0], [1, 0], [1, 1]]),
    "fewer than three corners": polygon([[0, 0], [1, 1], [0, 0]]),
    "a ring with fewer": polygon([]),
    "on one line": polygon([[0, 0], [1, 1], [2, 2]]),
    "NaN or infinite": polygon([[0, 0], [1, float("nan")], [1, 0]]),
    "infinite": polygon([[0, 0], [1, 10**400], [1, 0]]),
    "latitude -93; are the coordinates swapped": polygon(box(37, -93, 38, -92)),
    "looks projected": polygon(box(-10385000, 4465000, -10380000, 4470000)),
    "longitude 200, which must be": polygon(box(0, 0, 200, 1)),
    "longitude 266, which must be": polygon(box(266, 0, 267, 1)),
    "a latitude from -90 to 90": polygon(box(100, 95, 101, 96)),
    "crosses itself near longitude 1.00000, latitude 1.00000": polygon([[0, 0], [2, 2], [2, 0], [0, 2]]),
    "crosses itself": polygon([[0, 0], [1, 1], [3, 3], [3, -1], [1, 1], [0, 2]]),
    "hole outside": polygon(SQUARE, box(0, 0, 1, 1)),
    "around the Earth": polygon([[0, 80], [120, 80], [-120, 81]]),
    "too small": polygon(box(0, 0, 1, 0.00001)),
    "nested too deeply": "[" * 100_000,
    "at most 4 deep": '{"type": "GeometryCollection", "geometries": [' * 5 + "]}" * 5,
    "longer than 1,000,000": " " * 1_000_001,
    "25,001 vertices": polygon([[0, 0]] * 25_001),
    "1,001 polygons and holes": polygon(*[SQUARE] * 1001),
    "run close together": polygon([*([n / 1e6, n % 2 / 100] for n in range(4000)), [1, -1], [0, -1]]),
    "too many edges": polygon(ring(4000, lambda n: 1 if n % 2 else 0.01)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_geojson_is_refused_with_the_cause(cause):
    with pytest.raises(BadInputError, match=cause):
        read_outline(REFUSED[cause])


def test_a_tangle_is_refused_without_trying_to_repair_it(monkeypatch):
    monkeypatch.delattr("shapely.make_valid")
    corners = ring(101, lambda _: 1)
    with pytest.raises(BadInputError, match="crosses itself near"):
        read_outline(polygon([corners[n * 50 % 101] for n in range(101)]))


def test_sampling_a_large_area_tests_few_points(monkeypatch):
    containing, tested = AreaShapes.containing, []

    def count(shapes, points):
        tested.extend(points.ids)
        return containing(shapes, points)

    monkeypatch.setattr(AreaShapes, "containing", count)
    assert AreaShapes({"": Circle(40, -100, 500)}).grid_points()
    assert len(tested) < 500


def test_circles_overlap_and_contain_points_as_great_circle_distances_say():
    generator, outcomes = random.Random(7), set()
    for _ in range(300):
        latitude, longitude = generator.uniform(-75, 75), generator.choice([-180, 0, 179.9])
        degrees = 10 ** generator.uniform(-2, 0.9)
        other = latitude + generator.uniform(-degrees, degrees), longitude + generator.uniform(0, 2 * degrees)
        other = other[0], (other[1] + 180) % 360 - 180
        km, factor = distance_km((latitude, longitude), other), generator.choice([0.995, 1.005])
        if not 2 < km < 1000:
            continue
        whole = AreaShapes({"area": Circle(latitude, longitude, km * factor)})
        half = AreaShapes({"area": Circle(latitude, longitude, km * factor / 2)})
        warning = WarningShape(pack(Shapes([], [(*other, km * factor / 2)])))

        assert (
            bool(whole.containing(Points({"other": other})))
            == bool(half.overlapping(warning))
            == (factor > 1)
        )
        in_bounds = any(s <= other[0] <= n and w <= other[1] <= e for s, w, n, e in whole.bounds())
        assert in_bounds or factor < 1
        outcomes.add(factor)
    assert len(outcomes) == 2


@pytest.mark.parametrize("km", [3, 20, 1000])
def test_the_sample_points_of_an_area_are_few_and_inside_it(km):
    found = AreaShapes({"": Circle(52, 179.99, km)}).grid_points()
    assert 4 <= len(found) <= 40
    assert all(distance_km((52, 179.99), point) <= km + 0.01 for point in found)
