"""Runs the commands, environments and health checks of docker-compose.yml as plain processes, against the
real test servers.
"""

import asyncio
import shlex
import subprocess
from functools import partial
from graphlib import TopologicalSorter

import pytest

from scripts.local_servers import kafka
from scripts.local_servers.programs import QUICK_JVM, java
from tests.deploy.containers import (
    ADD_STATION,
    PATH,
    Containers,
    canary_succeeds,
    check_reading_round_trip,
    get,
    server_addresses,
)
from tests.deploy.files import compose_services, image_instruction
from tests.support import seeded_locations
from tests.support.asgi_server import free_port
from tests.support.fixtures import cluster_only

PORTS = {"gateway": 4000, "subgraphs": 4000, "workers": 4000, "canary": 9100}
# The ports that the official images listen on.
SERVER_PORTS = {"postgres": 5432, "kafka": 9092, "redis": 6379, "elasticsearch": 9200}


async def is_healthy(containers, services, name):
    health_check = services[name].get("healthcheck", {}).get("test")
    kind, *words = health_check or ["CMD", *image_instruction("HEALTHCHECK")]
    words = [containers.remap(name, word) for word in words]
    if name == "kafka":
        # The test servers have Kafka's jars but not kafka-topics.sh. That script only starts this class.
        jvm = [
            str(java()),
            *QUICK_JVM,
            "-cp",
            str(kafka.install() / "*"),
            "org.apache.kafka.tools.TopicCommand",
        ]
        words = [words[0].replace("/opt/kafka/bin/kafka-topics.sh", shlex.join(jvm))]
    command = words if kind == "CMD" else ["sh", "-c", *words]
    result = await asyncio.to_thread(subprocess.run, command, env={"PATH": PATH}, capture_output=True)
    return result.returncode == 0


@cluster_only
@pytest.mark.timeout(400)
async def test_the_stack_starts_in_dependency_order_accepts_a_reading_and_stops_cleanly(project, settings):
    # Other tests share the servers, so this one has a namespace and a database of its own.
    extra_settings = (
        f"BAROGRAPH_NAMESPACE={settings.namespace}\nBAROGRAPH_MIN_POPULATION={seeded_locations.LARGE_CITY}\n"
    )
    (project / "barograph.env").write_text(extra_settings)
    file = project / "docker-compose.yml"
    file.write_text(file.read_text().replace(":5432/barograph", f":5432/{settings.namespace}"))
    services = compose_services(project)
    servers = {f"{name}:{SERVER_PORTS[name]}": real for name, real in server_addresses(settings).items()}
    order = TopologicalSorter({name: service.get("depends_on", {}) for name, service in services.items()})

    with Containers(project, PORTS, servers) as containers:
        for name in order.static_order():
            service = services[name]
            for needed, wait in service.get("depends_on", {}).items():
                if wait["condition"] == "service_healthy":
                    await containers.until(needed, partial(is_healthy, containers, services, needed))
            if "build" in service:
                launch = containers.run if service["restart"] == "no" else containers.start
                launch(name, service["command"], service.get("environment", {}))
        for name in PORTS:
            await containers.until(name, partial(is_healthy, containers, services, name))
            assert (await get(f"{containers.url(name)}/metrics"))[0] == 200

        key = containers.run("gateway", ADD_STATION, services["gateway"]["environment"])
        await check_reading_round_trip(key, containers.url("gateway"), containers.url("gateway"))
        await containers.until("canary", partial(canary_succeeds, containers.url("canary")))

        assert containers.stop() == dict.fromkeys(PORTS, 0)


# Kafka's health check is not tested, because its tool keeps retrying for a minute.
@pytest.mark.parametrize("name", ["gateway", "canary", "postgres", "redis", "elasticsearch"])
async def test_a_health_check_fails_when_its_service_is_gone(project, name):
    closed_ports = {f"{server}:{port}": f"127.0.0.1:{free_port()}" for server, port in SERVER_PORTS.items()}
    assert not await is_healthy(Containers(project, PORTS, closed_ports), compose_services(project), name)
