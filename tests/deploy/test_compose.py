"""Static checks of docker-compose.yml, as `docker compose config` resolves it."""

import re
from pathlib import Path

import pytest

from tests.deploy.files import COMPOSE_SECRETS, compose_config, compose_services

MONITORING = ("--profile", "monitoring")
STATEFUL_SERVICES = ("workers", "postgres", "kafka", "redis", "elasticsearch", "prometheus", "grafana")


def test_monitoring_starts_only_with_its_profile(project):
    assert compose_services(project, *MONITORING).keys() - compose_services(project) == {
        "prometheus",
        "grafana",
    }


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("stop_grace_period:", "stop_grace:", "stop_grace"),
        ("[redis:/data]", "[cache:/data]", "cache"),
        ("subgraphs: {condition", "subgraph: {condition", "subgraph"),
    ],
)
def test_compose_rejects_a_mistake(project, right, wrong, named):
    file = project / "docker-compose.yml"
    file.write_text(file.read_text().replace(right, wrong))
    result = compose_config(project)
    assert result.returncode != 0
    assert named in result.stderr


@pytest.mark.parametrize("name", COMPOSE_SECRETS)
@pytest.mark.parametrize("replacement", ["", r"\1="], ids=["missing", "empty"])
def test_no_secret_has_a_default(project, name, replacement):
    file = project / ".env"
    file.write_text(re.sub(f"({name})=.*", replacement, file.read_text()))
    result = compose_config(project)
    assert result.returncode != 0
    assert f"{name} is missing a value: set it in .env" in result.stderr


def test_only_the_gateway_and_grafana_are_published_and_only_on_loopback(project):
    published = [
        (name, port.get("host_ip"), port["target"])
        for name, service in compose_services(project, *MONITORING).items()
        for port in service.get("ports", [])
    ]
    assert sorted(published) == [("gateway", "127.0.0.1", 4000), ("grafana", "127.0.0.1", 3000)]


def test_every_long_running_service_has_a_health_check_a_restart_policy_and_a_grace_period(project):
    services = compose_services(project, *MONITORING)
    assert services.pop("migrate")["restart"] == "no"
    for name, service in services.items():
        assert (service["restart"], service["stop_grace_period"]) == ("unless-stopped", "1m0s"), name
        # A service that runs `serve` can rely on the image's own health check.
        assert "test" in service.get("healthcheck", {}) or service["command"][0] == "serve", name


def test_data_is_in_volumes_and_every_mounted_file_exists(project):
    mounts = {
        name: service_mounts.get("volumes", [])
        for name, service_mounts in compose_services(project, *MONITORING).items()
    }
    for name in STATEFUL_SERVICES:
        assert "volume" in [mount["type"] for mount in mounts[name]], name
    assert mounts["gateway"] == mounts["workers"]
    # If a mounted file were missing, Docker would silently create an empty folder instead.
    sources = [
        Path(mount["source"])
        for service_mounts in mounts.values()
        for mount in service_mounts
        if mount["type"] == "bind"
    ]
    assert sources
    assert [source for source in sources if not source.exists()] == []


def test_settings_in_barograph_env_reach_only_the_barograph_services(project):
    (project / "barograph.env").write_text("BAROGRAPH_PROVIDERS=metar\n")
    services = compose_services(project, *MONITORING)
    configured = {
        name for name, service in services.items() if "BAROGRAPH_PROVIDERS" in service.get("environment", {})
    }
    assert configured == {"migrate", "gateway", "subgraphs", "workers"}
