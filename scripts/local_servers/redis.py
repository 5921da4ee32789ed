"""Runs a local Redis from the system's packages."""

from pathlib import Path

from .programs import find
from .recipe import HOST, Instance, Launch, Recipe, probe


def find_program() -> Path:
    return find("redis-server", package="redis-server")


def prepare(instance: Instance) -> Launch:
    listen = ["--bind", HOST, "--port", str(instance.port)]
    return Launch([find_program(), *listen, "--dir", instance.folder, "--save", "", "--appendonly", "yes"])


def is_ready(instance: Instance) -> bool:
    return probe(instance.port, b"PING\r\n").startswith(b"+PONG")


REDIS = Recipe(
    name="redis",
    variable="BAROGRAPH_REDIS_URL",
    address="redis://{host}:{port}/0",
    install=find_program,
    prepare=prepare,
    is_ready=is_ready,
)
