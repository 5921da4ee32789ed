"""Runs the commands, environments and probes of the Kubernetes manifests as plain processes, against the real
test servers.
"""

import secrets
from functools import partial

import pytest

from core.log.kafka.admin import admin_client
from tests.deploy.containers import (
    ADD_STATION,
    Containers,
    canary_succeeds,
    check_reading_round_trip,
    get,
    server_addresses,
)
from tests.deploy.files import pod_environment, pod_templates
from tests.support import seeded_locations
from tests.support.fixtures import cluster_settings, run_in_new_loop


@pytest.fixture
def settings(request, tmp_path):
    with cluster_settings(request, tmp_path, seeded=True) as cluster:
        run_in_new_loop(seeded_locations.keep_large_cities(cluster))
        yield cluster


def secret_for(settings, s3_settings):
    names = ("namespace", "database_url", "kafka", "redis_url", "elasticsearch_url")
    values = {name: getattr(settings, name) for name in names} | {"internal_secret": secrets.token_hex(32)}
    return {f"BAROGRAPH_{name}".upper(): value for name, value in (values | s3_settings).items()}


async def passes_its_probes(container, url):
    [port] = container["ports"]
    probes = [value["httpGet"] for key, value in container.items() if key.endswith("Probe")]
    assert {probe["port"] for probe in probes} == {port["name"]}
    return {(await get(url + probe["path"]))[0] for probe in probes} == {200}


@pytest.mark.timeout(400)
async def test_the_pods_pass_their_probes_accept_a_reading_and_write_no_files(
    resources, settings, s3_settings, tmp_path
):
    pods = {name: template["spec"]["containers"][0] for name, template in pod_templates(resources).items()}
    secret = secret_for(settings, s3_settings)
    environments = {name: pod_environment(pod, resources, secret) for name, pod in pods.items()}
    ports = {name: pod["ports"][0]["containerPort"] for name, pod in pods.items() if "ports" in pod}
    for name, service in resources["Service"].items():
        assert service["spec"]["ports"] == [{"name": "http", "port": ports[name], "targetPort": "http"}]
    servers = [
        *server_addresses(settings).values(),
        s3_settings["archive_s3_endpoint"].removeprefix("http://"),
    ]

    with Containers(tmp_path, ports, {address: address for address in servers}) as containers:
        containers.run("migrate", pods["migrate"]["args"], environments["migrate"])
        for names in (ports.keys() - {"canary"}, ["canary"]):
            for name in names:
                containers.start(name, pods[name]["args"], environments[name])
            for name in names:
                await containers.until(name, partial(passes_its_probes, pods[name], containers.url(name)))

        key = containers.run("gateway", ADD_STATION, environments["gateway"])
        await check_reading_round_trip(key, containers.url("ingest"), containers.url("gateway"))
        await containers.until("canary", partial(canary_succeeds, containers.url("canary")))

    # A pod's root file system is read-only, and no other pod could see files that it wrote.
    assert not (tmp_path / "data").exists()
    async with admin_client(settings) as admin:
        topics = await admin.describe_topics(
            [f"{settings.namespace}.{name}" for name in ("readings", "weather")]
        )
    max_workers = resources["ScaledObject"]["workers"]["spec"]["maxReplicaCount"]
    assert min(len(topic["partitions"]) for topic in topics) >= max_workers
