"""Registering, listing and managing stations through the gateway."""

import pytest
from grpc import StatusCode

from core.rates.limiter import RateLimits
from ingest.endpoints.grpc import Batch, GrpcEndpoint
from ingest.intake import Intake
from stores.stations import registry
from tests.ingest.endpoints.conftest import Rpc, channel_to, rpc_error
from tests.subgraphs.callers import signed_in_as

REGISTER = """mutation ($input: StationInput!) {
  registerStation(input: $input) { key station { id name location { id timeZone } } }
}"""
ROTATE = "mutation ($id: ID!) { rotateStationKey(id: $id) { key station { revoked } } }"
REVOKE = "mutation ($id: ID!) { revokeStation(id: $id) { revoked } }"
SET_REPORT_EVERY = (
    "mutation ($id: ID!, $seconds: Int) { setReportEvery(id: $id, seconds: $seconds) { reportEvery } }"
)
PAGE = """query ($first: Int! = 2, $after: String) {
  stations(first: $first, after: $after) {
    nodes { code } edges { cursor node { code } } pageInfo { hasNextPage endCursor }
  }
}"""
READING = {"temperature": 20}


@pytest.fixture
async def operator(site):
    return await signed_in_as(site, "root", "admin")


async def register(operator, code):
    return (await operator(REGISTER, input={"id": code, "locationId": "egll"}))["key"]


async def test_a_station_is_registered_at_a_known_location_or_at_its_own_site(site, operator):
    new = await operator(
        REGISTER, input={"id": "station:gulf", "name": "Gulf", "latitude": 0, "longitude": 0}
    )
    location = {"id": "gulf", "timeZone": "Etc/GMT"}
    assert new["station"] == {"id": "station:gulf", "name": "Gulf", "location": location}
    assert (await site.client.report(new["key"], READING)).status == 202

    bad_inputs = {
        "BAD_USER_INPUT: station gulf exists": {"id": "gulf", "locationId": "EGLL"},
        "BAD_USER_INPUT: EGLL would be taken": {"id": "EGLL", "locationId": "EGLL"},
        "BAD_USER_INPUT: a station's id": {"id": "a b", "locationId": "EGLL"},
        "BAD_USER_INPUT: give either `locationId`": {"id": "x", "locationId": "EGLL", "latitude": 0},
        "BAD_USER_INPUT: give either": {"id": "x", "name": "X", "latitude": 1},
        "BAD_USER_INPUT: latitude": {"id": "x", "name": "X", "latitude": 91, "longitude": 0},
        "NOT_FOUND: there is no location": {"id": "x", "locationId": "nowhere"},
    }
    for message, input in bad_inputs.items():
        assert (await operator.error(REGISTER, input=input)).startswith(message)
    ann = await signed_in_as(site, "ann")
    for query in (ROTATE, REVOKE, SET_REPORT_EVERY):
        assert (await operator.error(query, id="x")).startswith("NOT_FOUND: there is no station x")
        assert (await ann.error(query, id="gulf")).startswith("FORBIDDEN")


async def test_a_cursor_stays_valid_when_stations_are_added(operator):
    for code in ("b", "d", "f"):
        await register(operator, code)
    first = await operator(PAGE)
    for code in ("a", "e"):
        await register(operator, code)
    second = await operator(PAGE, after=first["pageInfo"]["endCursor"])

    assert [node["code"] for page in (first, second) for node in page["nodes"]] == ["b", "d", "e", "f"]
    assert [page["pageInfo"]["hasNextPage"] for page in (first, second)] == [True, False]
    assert first["edges"][1] == {"cursor": first["pageInfo"]["endCursor"], "node": {"code": "d"}}
    for bad in ({"after": "b"}, {"after": "Yg=="}, {"after": "é"}, {"first": -1}, {"first": 1001}):
        assert (await operator.error(PAGE, **bad)).startswith("BAD_USER_INPUT")


async def test_ingest_responses_carry_the_overridden_interval_until_it_is_cleared(site, operator):
    key = await register(operator, "roof")
    await site.connections.database.write(registry.set_statuses, {"roof": registry.Status(report_every=1)})
    for seconds, expected in ((300, 300), (None, 1)):
        assert await operator(SET_REPORT_EVERY, id="roof", seconds=seconds) == {"reportEvery": expected}
        assert (await site.client.report(key, READING)).json_body["reportEvery"] == expected
    for seconds in (0, -1, 86_401):
        assert "from 1 to 86,400" in await operator.error(SET_REPORT_EVERY, id="roof", seconds=seconds)


async def test_a_rotated_or_revoked_key_is_rejected_at_once_even_on_an_open_stream(site, operator):
    key = await register(operator, "roof")
    endpoint = GrpcEndpoint(Intake(site.connections, RateLimits(site.connections.settings)))
    async with channel_to(await endpoint.open("127.0.0.1:0")) as channel:
        for change in (ROTATE, REVOKE):
            stream = Rpc(channel).stream(key)
            await stream.write(Batch(readings=[READING]))
            assert (await stream.read()).accepted == 1

            result = await operator(change, id="station:roof")

            await stream.write(Batch(readings=[READING]))
            assert (await rpc_error(stream.read())).code() == StatusCode.UNAUTHENTICATED
            assert (await site.client.report(key, READING)).status == 401
            key = result.get("key")
    await endpoint.close(0)
    assert result == {"revoked": True}
    assert (await operator(ROTATE, id="roof"))["station"] == {"revoked": False}
