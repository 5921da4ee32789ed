import json

import pytest

from core.security.identity import OPERATOR_SCOPE
from core.weather.warnings.zones import NamedZone
from stores.alerts import zone_names
from stores.alerts.areas import MAX_AREAS
from subgraphs.alert import watched_areas
from tests.support.fixtures import embedded_only
from tests.support.official_warnings import NOW, nws
from tests.support.watched_areas import UNWATCH, WATCH, AreasHarness, box, polygon

pytestmark = embedded_only

AREAS = """query ($id: ID!) { _entities(representations: [{__typename: "User", id: $id}]) { ... on User {
  areas { name minSeverity geoJson near { latitude longitude radiusKm } zones { code name source }
    alerts { headline location { id } origin { name } } } } } }"""
NEAR = {"latitude": 1, "longitude": 2}


@pytest.fixture
def world(connections):
    return AreasHarness(connections)


def error_of(response):
    [error] = response["errors"]
    return f"{error['extensions']['code']}: {error['message']}"


async def test_a_user_lists_their_areas_with_their_own_alerts(world):
    await world.database.write(zone_names.learn, [NamedZone("FR821", ("Gard",), "Météo-France")], NOW)
    await world.watch(field=polygon(box(0, 0, 1, 1)), home=(1.5, 2, 3), zones=["fr821", "FR822", "FR821"])
    await world.watch("bob", other=["FR821"])
    await world.ingest(nws("gale", "FR821"))

    [user] = (await world.run(AREAS, id="user:ann"))["data"]["_entities"]

    field, home, zones = sorted(user["areas"], key=lambda area: area["name"])
    assert json.loads(field["geoJson"]) == json.loads(polygon(box(0, 0, 1, 1)))
    assert (field["near"], field["zones"], field["alerts"], home["geoJson"]) == (None, None, [], None)
    assert home["near"] == {"latitude": 1.5, "longitude": 2, "radiusKm": 3}
    gard = {"code": "FR821", "name": "Gard", "source": "Météo-France"}
    assert zones["zones"] == [gard, {"code": "FR822", "name": None, "source": None}]
    assert zones["alerts"] == [{"headline": "gale", "location": None, "origin": {"name": "zones"}}]
    search = await world.run('{ warningZones(search: "gar") { code name source } }', user=None)
    assert search["data"] == {"warningZones": [gard]}


async def test_nobody_else_can_see_or_delete_an_area_or_learn_that_it_exists(world):
    await world.watch(home=["A1"])
    as_operator = {"user": "bob", "scopes": [OPERATOR_SCOPE]}

    assert error_of(await world.run(AREAS, id="user:ann", **as_operator)).startswith("FORBIDDEN")
    refusal = error_of(await world.run(UNWATCH, id=world.area_ids["home"], **as_operator))
    assert refusal.startswith("NOT_FOUND")
    await world.unwatch("home")
    assert error_of(await world.run(UNWATCH, id=world.area_ids["home"])) == refusal


async def test_bad_input_is_refused_with_the_cause(world):
    cases = [
        ({}, "exactly one of"),
        ({"near": NEAR, "zones": ["A1"]}, "exactly one of"),
        ({"near": NEAR, "name": " "}, "`name` must be one line"),
        ({"near": NEAR, "name": "a\nb"}, "`name` must be one line"),
        ({"near": NEAR, "name": "a\u202eb"}, "without control characters"),
        ({"near": NEAR, "name": "\u200b"}, "`name` must be visible"),
        ({"near": NEAR | {"latitude": 91}}, "`near.latitude` must be from -90 to 90"),
        ({"near": NEAR | {"radiusKm": 0}}, "`near.radiusKm` must be from 0.01 to 1,000"),
        ({"zones": []}, "`zones` has 0 codes"),
        ({"zones": ["A1"] * 101}, "`zones` has 101 codes"),
        ({"zones": ["Greene County"]}, "'Greene County' is no zone's code"),
        ({"geoJson": ""}, "`geoJson` is not JSON"),
        ({"geoJson": polygon([[0, 0], [2, 2], [2, 0], [0, 2]])}, "crosses itself"),
    ]
    for given, cause in cases:
        error = error_of(await world.run(WATCH, input={"name": "Home"} | given))
        assert error.startswith("BAD_USER_INPUT")
        assert cause in error


async def test_the_number_of_areas_and_the_rate_of_new_ones_are_limited(world, monkeypatch):
    monkeypatch.setattr(watched_areas, "NEW_AREAS", watched_areas.NEW_AREAS._replace(requests=MAX_AREAS + 1))
    await world.watch(**{f"area{number}": ["A1"] for number in range(MAX_AREAS)})
    another = {"name": "More", "zones": ["A1"]}
    assert "LIMIT_EXCEEDED: You can watch at most 25" in error_of(await world.run(WATCH, input=another))

    await world.unwatch("area0")
    await world.unwatch("area1")
    await world.watch(allowed=["A1"])
    assert "LIMIT_EXCEEDED: You can add at most 26" in error_of(await world.run(WATCH, input=another))
    await world.watch("bob", his=["A1"])
