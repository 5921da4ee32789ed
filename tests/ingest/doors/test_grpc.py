import asyncio
import json
import socket
import subprocess
import sys
from importlib.resources import files

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc import StatusCode

from core.weather.events import Condition, Measurements
from ingest.doors.grpc_messages import CONDITIONS, DESCRIPTOR, Batch
from stores import stations
from tests.ingest.doors.conftest import Rpc, channel_to, refused
from tests.serving import free_port
from tests.sizes import embedded_only, embedded_with_places
from tests.system.deployment import Deployment

NOON = {"seconds": 1_709_294_400}
WARM = {"time": NOON, "temperature": 20}


def test_the_descriptor_matches_the_proto_file_and_the_proto_file_matches_measurements(tmp_path):
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{files('schema')}", f"-o{tmp_path}/new"]
    subprocess.run([*command, "telemetry.proto"], check=True)
    assert FileDescriptorSet.FromString((tmp_path / "new").read_bytes()).file[-1] == DESCRIPTOR.file[-1]
    assert set(Batch().readings.add().DESCRIPTOR.fields_by_name) == {"time", *Measurements.__struct_fields__}
    assert set(CONDITIONS.values()) == set(Condition)


async def test_a_reading_is_the_same_event_by_grpc_and_by_http(doors):
    receipt = await doors.rpc.send({**WARM, "wind_speed": 0, "condition": "CONDITION_RAIN"})
    await doors.post(
        json.dumps({**WARM, "time": "2024-03-01T12:00:00Z", "windSpeed": 0, "condition": "RAIN"})
    )
    for key in ("once", "once", "other"):
        await doors.rpc.send({"humidity": 5}, idempotency_key=key)

    assert (receipt.accepted, receipt.report_every) == (1, 60)
    by_grpc, by_http, first, repeat, other = await doors.logged()
    assert by_grpc.values == Measurements(20, wind_speed=0, condition=Condition.RAIN)
    assert (by_grpc.time, by_grpc.values) == (by_http.time, by_http.values)
    assert first.id == repeat.id != other.id


@embedded_only
async def test_an_invalid_batch_stores_nothing_and_the_error_names_the_item_and_field(doors):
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
        error = await refused(doors.rpc.send(*readings))
        assert error.code() == StatusCode.INVALID_ARGUMENT
        assert message in error.details()
    for call in (doors.rpc.send(*[WARM] * 5001), doors.rpc.send(WARM, idempotency_key="k" * 2**20)):
        assert (await refused(call)).code() == StatusCode.RESOURCE_EXHAUSTED
    for call in (doors.rpc.send(WARM, key="guess"), doors.rpc.stream("guess").read()):
        assert (await refused(call)).code() == StatusCode.UNAUTHENTICATED
    assert await doors.logged() == []


@embedded_only
async def test_a_new_reporting_interval_and_a_revoked_key_apply_to_an_open_stream(doors, connections):
    stream = doors.rpc.stream()
    for count, interval in enumerate((60, 1), 1):
        await connections.database.write(
            stations.set_statuses, {"mast": stations.Status(report_every=interval)}
        )
        await stream.write(Batch(readings=[WARM]))
        assert (await stream.read()).report_every == interval
        assert len(await doors.logged()) == count
    await connections.database.write(stations.set_key, "mast", None)
    await stream.write(Batch(readings=[WARM]))
    assert (await refused(stream.read())).code() == StatusCode.UNAUTHENTICATED


async def test_several_processes_share_the_port_and_end_their_streams_when_told_to_stop(tmp_path):
    with Deployment(embedded_with_places(tmp_path), tmp_path) as deployment:
        key, port = deployment.add_site("mast"), free_port()
        with socket.create_server(("127.0.0.1", 0), reuse_port=True) as occupied:
            failed = deployment.attempt("serve", "--port", 0, "--grpc-port", occupied.getsockname()[1])
        assert failed.returncode
        assert "in use; see --host and --grpc-port" in failed.stderr
        deployment.start(arguments=["--role", "ingest", "--workers", "2", "--grpc-port", str(port)])
        async with channel_to(port) as channel:
            await channel.channel_ready()
            stream = Rpc(channel).stream(key)
            await stream.write(Batch(readings=[WARM]))
            assert (await stream.read()).accepted == 1

            assert await asyncio.to_thread(deployment.stop) == [0]

            error = await refused(stream.read())
            assert (error.code(), error.trailing_metadata()["retry-after"]) == (StatusCode.UNAVAILABLE, "2")
        assert "Traceback" not in deployment.log_of("gateway")
