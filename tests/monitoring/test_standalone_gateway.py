"""Tests the logs and traces of the standalone gateway (`barograph gateway`) in front of a third-party
subgraph.
"""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from barograph.serving.process import Process
from core.errors import BadInputError
from core.settings import Settings
from tests.gateway.library import FOLDER
from tests.monitoring.collector import collecting
from tests.monitoring.stub_subgraph import WORKS, Stub
from tests.support.asgi_server import serving
from tests.support.deployment import Deployment, open_client


@asynccontextmanager
async def standalone_gateway(folder, *arguments, **environment):
    stub = Stub()
    async with serving(stub) as url:
        settings = Settings(data=folder, subgraph_url=url, subgraph_timeout=30, log_format="json")
        with Deployment(settings, folder) as deployment:
            deployment.environment |= environment
            supergraph = str(FOLDER / "supergraph.graphql")
            deployment.start(command="gateway", arguments=["--supergraph", supergraph, *arguments])
            async with open_client(deployment.url) as client:
                yield deployment, client, stub


async def test_a_subgraph_receives_its_parent_span_and_each_process_flushes_at_shutdown(tmp_path):
    with collecting() as collector:
        otel = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
        async with standalone_gateway(tmp_path, "--workers", "2", **otel) as (deployment, client, stub):
            await client.query(WORKS, {"traceparent": "nonsense", "baggage": "user=ann"})
            assert deployment.stop() == [0]
    fetch, operation, request = collector.spans()
    assert [fetch.name, operation.name, request.name] == ["fetch catalog", "query Works", "POST /graphql"]
    assert [fetch.parent, operation.parent, request.parent] == [operation.id, request.id, ""]
    [call] = stub.calls
    assert call["traceparent"].startswith(f"00-{request.trace}-{fetch.id}-")
    assert call["x-request-id"] == request.attributes["barograph.request_id"]
    assert "baggage" not in call


async def test_neither_requests_nor_the_shutdown_wait_for_an_unresponsive_collector(tmp_path):
    with collecting() as collector:
        collector.responding.clear()
        otel = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            # With this timeout, any code that waited for an export would make the test time out.
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600",
            "OTEL_BSP_MAX_QUEUE_SIZE": "8",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2",
        }
        async with standalone_gateway(tmp_path, **otel) as (deployment, client, _):
            await client.query(WORKS)
            assert await asyncio.to_thread(collector.called.wait, 30)
            for _ in range(30):
                assert await client.query(WORKS) == {"works": []}
            assert deployment.stop() == [0]
    assert deployment.log_of("gateway").count("Queue full") == 1


async def test_with_no_collector_the_sdk_is_never_loaded(tmp_path):
    async with standalone_gateway(tmp_path, PYTHONPROFILEIMPORTTIME="1") as (deployment, client, stub):
        await client.query(WORKS)
        assert deployment.stop() == [0]
    imported = deployment.log_of("gateway")
    assert "gateway.service" in imported
    assert [name for name in ("opentelemetry.sdk", "opentelemetry.exporter") if name in imported] == []
    assert "traceparent" not in stub.calls[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [("ENDPOINT", "collector:4318"), ("PROTOCOL", "grpc")],
)
def test_an_unusable_collector_setting_is_rejected_at_startup(monkeypatch, name, value):
    with collecting() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
        with pytest.raises(BadInputError, match=f"OTEL_EXPORTER_OTLP_{name}: "):
            Process(AsyncExitStack())
