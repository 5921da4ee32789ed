"""Tests that the server's limits apply to the real routes, and that each route reports a rejection in its own
error format.
"""

import json

from benchmarks.support.raw_requests import head, post_head
from gateway.transports import request_memory
from stores.stations import registry
from tests.support.fixtures import eventually
from tests.support.installation import installation
from tests.support.sample_data import long_timeout_settings

KEY = "0123456789abcdef" * 2
FORM = {"content-type": "application/x-www-form-urlencoded"}


async def test_every_route_that_reads_a_body_rejects_a_stalled_one_and_names_the_limit(tmp_path, connect):
    async with installation(
        long_timeout_settings(tmp_path, body_timeout=0.1), ["gateway", "ingest"]
    ) as instance:
        await instance.connections.database.write(registry.add_station, "mast", None, "EGLL", KEY, None)
        routes = {
            "/graphql": ({}, "errors"),
            "/v1/posts": (await instance.auth_headers("ann"), "detail"),
            "/oauth/token": (FORM, "error_description"),
            "/v1/telemetry": ({"authorization": f"Bearer {KEY}"}, "detail"),
            f"/v1/ecowitt/{KEY}": (FORM, "detail"),
            "/weatherstation/updateweatherstation.php": (FORM, "detail"),
        }
        clients = [
            await connect(instance.port, post_head(path, 9, routes[path][0]) + b"{") for path in routes
        ]
        for client, (path, (_, error_key)) in zip(clients, routes.items(), strict=True):
            response = await client.read_response()
            assert response.status == 408, path
            assert "(BAROGRAPH_BODY_TIMEOUT). Send less" in str(response.json[error_key]), path


async def test_a_malformed_chunk_is_reported_as_bad_input_and_not_as_a_limit(tmp_path, connect):
    chunked = {"transfer-encoding": "chunked", "content-type": "application/json"}
    async with installation(long_timeout_settings(tmp_path), ["gateway", "ingest"]) as instance:
        await instance.connections.database.write(registry.add_station, "mast", None, "EGLL", KEY, None)

        async def rejection_body(path, headers):
            client = await connect(instance.port, head(f"POST {path}", chunked | headers) + b"zz\r\n")
            response = await client.read_response()
            assert (response.status, b"chunk size" in response.body) == (400, True), path
            return response.json

        assert (await rejection_body("/graphql", {}))["errors"][0]["extensions"]["code"] == "BAD_USER_INPUT"
        assert (await rejection_body("/v1/posts", await instance.auth_headers("ann")))[
            "code"
        ] == "BAD_USER_INPUT"
        assert "code" not in await rejection_body("/v1/telemetry", {"authorization": f"Bearer {KEY}"})


async def test_a_search_and_an_upload_may_have_raw_bytes_in_their_urls(tmp_path, connect):
    upload = f"/weatherstation/updateweatherstation.php?ID=mast&PASSWORD={KEY}&dateutc=now&tempf=50"
    async with installation(long_timeout_settings(tmp_path), ["gateway", "ingest"]) as instance:
        await instance.connections.database.write(registry.add_station, "mast", None, "EGLL", KEY, None)

        async def get(url, encoding="utf-8"):
            client = await connect(instance.port, f"GET {url} HTTP/1.1\r\nHost: x\r\n\r\n".encode(encoding))
            return await client.read_response()

        search_response = await get("/v1/locations?search=Zürich")
        assert (search_response.status, search_response.json[0]["name"]) == (200, "Zürich")
        for encoding in ("utf-8", "latin-1"):
            assert (await get(f"{upload}&softwaretype=Météo", encoding)).body.strip() == b"success"


async def test_large_subscriptions_share_a_budget_that_does_not_apply_to_small_ones(
    tmp_path, connect, monkeypatch
):
    monkeypatch.setattr(request_memory, "SHARED_BYTES", 0)
    query = 'subscription { alerts(locationIds: ["EGLL"]) { cursor } }'

    async with installation(long_timeout_settings(tmp_path, max_body_bytes=100_000), ["gateway"]) as instance:

        async def subscribe(padding):
            body = json.dumps({"query": query, "extensions": {"padding": " " * padding}}).encode()
            client = await connect(
                instance.port, post_head("/graphql", len(body), {"accept": "text/event-stream"})
            )
            client.send(body)
            await client.read_response()
            return client, (await client.reader.readuntil(b"\n\n")).decode()

        async def is_accepted(padding):
            return "errors" not in (await subscribe(padding))[1]

        first, _ = await subscribe(99_000)
        assert await is_accepted(99_000)
        assert "limit of 200,000 bytes. Send under 16,384 bytes" in (await subscribe(99_000))[1]
        assert await is_accepted(0)
        first.disconnect()
        await eventually(lambda: is_accepted(99_000))
