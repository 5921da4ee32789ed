"""TLS certificates for the tests that configure real servers the way hosting providers do."""

import pytest

from tests.hosted.certificates import write_certificates


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("certificates"))
