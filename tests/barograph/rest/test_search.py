"""The REST routes that list locations: boxes, stations and pages."""

import pytest

from tests.barograph.rest.conftest import call, is_problem

pytestmark = pytest.mark.asyncio(loop_scope="module")

ICELAND = "south=63&west=-25&north=67&east=-13"


def ids(locations):
    return [location["id"] for location in locations]


async def test_pages_of_a_box_return_each_location_once_in_the_order_of_a_search(site):
    everything = (await call(site, "GET", f"/v1/locations?{ICELAND}&first=100")).body
    paged, cursor = [], {}
    while True:
        page = (await call(site, "GET", f"/v1/location-pages?{ICELAND}&first=3", params=cursor)).body
        paged += page["nodes"]
        if not page["pageInfo"]["hasNextPage"]:
            break
        cursor = {"after": page["pageInfo"]["endCursor"]}

    assert 3 < len(everything) < 100
    assert ids(paged) == ids(everything)
    assert {location["country"] for location in paged} == {"IS"}
    assert paged[0]["population"] > 100_000


async def test_a_box_may_cross_the_antimeridian(site):
    found = (await call(site, "GET", "/v1/locations?south=-22&west=177&north=-13&east=-171&first=100")).body
    assert {"FJ", "WS"} <= {location["country"] for location in found}


async def test_with_stations_keeps_only_locations_with_a_station(site):
    [found] = (await call(site, "GET", "/v1/locations?withStations=true")).body
    [plain] = (await call(site, "GET", "/v1/location-pages?withStations=true")).body["nodes"]
    [full] = (await call(site, "GET", "/v1/location-pages?withStations=true&weather=true")).body["nodes"]

    assert (found["id"], found["current"]["temperature"]) == ("bay", 20)
    assert full == found
    assert plain == {name: full[name] for name in full.keys() - {"current", "today", "attributions"}}


@pytest.mark.parametrize(("query", "size"), [("first=1000", 1000), ("first=100&fetch=true", 100)])
async def test_the_largest_pages_are_within_the_gateways_query_limits(site, query, size):
    assert len((await call(site, "GET", f"/v1/location-pages?{query}")).body["nodes"]) == size


async def test_a_cursor_is_rejected_by_another_search(site):
    page = (await call(site, "GET", "/v1/location-pages?country=GB&first=1")).body
    after = {"after": page["pageInfo"]["endCursor"]}
    assert is_problem(await call(site, "GET", "/v1/location-pages?country=FR", params=after), 422, "`after`")


@pytest.mark.parametrize(
    ("url", "fragment"),
    [
        ("/v1/locations?south=1&west=2", "add `north`, `east`"),
        ("/v1/locations?south=2&west=0&north=1&east=1", "`south` (2.0) is north of `north` (1.0)"),
        ("/v1/location-pages?south=0&west=-181&north=1&east=1", "`west`: Input should be greater"),
        ("/v1/location-pages?latitude=91&longitude=0", "`latitude`: Input should be less"),
        ("/v1/location-pages?first=1001", "1000"),
        ("/v1/location-pages?first=101&weather=true", "at most 100"),
    ],
)
async def test_a_wrong_filter_or_size_gets_a_problem_that_names_the_cause(site, url, fragment):
    assert is_problem(await call(site, "GET", url), 422, fragment)
