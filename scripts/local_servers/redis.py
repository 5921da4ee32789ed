"""Runs a local Redis from the system's packages."""

from pathlib import Path

from .programs import find
from .recipe import HOST, Launch, Recipe, Site, reply


def install() -> Path:
    return find("redis-server", "redis-server")


def prepare(site: Site) -> Launch:
    listen = ["--bind", HOST, "--port", str(site.port)]
    return Launch([install(), *listen, "--dir", site.folder, "--save", "", "--appendonly", "yes"])


def is_ready(site: Site) -> bool:
    return reply(site.port, b"PING\r\n").startswith(b"+PONG")


REDIS = Recipe(
    name="redis",
    variable="BAROGRAPH_REDIS_URL",
    address="redis://{host}:{port}/0",
    install=install,
    prepare=prepare,
    is_ready=is_ready,
)
