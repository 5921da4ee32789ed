"""Starts the Barograph server that the manual's examples share."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from core.connections import DATABASE_FILE
from tests.docs.sample_weather import fill_heathrow
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import run_in_new_loop, seeded_embedded_settings
from tests.support.providers import running_providers


class Site(NamedTuple):
    """A running server with sample weather at Heathrow (EGLL)."""

    url: str
    port: int
    environment: dict[str, str]
    operator: dict[str, str]
    """The headers that authenticate a request as an operator."""
    data: Path
    spare_data: Path
    """A copy of the data from before any example ran, for pages that start their own server."""


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    data, spare, logs = (tmp_path_factory.mktemp(name) for name in ("data", "spare", "logs"))
    # Examples that contact a provider reach the local stand-in instead.
    with (
        running_providers() as providers,
        Deployment(
            seeded_embedded_settings(data, subgraph_timeout=60, **providers.settings), logs
        ) as deployment,
    ):
        token = deployment.run("token", "--sub", "reader", "--scope", "admin")
        operator = {"Authorization": f"Bearer {token}"}
        deployment.start()

        async def fill():
            async with open_client(deployment.url) as client:
                await fill_heathrow(deployment, client, operator, logs)

        run_in_new_loop(fill())
        with (
            closing(sqlite3.connect(data / DATABASE_FILE)) as live,
            closing(sqlite3.connect(spare / DATABASE_FILE)) as copy,
        ):
            live.backup(copy)
        yield Site(deployment.url, deployment.ports["gateway"], deployment.environment, operator, data, spare)
