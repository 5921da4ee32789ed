"""Fixtures for the system tests: one running deployment in embedded mode and one in cluster mode. Tests share
a deployment, so each must use its own stations.
"""

import pytest

from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import cluster_settings, seeded_embedded_settings


@pytest.fixture(scope="package", params=["embedded", "cluster"])
def deployment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "embedded":
        yield from _started(seeded_embedded_settings(folder), folder)
    else:
        with cluster_settings(request, folder, seeded=True) as settings:
            yield from _started(settings, folder)


def _started(settings, folder):
    with Deployment(settings, folder) as deployment:
        deployment.run("migrate")
        deployment.start()
        yield deployment


@pytest.fixture
async def client(deployment):
    async with open_client(deployment.url) as opened:
        yield opened
