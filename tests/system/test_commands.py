"""Tests that a command that fails explains why in one line."""

import pytest

from tests.support.asgi_server import free_port

pytestmark = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)

SITE = ["--name", "Reef", "--lat", "1", "--lon", "2"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["station", "add", "reef"], "give either --location"),
        (["station", "add", "reef", "--location", "Atlantis"], "there is no location 'Atlantis'"),
        (["station", "add", "42040", *SITE], "GeoNames id"),
        (["station", "add", "EGLL", *SITE], "ICAO code"),
        (["station", "add", "a b", *SITE], "letters, digits"),
        (["station", "add", "reef", *SITE, "--tz", "Mars/Olympus"], "Mars/Olympus"),
        (["station", "add", "reef", *SITE, "--lat", "91"], "latitude"),
        (["station", "revoke", "nobody"], "there is no station nobody"),
        (["import", "absent.csv", "--format", "csv", "--station", "reef"], "does not exist"),
        (["import", __file__, "--format", "csv"], "needs --station"),
        (["serve", "--role", "worker:tea"], "there is no role"),
        (["serve", "--port", "many"], "--port"),
    ],
)
def test_bad_arguments_are_explained(deployment, arguments, cause):
    result = deployment.try_run(*arguments)

    assert result.returncode != 0
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    assert cause in line


def test_a_second_server_on_the_same_port_is_rejected(deployment):
    assert "already in use" in deployment.try_run("serve", "--port", deployment.ports["gateway"]).stderr


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("BAROGRAPH_DATABASE_URL", "mysql://user:hunter2@127.0.0.1/x", "must start with postgresql://"),
        (
            "BAROGRAPH_DATABASE_URL",
            f"postgresql://user:hunter2@127.0.0.1:{free_port()}/x",
            "cannot use Postgres",
        ),
        ("BAROGRAPH_DATA", __file__, "File exists"),
    ],
    ids=["another database", "no server", "a file for a folder"],
)
def test_a_bad_setting_is_explained_without_its_password(deployment, monkeypatch, name, value, cause):
    monkeypatch.setitem(deployment.environment, name, value)

    [line] = deployment.try_run("station", "list").stderr.splitlines()

    assert cause in line
    assert "hunter2" not in line
