"""How the REST routes respond to subgraph outages and to the rate limit."""

from core.http.asgi import respond
from tests.barograph.rest.conftest import call, is_problem
from tests.support.asgi_server import serving
from tests.support.installation import installation
from tests.support.sample_data import long_timeout_settings


async def failing_subgraph(scope, receive, send):
    await respond(send, 503, b"down", b"text/plain")


async def test_an_outage_gives_a_partial_response_if_possible_and_503_otherwise(tmp_path):
    async with serving(failing_subgraph) as url:
        settings = long_timeout_settings(tmp_path, subgraph_urls={"alert": url, "history": url})
        async with installation(settings, ["gateway"]) as site:
            partial = await call(site, "GET", "/v1/locations/EGLL")
            history = await call(site, "GET", "/v1/locations/EGLL/historical?from=2024-03-01&to=2024-03-02")
    assert (partial.status, partial.body["id"]) == (200, "EGLL")
    assert (partial.body["alerts"], partial.body["unavailable"]) == (None, ["alerts"])
    assert partial.headers["Cache-Control"] == "no-store"
    assert is_problem(history, 503)
    assert (history.body["code"], history.headers["Retry-After"]) == ("SUBGRAPH_UNAVAILABLE", "5")


async def test_saved_locations_give_503_rather_than_an_empty_list_while_the_location_subgraph_is_down(
    tmp_path,
):
    async with serving(failing_subgraph) as url:
        settings = long_timeout_settings(tmp_path, subgraph_urls={"location": url})
        async with installation(settings, ["gateway"]) as site:
            ann = await site.auth_headers("ann")
            await site.client.query('mutation { saveLocation(locationId: "EGLL") { id } }', ann)
            assert is_problem(await call(site, "GET", "/v1/users/me/locations", ann), 503)
            assert is_problem(await call(site, "GET", "/v1/locations/EGLL"), 503)


async def test_rest_and_graphql_share_one_rate_limit(tmp_path):
    async with installation(
        long_timeout_settings(tmp_path, rate_limit_anonymous="3/day"), ["gateway"]
    ) as site:
        await site.client.query("{ __typename }")
        responses = [await call(site, "GET", f"/v1/locations/EGLL?days={days}") for days in (1, 99, 1)]
    assert [response.status for response in responses] == [200, 422, 429]
    assert all("RateLimit" in response.headers for response in responses)
    assert is_problem(responses[2], 429)
    assert responses[2].body["code"] == "RATE_LIMITED"
    assert int(responses[2].headers["Retry-After"]) > 0
