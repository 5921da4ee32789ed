"""Tests the graceful shutdown of real processes that receive SIGTERM under load."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import aiohttp
import grpc

from barograph.wiring.graph import SUPERGRAPH_FILE
from core import clock
from core.log.kafka.admin import admin_client
from core.settings import Settings
from tests.ingest.endpoints.conftest import Rpc, channel_to
from tests.support import seeded_locations
from tests.support.asgi_server import free_port, next_event
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import cluster_settings, eventually
from tests.support.graphql_ws import next_message, open_socket
from tests.system.load import Load

ALERTS = {"query": 'subscription { alerts(locationIds: ["reef"]) { alert { kind } } }'}
STREAM = {"Accept": "text/event-stream"}
COUNTS = "{ trendingOperations(k: 50, last: {length: 30, unit: MINUTES}) { name count } }"
NEVER_CLOSES = """
import threading
from barograph.serving import lifecycle, server
from tests.support.asgi_server import LIMITS

async def assemble(process, _):
    process.resources.callback(threading.Event().wait)

lifecycle.EXIT_SECONDS = 0.5
server.run(server.free_address("127.0.0.1", 0), 1, assemble, LIMITS)
"""


def is_closed(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return False
    return True


async def probe(deployment, path):
    async with aiohttp.request("GET", deployment.url + path) as response:
        return response.status, await response.json(content_type=None)


async def start_slow_request(port, key, time):
    """Sends the first part of a request. Returns a function that sends the rest and returns the response."""
    body = json.dumps({"time": time, "temperature": 20})
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /v1/telemetry HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\nExpect: 100-continue"
    writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body[:10]}".encode())
    assert b" 100 " in await reader.readuntil(b"\r\n\r\n")

    async def finish():
        writer.write(body[10:].encode())
        raw_response = await reader.read()
        writer.close()
        return raw_response

    return finish


async def report_by_grpc(load, port, key):
    async with channel_to(port) as channel:
        rpc = Rpc(channel)
        while True:
            time = load.next_time()
            try:
                await rpc.send({"time": {"seconds": time // clock.SECOND}, "temperature": 20}, key=key)
            except grpc.aio.AioRpcError as error:
                if "cannot be stored" not in error.details():
                    return error.code()
                load.rejected.append(clock.rfc3339(time))
            else:
                load.acknowledged.add(clock.rfc3339(time))
            await asyncio.sleep(0.01)


async def query_until_disconnected(client):
    completed = 0
    with suppress(aiohttp.ClientConnectionError):
        while await client.query("query Counted { __typename }"):
            completed += 1
            await asyncio.sleep(0.01)
    return completed


async def test_stopping_several_processes_under_load_loses_nothing_and_subscribers_resume(tmp_path):
    await seeded_locations.copy_to_sqlite(tmp_path)
    load, grpc_port = Load(), free_port()
    with Deployment(Settings(data=tmp_path), tmp_path) as deployment:
        key, port = deployment.add_site("reef"), deployment.ports["gateway"]
        deployment.start(arguments=["--workers", "2", "--grpc-port", str(grpc_port)])
        async with open_client(deployment.url) as client, load.running(client, key):
            sockets = [await open_socket(client.session) for _ in range(30)]
            stream = await client.session.post("/graphql", json=ALERTS, headers=STREAM)
            cursor = (await stream.content.readuntil(b"\n\n")).partition(b"id:")[2].strip().decode()
            by_grpc = asyncio.create_task(report_by_grpc(load, grpc_port, key))
            querying = asyncio.create_task(query_until_disconnected(client))
            await load.wait_for_more(100)
            finish = await start_slow_request(port, key, slow := clock.rfc3339(load.next_time()))

            stopped = asyncio.create_task(asyncio.to_thread(deployment.stop))
            await eventually(lambda: is_closed(port))
            assert (await finish()).startswith(b"HTTP/1.1 202")
            load.acknowledged.add(slow)
            assert {await next_message(websocket) for websocket in sockets} == {1001}
            assert await next_event(stream) is None
            assert await by_grpc in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
            assert await stopped == [0]
            completed = await querying
        assert "Traceback" not in deployment.log_of("gateway")

        deployment.start()
        operator = {"Authorization": f"Bearer {deployment.run('token', '--sub', 'op', '--scope', 'admin')}"}
        async with open_client(deployment.url) as client:
            # A reading that was stored without its sender getting a response would mean that a request was
            # cut off in flight.
            assert await load.stored(client, "reef") - set(load.rejected) == load.acknowledged

            async def all_are_counted():
                counts = (await client.query(COUNTS, operator))["trendingOperations"]
                assert {"name": "Counted", "count": completed} in counts
                return True

            await eventually(all_are_counted)
            await client.report(key, {"windSpeed": 40})
            await client.until(
                '{ location(id: "reef") { alerts { id } } }', lambda data: data["location"]["alerts"]
            )
            resuming = {**STREAM, "Last-Event-ID": cursor}
            async with client.session.post("/graphql", json=ALERTS, headers=resuming) as stream:
                assert (await next_event(stream))[1]["data"]["alerts"]["alert"] == {"kind": "HIGH_WIND"}


async def test_a_standalone_gateway_is_unready_during_the_drain_delay_but_serves_until_ctrl_c(tmp_path):
    closed_url = f"http://127.0.0.1:{free_port()}/{{name}}"
    with Deployment(
        Settings(data=tmp_path, drain_delay=600, subgraph_url=closed_url), tmp_path
    ) as deployment:
        deployment.start(
            command="gateway", arguments=["--supergraph", str(SUPERGRAPH_FILE), "--workers", "2"]
        )
        status, body = await probe(deployment, "/readyz")
        assert (status, body["status"]) == (200, "degraded")
        assert "subgraph:location" in body["degraded"]

        deployment.processes["gateway"].send_signal(signal.SIGTERM)

        async def no_process_is_ready():
            return {(await probe(deployment, "/readyz"))[0] for _ in range(12)} == {503}

        await eventually(no_process_is_ready)
        assert (await probe(deployment, "/healthz"))[0] == 200
        async with open_client(deployment.url) as client:
            assert await client.query("{ __typename }") == {"__typename": "Query"}
        assert deployment.stop(how=signal.SIGINT) == [0]


async def test_a_worker_leaves_its_kafka_group_as_it_stops(request, tmp_path):
    with (
        cluster_settings(request, tmp_path, seeded=True) as settings,
        Deployment(settings, tmp_path) as deployment,
    ):
        deployment.roles["workers"] = ["worker:pipeline"]
        deployment.start("workers")
        async with admin_client(settings) as admin:

            async def state():
                [response] = await admin.describe_consumer_groups([f"{settings.namespace}.pipeline.readings"])
                return response.groups[0][2]

            async def has_joined():
                return await state() == "Stable"

            await eventually(has_joined, 60)
            assert await asyncio.to_thread(deployment.stop) == [0]
            assert await state() in ("Empty", "Dead")


def test_a_connection_that_never_closes_cannot_hold_up_the_exit():
    command = [sys.executable, "-c", NEVER_CLOSES]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "is ready" in process.stdout.readline()
            process.terminate()
            assert "exiting now" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 0
