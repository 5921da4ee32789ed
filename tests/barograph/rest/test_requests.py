"""The request statistics: what the gateway counts, what other services report, and the top operations."""

import pytest
import pytest_asyncio

from core import clock
from core.clock import DAY, HOUR
from tests.barograph.rest.conftest import call, is_problem
from tests.support import graphql_ws
from tests.support.fixtures import eventually
from tests.support.installation import installation
from tests.support.sample_data import long_timeout_settings

pytestmark = pytest.mark.asyncio(loop_scope="module")

TRENDING_LOCATIONS = "{ trendingLocations(last: {length: 1, unit: HOURS}) { location { id name } count } }"
LOOKUPS = """query Lookups($a: ID!, $b: ID! = "KJFK", $c: ID!, $no: Boolean! = false) {
    location(id: "egll") { name }
    ...Twice
    ...Twice
    ... { b: location(id: $b) { name } }
    c: location(id: $c) { name }
    d: location(id: 2643743) { name }
    missing: location(id: "nowhere") { name }
    skipped: location(id: "LFPG") @include(if: $no) { name }
}
fragment Twice on Query { a: location(id: $a) { name } location(id: "egll") { id } }"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(tmp_path_factory):
    settings = long_timeout_settings(tmp_path_factory.mktemp("requests"))
    async with installation(settings, ["gateway", "worker:trending"]) as running:
        running.operator = await running.auth_headers("root", scopes=["admin"])
        yield running


async def capture(site, body):
    return await call(site, "POST", "/v1/requests", site.operator, json=body)


async def until_counted(site, window, prefixes, expected):
    """Waits until the top operations whose names start with one of `prefixes` have the expected counts."""

    async def check():
        response = await call(site, "GET", f"/v1/requests/top?{window}", site.operator)
        assert [
            (trend["name"], trend["count"]) for trend in response.body if trend["name"].startswith(prefixes)
        ] == expected
        return True

    await eventually(check)


def request(id, operation="pay", ago=0, **overrides):
    time = clock.rfc3339(clock.now() - ago)
    return {
        "requestId": id,
        "operation": operation,
        "status": 200,
        "caller": "shop",
        "time": time,
    } | overrides


async def test_the_gateway_counts_requests_on_every_transport_and_the_locations_they_found(site):
    http, query = site.client.session, 'query Lookup { location(id: "EGLL") { name } }'
    await site.client.query(LOOKUPS, a="EGLL", c=2643743)
    await call(site, "GET", "/graphql", params={"query": query})
    await call(site, "POST", "/graphql", {"accept": "text/event-stream"}, json={"query": query})
    await call(site, "GET", "/v1/locations/eGLL")
    async with await graphql_ws.open_socket(http) as socket:
        await graphql_ws.start(socket, query)
        assert (await graphql_ws.next_message(socket))["type"] == "next"
    async with site.client.subscription('subscription Live { conditions(locationId: "EGLL") { time } }'):
        await until_counted(site, "k=100", ("Lookup", "Live"), [("Lookup", 3), ("Live", 1), ("Lookups", 1)])

    def has_all_counts(data):
        counts = [(entry["location"]["id"], entry["count"]) for entry in data["trendingLocations"]]
        return counts == [("EGLL", 6), ("2643743", 2), ("KJFK", 1)]

    await site.client.until(TRENDING_LOCATIONS, has_all_counts)


async def test_captured_requests_count_once_each_at_their_own_times(site):
    batch = [
        request("1"),
        request("2", ago=3 * HOUR),
        request("3", "pack", ago=30 * DAY - HOUR),
        request("1"),
    ]
    for body, accepted in ((batch, 4), (batch, 4), ({"requestId": "4", "operation": "pack"}, 1)):
        response = await capture(site, body)
        assert (response.status, response.body) == (201, {"accepted": accepted})

    await until_counted(site, "k=100&length=30&unit=DAYS", "pa", [("pack", 2), ("pay", 2)])
    await until_counted(site, "k=100&length=4&unit=hours", "pa", [("pay", 2), ("pack", 1)])
    await until_counted(site, "k=100&length=59&unit=minutes", "pa", [("pack", 1), ("pay", 1)])


async def test_a_full_array_is_accepted_and_one_invalid_item_rejects_the_whole_array(site):
    for invalid, fragment in [
        (request("x", ago=31 * DAY), "`1.time`: It is more than 30 days back"),
        (request("x", ago=-HOUR), "minutes ahead"),
        (request("x", time="2026-03-01T12:00:00"), "timezone"),
        (request("x", time=1_700_000_000), "Write it as in"),
        (request("x", "a" * 201), "`1.operation`"),
        (request("x", "a\0"), "`1.operation`"),
        (request(""), "`1.requestId`"),
        (request("x", colour="red"), "`1.colour`"),
    ]:
        assert is_problem(await capture(site, [request("good", "bulk"), invalid]), 422, fragment)
    many = [request(f"bulk{number}", "bulk") for number in range(5_001)]
    assert is_problem(await capture(site, many), 422, "at most 5,000")
    assert (await capture(site, many[1:])).status == 201
    await until_counted(site, "k=1", "", [("bulk", 5_000)])


@pytest.mark.parametrize(
    "query", ["k=0", "k=101", "length=24&unit=hours", "length=31&unit=days", "unit=weeks"]
)
async def test_a_window_or_k_out_of_range_is_rejected(site, query):
    assert is_problem(await call(site, "GET", f"/v1/requests/top?{query}", site.operator), 422)


async def test_only_operators_capture_or_see_operations(site):
    for headers, status in ((None, 401), (await site.auth_headers("ann"), 403)):
        assert is_problem(await call(site, "POST", "/v1/requests", headers, json=request("x")), status)
        assert is_problem(await call(site, "GET", "/v1/requests/top", headers), status)
