import asyncio
import json
import socket
import subprocess
import sys

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc import StatusCode

from core.runtime.package_data import package_data
from core.weather.events import Condition, Measurements
from ingest.endpoints.grpc import CONDITIONS, DESCRIPTOR, Batch
from stores.stations import registry
from tests.ingest.endpoints.conftest import Rpc, channel_to, rpc_error
from tests.support.asgi_server import free_port
from tests.support.deployment import Deployment
from tests.support.fixtures import embedded_only, seeded_embedded_settings

NOON = {"seconds": 1_709_294_400}
WARM = {"time": NOON, "temperature": 20}


def test_the_descriptor_matches_the_proto_file_and_the_proto_file_matches_measurements(tmp_path):
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{package_data('schema')}", f"-o{tmp_path}/new"]
    subprocess.run([*command, "telemetry.proto"], check=True)
    assert FileDescriptorSet.FromString((tmp_path / "new").read_bytes()).file[-1] == DESCRIPTOR.file[-1]
    assert set(Batch().readings.add().DESCRIPTOR.fields_by_name) == {"time", *Measurements.__struct_fields__}
    assert set(CONDITIONS.values()) == set(Condition)


async def test_a_reading_is_the_same_event_by_grpc_and_by_http(endpoints):
    receipt = await endpoints.rpc.send({**WARM, "wind_speed": 0, "condition": "CONDITION_RAIN"})
    await endpoints.post(
        json.dumps({**WARM, "time": "2024-03-01T12:00:00Z", "windSpeed": 0, "condition": "RAIN"})
    )
    for key in ("once", "once", "other"):
        await endpoints.rpc.send({"humidity": 5}, idempotency_key=key)

    assert (receipt.accepted, receipt.report_every) == (1, 60)
    by_grpc, by_http, first, repeat, other = await endpoints.logged()
    assert by_grpc.values == Measurements(20, wind_speed=0, condition=Condition.RAIN)
    assert (by_grpc.time, by_grpc.values) == (by_http.time, by_http.values)
    assert first.id == repeat.id != other.id


@embedded_only
async def test_an_invalid_batch_stores_nothing_and_the_error_names_the_item_and_field(endpoints):
    invalid_batches = {
        "item 1: pressure": [WARM, {"time": NOON, "pressure": 29.92}],
        "temperature nan": [{"temperature": float("nan")}],
        "time is required": [WARM, {"humidity": 5}],
        "ahead": [{**WARM, "time": {"seconds": 2**62}}],
        "item 20: time": [*[WARM] * 20, {**WARM, "time": {"seconds": 2**62}}],
        "item 20: humidity nan": [*[WARM] * 20, {**WARM, "humidity": float("nan")}],
        "condition 99": [{"condition": 99}],
        "field 15": Batch.FromString(b"\x0a\x02\x78\x01").readings,
        "no reading": [],
    }
    for message, readings in invalid_batches.items():
        error = await rpc_error(endpoints.rpc.send(*readings))
        assert error.code() == StatusCode.INVALID_ARGUMENT
        assert message in error.details()
    for call in (endpoints.rpc.send(*[WARM] * 5001), endpoints.rpc.send(WARM, idempotency_key="k" * 2**20)):
        assert (await rpc_error(call)).code() == StatusCode.RESOURCE_EXHAUSTED
    for call in (endpoints.rpc.send(WARM, key="guess"), endpoints.rpc.stream("guess").read()):
        assert (await rpc_error(call)).code() == StatusCode.UNAUTHENTICATED
    assert await endpoints.logged() == []


@embedded_only
async def test_a_new_reporting_interval_and_a_revoked_key_apply_to_an_open_stream(endpoints, connections):
    stream = endpoints.rpc.stream()
    for count, interval in enumerate((60, 1), 1):
        await connections.database.write(
            registry.set_statuses, {"mast": registry.Status(report_every=interval)}
        )
        await stream.write(Batch(readings=[WARM]))
        assert (await stream.read()).report_every == interval
        assert len(await endpoints.logged()) == count
    await connections.database.write(registry.set_key, "mast", None)
    await stream.write(Batch(readings=[WARM]))
    assert (await rpc_error(stream.read())).code() == StatusCode.UNAUTHENTICATED


async def test_several_processes_share_the_port_and_end_their_streams_when_told_to_stop(tmp_path):
    with Deployment(seeded_embedded_settings(tmp_path), tmp_path) as deployment:
        key, port = deployment.add_site("mast"), free_port()
        with socket.create_server(("127.0.0.1", 0), reuse_port=True) as occupied:
            failed = deployment.try_run("serve", "--port", 0, "--grpc-port", occupied.getsockname()[1])
        assert failed.returncode
        assert "in use; see --host and --grpc-port" in failed.stderr
        deployment.start(arguments=["--role", "ingest", "--workers", "2", "--grpc-port", str(port)])
        async with channel_to(port) as channel:
            await channel.channel_ready()
            stream = Rpc(channel).stream(key)
            await stream.write(Batch(readings=[WARM]))
            assert (await stream.read()).accepted == 1

            assert await asyncio.to_thread(deployment.stop) == [0]

            error = await rpc_error(stream.read())
            assert (error.code(), error.trailing_metadata()["retry-after"]) == (StatusCode.UNAVAILABLE, "2")
        assert "Traceback" not in deployment.log_of("gateway")
