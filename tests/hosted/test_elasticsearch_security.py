"""Tests against a real Elasticsearch that has security enabled and a certificate from a private authority."""

import json
import re
from base64 import b64encode
from contextlib import asynccontextmanager
from hashlib import pbkdf2_hmac
from zipfile import ZipFile

import pytest
from elasticsearch import Elasticsearch
from pydantic import ValidationError

from barograph.observability.health import ping_elasticsearch
from core import clock
from core.connections import Connections
from core.errors import UnavailableError
from core.settings import Settings
from scripts.local_servers import elasticsearch
from stores.locations.search import Search
from stores.search_index.index import SearchIndex
from tests.docs.pages import ROOT
from tests.hosted.java import compile_class
from tests.support import seeded_locations
from tests.support.deployment import Deployment
from tests.support.fixtures import eventually, running
from tests.support.servers import private_servers
from workers import reconciler, search_index

PASSWORD = "the-password-for-search"
SERVER = """
xpack.security.enabled: true
xpack.security.http.ssl.enabled: true
xpack.security.http.ssl.certificate: server.crt
xpack.security.http.ssl.key: server.key
"""
PLUGIN = f"""
name=email
description=Analysis for the security index
version=1
classname=EmailAnalysis
java.version=17
elasticsearch.version={elasticsearch.VERSION}
"""


@pytest.fixture(scope="module")
def server(certificates):
    """Yields the server's URL, and an API key with the privileges that docs/reference/deploying.md lists."""
    [request] = re.findall(
        r"```json\n(.*?)```", (ROOT / "docs/reference/deploying.md").read_text(), re.DOTALL
    )
    with private_servers() as servers:
        folder = servers.configure("elasticsearch", SERVER, certificates.glob("server.*"))
        (folder / "users").write_text(f"ann:{{PBKDF2}}10000${_hashed(PASSWORD)}\n")
        (folder / "users_roles").write_text("superuser:ann\n")
        servers.install("elasticsearch")
        _build_plugin(folder / "plugins/email")
        servers.start("elasticsearch")
        url = servers.address("elasticsearch").replace("http:", "https:")
        options = {"ca_certs": certificates / "ca.crt", "request_timeout": 60}
        with Elasticsearch(url, basic_auth=("ann", PASSWORD), **options) as admin:
            admin.cluster.health(wait_for_status="yellow")
            yield url, admin.security.create_api_key(**json.loads(request))["encoded"]


def _build_plugin(folder):
    compile_class("EmailAnalysis", elasticsearch.install() / "lib", folder)
    with ZipFile(folder / "email.jar", "w") as jar:
        for file in folder.glob("*.class"):
            jar.write(file, file.name)
    (folder / "plugin-descriptor.properties").write_text(PLUGIN)


def _hashed(password):
    salt = bytes(32)
    return "$".join(
        b64encode(part).decode()
        for part in (salt, pbkdf2_hmac("sha512", password.encode(), salt, 10_000, 32))
    )


@pytest.fixture
def secured_settings(server, certificates, tmp_path):
    """A function that builds settings for the secured server. Keyword arguments override them."""

    def settings(**overrides):
        defaults = {
            "elasticsearch_url": server[0],
            "elasticsearch_api_key": server[1],
            "elasticsearch_ca_file": certificates / "ca.crt",
        }
        return Settings(data=tmp_path, **defaults | overrides)

    return settings


@asynccontextmanager
async def opened(settings):
    connections = Connections(settings)
    try:
        yield connections, SearchIndex(connections.elasticsearch, settings.namespace)
    finally:
        await connections.close()


async def test_the_documented_api_key_can_fill_search_reconcile_and_rebuild_the_index(
    secured_settings, tmp_path
):
    await seeded_locations.copy_to_sqlite(tmp_path)
    await seeded_locations.keep_large_cities(Settings(data=tmp_path))
    deployment = Deployment(secured_settings(), tmp_path)
    deployment.run("migrate")

    async with opened(deployment.settings) as (connections, index), running(connections, search_index):

        async def is_filled():
            return (state := await index.state()) and state.complete

        await eventually(is_filled, 90)
        await reconciler.reconcile(connections, clock.now())
        await reconciler.rebuild(connections)
        assert "Shanghai" in str(await index.find(Search(text="shanghai")))
        await ping_elasticsearch(connections)


async def test_a_user_and_password_in_the_url_work_with_a_private_authority(secured_settings, server):
    url = server[0].replace("//", f"//ann:{PASSWORD}@")

    async with opened(secured_settings(elasticsearch_url=url, elasticsearch_api_key=None, namespace="a")) as (
        _,
        index,
    ):
        assert await index.create() == (await index.state()).name


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"elasticsearch_api_key": None}, "missing authentication credentials"),
        ({"elasticsearch_api_key": b64encode(b"a:wrong-key").decode()}, "unable to authenticate"),
        ({"elasticsearch_ca_file": None}, "certificate verify failed"),
        ({"namespace": "another"}, "unauthorized for API key"),
    ],
)
async def test_a_rejection_names_its_cause(secured_settings, overrides, cause):
    async with opened(secured_settings(**overrides)) as (_, index):
        with pytest.raises(UnavailableError, match=cause):
            await index.state()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"elasticsearch_api_key": "id:key"}, "`encoded` value"),
        ({"elasticsearch_ca_file": __file__}, "cannot read PEM certificates"),
        ({"elasticsearch_url": "http://127.0.0.1:9200"}, "needs an https://"),
        ({"elasticsearch_url": "https://ann:a@127.0.0.1:9200"}, "not both"),
    ],
)
def test_settings_that_cannot_work_are_rejected_at_startup(secured_settings, overrides, cause):
    with pytest.raises(ValidationError, match=cause):
        secured_settings(**overrides)
