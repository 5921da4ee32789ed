"""The limits hold on the real routes, and each refusal is in its route's own format."""

import json

from benchmarks.wire import head, post_head
from gateway.transports import large_requests
from stores import stations
from tests.sample import patient_settings
from tests.sizes import eventually
from tests.whole import installation

KEY = "0123456789abcdef" * 2
FORM = {"content-type": "application/x-www-form-urlencoded"}


async def test_every_route_that_reads_a_body_refuses_a_stalled_one_and_names_the_limit(tmp_path, connect):
    async with installation(patient_settings(tmp_path, body_timeout=0.1), ["gateway", "ingest"]) as site:
        await site.connections.database.write(stations.add, "mast", None, "EGLL", KEY, None)
        routes = {
            "/graphql": ({}, "errors"),
            "/v1/posts": (await site.headers_of("ann"), "detail"),
            "/oauth/token": (FORM, "error_description"),
            "/v1/telemetry": ({"authorization": f"Bearer {KEY}"}, "detail"),
            f"/v1/ecowitt/{KEY}": (FORM, "detail"),
            "/weatherstation/updateweatherstation.php": (FORM, "detail"),
        }
        clients = [await connect(site.port, post_head(path, 9, routes[path][0]) + b"{") for path in routes]
        for client, (path, (_, member)) in zip(clients, routes.items(), strict=True):
            answer = await client.answer()
            assert answer.status == 408, path
            assert "(BAROGRAPH_BODY_TIMEOUT). Send less" in str(answer.json[member]), path


async def test_a_malformed_chunk_is_bad_input_and_no_limit(tmp_path, connect):
    chunked = {"transfer-encoding": "chunked", "content-type": "application/json"}
    async with installation(patient_settings(tmp_path), ["gateway", "ingest"]) as site:
        await site.connections.database.write(stations.add, "mast", None, "EGLL", KEY, None)

        async def refusal(path, headers):
            client = await connect(site.port, head(f"POST {path}", chunked | headers) + b"zz\r\n")
            answer = await client.answer()
            assert (answer.status, b"chunk size" in answer.body) == (400, True), path
            return answer.json

        assert (await refusal("/graphql", {}))["errors"][0]["extensions"]["code"] == "BAD_USER_INPUT"
        assert (await refusal("/v1/posts", await site.headers_of("ann")))["code"] == "BAD_USER_INPUT"
        assert "code" not in await refusal("/v1/telemetry", {"authorization": f"Bearer {KEY}"})


async def test_a_search_and_an_upload_may_have_raw_bytes_in_their_urls(tmp_path, connect):
    upload = f"/weatherstation/updateweatherstation.php?ID=mast&PASSWORD={KEY}&dateutc=now&tempf=50"
    async with installation(patient_settings(tmp_path), ["gateway", "ingest"]) as site:
        await site.connections.database.write(stations.add, "mast", None, "EGLL", KEY, None)

        async def get(url, encoding="utf-8"):
            client = await connect(site.port, f"GET {url} HTTP/1.1\r\nHost: x\r\n\r\n".encode(encoding))
            return await client.answer()

        found = await get("/v1/locations?search=Zürich")
        assert (found.status, found.json[0]["name"]) == (200, "Zürich")
        for encoding in ("utf-8", "latin-1"):
            assert (await get(f"{upload}&softwaretype=Météo", encoding)).body.strip() == b"success"


async def test_large_subscriptions_share_a_budget_that_small_ones_never_meet(tmp_path, connect, monkeypatch):
    monkeypatch.setattr(large_requests, "SHARED_BYTES", 0)
    query = 'subscription { alerts(locationIds: ["EGLL"]) { cursor } }'

    async with installation(patient_settings(tmp_path, max_body_bytes=100_000), ["gateway"]) as site:

        async def subscribing(padding):
            body = json.dumps({"query": query, "extensions": {"padding": " " * padding}}).encode()
            client = await connect(
                site.port, post_head("/graphql", len(body), {"accept": "text/event-stream"})
            )
            client.send(body)
            await client.answer()
            return client, (await client.reader.readuntil(b"\n\n")).decode()

        async def is_accepted(padding):
            return "errors" not in (await subscribing(padding))[1]

        first, _ = await subscribing(99_000)
        assert await is_accepted(99_000)
        assert "limit of 200,000 bytes. Send under 16,384 bytes" in (await subscribing(99_000))[1]
        assert await is_accepted(0)
        first.leave()
        await eventually(lambda: is_accepted(99_000))
