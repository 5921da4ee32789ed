"""Tests the cache and the request metrics as they are wired into a server process."""

from contextlib import AsyncExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from barograph.serving.process import Process
from barograph.wiring.gateway import add_gateway
from core.rates.limiter import RateLimits
from core.settings import Settings
from gateway.observability.metrics import MAX_OPERATIONS, OTHER_OPERATIONS, GatewayMetrics
from tests.gateway.library import FOLDER, SUPERGRAPH
from tests.support.fixtures import eventually
from tests.support.installation import installation

PLACE = 'query Place { location(id: "2643743") { name alerts { kind } } }'


async def scrape(site):
    async with site.client.session.get("/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return {
        (sample.name.removeprefix("barograph_"), *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


async def over_a_socket(site, query):
    async with site.client.session.ws_connect("/graphql", protocols=["graphql-transport-ws"]) as socket:
        await socket.send_json({"type": "connection_init"})
        await socket.send_json({"type": "subscribe", "id": "1", "payload": {"query": query}})
        while (message := await socket.receive_json(timeout=30))["type"] != "next":
            pass
        return message["payload"]["data"]


async def test_every_transport_is_served_from_the_cache_and_measured(tmp_path):
    async with installation(Settings(data=tmp_path), ["gateway"]) as site:

        async def is_trusted():
            return (await scrape(site))["cache_trusted",]

        async def makes_no_fetches():
            before = await scrape(site)
            assert await site.client.query(PLACE) == await over_a_socket(site, PLACE)
            async with site.client.session.get("/v1/locations/2643743") as response:
                assert (await response.json())["name"] == "London"
            after, fetches = await scrape(site), ("subgraph_requests_total", "location")
            assert after["requests_total", "Place"] == before.get(("requests_total", "Place"), 0) + 2
            return after[fetches] == before[fetches] and after

        await eventually(is_trusted)
        await site.client.execute("{ nothing }")
        await site.client.execute("query Mine { me { id } }")
        samples = await eventually(makes_no_fetches)

    assert samples["cache_hits_total", "response"] >= 1
    assert samples["cache_hits_total", "fetch"] >= 3
    assert samples["cache_bytes",] > 0
    assert samples["request_seconds_bucket", "+Inf", "Place"] == samples["requests_total", "Place"]
    assert samples["subgraph_request_seconds_sum", "alert"] > 0
    assert [samples["request_errors_total", name] for name in ("Place", "Mine", "(refused)")] == [0, 1, 1]


@pytest.mark.parametrize(("chosen", "is_on"), [(None, False), ("off", False), ("on", True)])
async def test_a_standalone_gateway_has_a_cache_only_if_configured(chosen, is_on):
    urls = dict.fromkeys(SUPERGRAPH.subgraph_urls, "http://127.0.0.1/unused")
    settings = Settings(subgraph_urls=urls, **{"response_cache": chosen} if chosen else {})
    async with AsyncExitStack() as resources:
        process = Process(resources)
        add_gateway(process, settings, FOLDER / "supergraph.graphql", RateLimits(settings), built_in={})
        trusted = process.routes["/metrics"].registry.get_sample_value("barograph_cache_trusted")
    assert trusted == (1 if is_on else None)


def test_the_number_of_operation_labels_is_capped():
    gateway_metrics = GatewayMetrics()
    series = [gateway_metrics.for_operation(f"Query{n}") for n in range(2 * MAX_OPERATIONS)]
    assert len(gateway_metrics.operations) == MAX_OPERATIONS
    assert (series[0], series[-1]) == (
        gateway_metrics.for_operation("Query0"),
        gateway_metrics.operations[OTHER_OPERATIONS],
    )
