"""Fixtures for the system tests: one running deployment in embedded mode and one in cluster mode. Tests share
a deployment, so each must use its own stations.
"""

import pytest

from tests.sizes import cluster_settings, embedded_with_places
from tests.system.deployment import Deployment, client_of


@pytest.fixture(scope="package", params=["embedded", "cluster"])
def deployment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "embedded":
        yield from _started(embedded_with_places(folder), folder)
    else:
        with cluster_settings(request, folder, with_places=True) as settings:
            yield from _started(settings, folder)


def _started(settings, folder):
    with Deployment(settings, folder) as deployment:
        deployment.run("migrate")
        deployment.start()
        yield deployment


@pytest.fixture
async def client(deployment):
    async with client_of(deployment.url) as opened:
        yield opened
