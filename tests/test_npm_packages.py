"""Tests the script with which the build takes files from npm packages, against a local registry."""

import base64
import hashlib
import io
import os
import tarfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from scripts.npm_packages import DEFAULT_REGISTRY, Package, install, registry


@pytest.fixture(autouse=True)
def no_npm_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.lower().startswith("npm_config_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package in a registry that is served from the folder `registry`."""
    path = tmp_path / "registry/@maps/outlines/-/outlines-1.2.0.tgz"
    path.parent.mkdir(parents=True)
    with tarfile.open(path, "w:gz") as archive:
        for name in ("package/dist/world.json", "package/unwanted.js"):
            member = tarfile.TarInfo(name)
            member.size = 2
            archive.addfile(member, io.BytesIO(b"{}"))
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()}"
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "registry")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("npm_config_registry", f"http://127.0.0.1:{server.server_port}/")
        yield Package("@maps/outlines", "1.2.0", integrity, ("dist/world.json",), "vendor", "the map")
        server.shutdown()


def test_only_the_listed_files_are_taken_and_only_once(package, tmp_path):
    assert install(tmp_path, [package]) == []
    assert (tmp_path / "vendor/dist/world.json").read_text() == "{}"
    assert not (tmp_path / "vendor/unwanted.js").exists()
    next(tmp_path.glob("registry/**/*.tgz")).unlink()
    assert install(tmp_path, [package]) == []


@pytest.mark.parametrize(
    ("change", "cause"), [({"integrity": "sha512-AAAA"}, "hash"), ({"version": "9"}, "404")]
)
def test_an_altered_or_missing_package_is_reported_and_left_out(package, tmp_path, change, cause):
    [warning] = install(tmp_path, [package._replace(**change)])
    assert cause in warning
    assert "lacks the map" in warning
    assert not (tmp_path / "vendor").exists()


def test_a_password_in_the_registry_url_is_not_printed(package, tmp_path, monkeypatch):
    monkeypatch.setenv("npm_config_registry", os.environ["npm_config_registry"].replace("//", "//me:secret@"))  # noqa: SIM112
    [warning] = install(tmp_path, [package])
    assert "not supported" in warning
    assert "secret" not in warning


def test_the_registry_is_chosen_as_npm_chooses_it(tmp_path, monkeypatch):
    assert registry(tmp_path) == DEFAULT_REGISTRY
    monkeypatch.setenv("MIRROR", "user.example")
    (tmp_path / "home/.npmrc").write_text(
        "@scope:registry=https://other.example\nregistry = https://${MIRROR}\n"
    )
    assert registry(tmp_path) == "https://user.example"
    (tmp_path / ".npmrc").write_text('; registry=https://old.example\nregistry="https://project.example"\n')
    assert registry(tmp_path) == "https://project.example"
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", "https://variable.example")
    assert registry(tmp_path) == "https://variable.example"
