"""Tests that a point's id works wherever a location's does."""

from asyncio import to_thread

import pytest

from tests.support.fixtures import eventually
from tests.support.official_warnings import document

# An empty part of the Pacific, where no other test has a location.
TYPED, POINT = "geo:-40.4312,-130.5887", "geo:-40.43,-130.59"


@pytest.fixture(scope="module")
def operator(deployment):
    return {"Authorization": f"Bearer {deployment.run('token', '--sub', 'pia', '--scope', 'admin')}"}


async def test_a_point_can_be_saved_posted_about_and_subscribed_to(deployment, client, operator, tmp_path):
    changes = """mutation ($id: ID!) {
        saveLocation(locationId: $id) { locations { id kind } }
        createPost(text: "Swell", locationId: $id) { location { id } }
        subscribeToAlerts(locationId: $id) { alertSubscriptions { location { id } } }
    }"""
    assert await client.query(changes, operator, id=TYPED) == {
        "saveLocation": {"locations": [{"id": POINT, "kind": "POINT"}]},
        "createPost": {"location": {"id": POINT}},
        "subscribeToAlerts": {"alertSubscriptions": [{"location": {"id": POINT}}]},
    }
    events = """query ($id: ID!, $after: String) {
        alertEvents(locationIds: [$id], after: $after) {
            nodes { alert { location { id } } } pageInfo { endCursor }
        }
    }"""
    cursor = (await client.query(events, id=TYPED))["alertEvents"]["pageInfo"]["endCursor"]

    (tmp_path / "gale.xml").write_bytes(document("pacific", "<circle>-40.4,-130.6 30</circle>"))
    await to_thread(deployment.run, "import", tmp_path / "gale.xml", "--format", "cap")

    expected = [{"alert": {"location": {"id": POINT}}}]
    await client.until(events, lambda data: data["alertEvents"]["nodes"] == expected, id=TYPED, after=cursor)
    place = (
        "query ($id: ID!) { node(id: $id) { ... on Location { alerts { event } posts { nodes { text } } } } }"
    )
    found = {"node": {"alerts": [{"event": "Gale"}], "posts": {"nodes": [{"text": "Swell"}]}}}
    await client.until(place, lambda data: data == found, id=TYPED)

    # On a busy machine a new point's alerts may be unknown at first, but they are never empty.
    async def known_alerts():
        alerts = (await client.execute(place, id="geo:-40.5,-130.5"))["data"]["node"]["alerts"]
        return alerts is not None and [alerts]

    assert await eventually(known_alerts) == [[{"event": "Gale"}]]

    nearby = "{ locations(near: {latitude: -40.43, longitude: -130.59, radiusKm: 50}) { id } }"
    assert await client.query(nearby) == {"locations": []}
    async with client.session.delete(f"/v1/users/me/locations/{TYPED}", headers=operator) as response:
        assert response.status == 204
    assert await client.query("{ me { locations { id } } }", operator) == {"me": {"locations": []}}


async def test_a_station_at_a_point_has_history_that_can_be_exported_and_deleted(
    deployment, client, tmp_path
):
    point = "geo:-50.126,-120"
    key = await to_thread(deployment.run, "station", "add", "drifter", "--location", point)
    assert (await client.report(key, {"time": "2024-03-02T03:00:00Z", "temperature": 7})).status == 202
    query = """query ($id: ID!) { location(id: $id) {
        timeZone stations { name } history(from: "2024-03-01", to: "2024-03-03") { date high }
    } }"""

    data = await client.until(query, lambda data: data["location"]["history"], id=point)

    assert data["location"] == {
        "timeZone": "Etc/GMT+8",
        "stations": [{"name": "50.13° S, 120.00° W"}],
        "history": [{"date": "2024-03-01", "high": 7}],
    }
    await to_thread(deployment.run, "export", tmp_path / "drifter.csv", "--station", "drifter")
    assert "drifter,7" in (tmp_path / "drifter.csv").read_text()
    day = ("--from", "2024-03-01", "--to", "2024-03-01")
    await to_thread(deployment.run, "readings", "delete", "--station", "drifter", *day)
    await client.until(query, lambda data: not data["location"]["history"], id=point)


@pytest.mark.parametrize(
    "operation",
    [
        "mutation ($id: ID!) { saveLocation(locationId: $id) { id } }",
        "mutation ($id: ID!) { removeLocation(locationId: $id) { id } }",
        'mutation ($id: ID!) { createPost(text: "a", locationId: $id) { id } }',
        "mutation ($id: ID!) { subscribeToAlerts(locationId: $id) { id } }",
        'mutation ($id: ID!) { registerStation(input: {id: "lost", locationId: $id}) { key } }',
        "query ($id: ID!) { alertEvents(locationIds: [$id]) { nodes { cursor } } }",
    ],
    ids=lambda operation: operation.split("{ ")[1].partition("(")[0],
)
async def test_a_point_out_of_range_is_bad_input(client, operator, operation):
    [error] = (await client.execute(operation, operator, id="geo:91,0"))["errors"]
    assert error["extensions"]["code"] == "BAD_USER_INPUT"
    assert "latitude must be from -90 to 90" in error["message"]


async def test_a_bad_point_does_not_fail_the_other_locations_in_a_query(client):
    result = await client.execute(
        '{ bad: location(id: "geo:x") { id } good: location(id: "geo:1,2") { id } }'
    )
    assert result["data"] == {"bad": None, "good": {"id": "geo:1.00,2.00"}}
    assert [error["extensions"]["code"] for error in result["errors"]] == ["BAD_USER_INPUT"]


async def test_an_upper_case_site_is_found_in_lower_case_by_queries_and_mutations(client, operator):
    register = """mutation {
        registerStation(input: {id: "LOFT", name: "Loft", latitude: -60, longitude: -100}) { key }
        createPost(text: "Calm", locationId: "loft") { location { id } }
    }"""
    assert (await client.query(register, operator))["createPost"] == {"location": {"id": "LOFT"}}
    assert await client.query('{ location(id: "loft") { id } }') == {"location": {"id": "LOFT"}}
