import aiohttp
import pytest

from gateway.transports.cors import with_cors
from tests.support.asgi_server import serving

APP, UNLISTED = "https://app.example", "https://app.example.stranger.example"


@pytest.mark.parametrize(
    ("origins", "origin", "allowed", "credentials"),
    [
        ([], APP, None, None),
        ([APP], APP, APP, "true"),
        ([APP], UNLISTED, None, None),
        ([APP], "null", None, None),
        (["*"], APP, "*", None),
        (["*"], "*", "*", None),
        (["*", APP], APP, APP, "true"),
        (["*", APP], UNLISTED, "*", None),
    ],
)
async def test_only_listed_origins_get_credentials(app, origins, origin, allowed, credentials):
    preflight_headers = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    async with (
        serving(with_cors(app, origins)) as url,
        aiohttp.ClientSession(headers={"Origin": origin}) as session,
        session.options(url, headers=preflight_headers) as preflight,
        session.post(url, json={"query": "{ __typename }"}) as post_response,
    ):
        await post_response.read()

    for response in (preflight, post_response):
        assert response.headers.get("Access-Control-Allow-Origin") == allowed
        assert response.headers.get("Access-Control-Allow-Credentials") == credentials
        assert ("origin" in response.headers.getall("Vary")) == bool(origins)
    assert (preflight.ok, post_response.status) == (bool(allowed), 200)
    if allowed:
        assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
        assert "retry-after" in post_response.headers["Access-Control-Expose-Headers"]
