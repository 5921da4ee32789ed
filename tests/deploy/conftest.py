"""Fixtures for the deployment tests: `project` is a copy of the Docker Compose project, and `resources` holds
the built Kubernetes manifests.
"""

import pytest

from tests.deploy.files import copy_compose_project, manifests


@pytest.fixture
def project(tmp_path):
    return copy_compose_project(tmp_path)


@pytest.fixture(scope="session")
def resources():
    return manifests()
