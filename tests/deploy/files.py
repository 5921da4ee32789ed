"""Reads the deployment files (Compose, Kubernetes and the Dockerfile), through `docker compose` and
`kustomize` where they apply.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.support.tools import tool

ROOT = Path(__file__).parents[2]
COMPOSE_SECRETS = ("BAROGRAPH_INTERNAL_SECRET", "POSTGRES_PASSWORD", "GRAFANA_PASSWORD")


def copy_compose_project(folder):
    """Copies the Compose project with newly generated secrets, so that the developer's own .env
    is not read.
    """
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / "deploy").symlink_to(ROOT / "deploy")
    (folder / ".env").write_text("".join(f"{name}={secrets.token_hex(32)}\n" for name in COMPOSE_SECRETS))
    return folder


def compose_config(project, *options):
    """Runs `docker compose config`, which only reads files and so needs no Docker engine."""
    command = [tool("docker-compose"), *options, "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(project)}
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)


def compose_services(project, *options):
    result = compose_config(project, *options)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def kustomize_build(folder):
    return subprocess.run([tool("kustomize"), "build", folder], capture_output=True, text=True)


def manifests(folder=ROOT / "deploy/kubernetes"):
    """Builds the Kubernetes manifests, and returns the resources by kind and then by name."""
    result = kustomize_build(folder)
    assert (result.returncode, result.stderr) == (0, "")
    by_kind = {}
    for resource in yaml.safe_load_all(result.stdout):
        by_kind.setdefault(resource["kind"], {})[resource["metadata"]["name"]] = resource
    return by_kind


def pod_templates(resources):
    return {
        name: workload["spec"]["template"]
        for name, workload in (resources["Job"] | resources["Deployment"]).items()
    }


def pod_environment(container, resources, secret):
    """Returns the environment that the kubelet would give the container. A missing secret key that would stop
    the pod from starting raises KeyError.
    """
    environment = {}
    for source in container.get("envFrom", []):
        config = source.get("configMapRef")
        environment |= resources["ConfigMap"][config["name"]]["data"] if config else secret
    for variable in container.get("env", []):
        source = variable.get("valueFrom")
        environment[variable["name"]] = secret[source["secretKeyRef"]["key"]] if source else variable["value"]
    return environment


def image_instruction(name):
    """The JSON list of the Dockerfile's ENTRYPOINT or HEALTHCHECK."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    return json.loads(re.search(rf"^{name} .*?(\[.*\])$", text, re.MULTILINE)[1])
