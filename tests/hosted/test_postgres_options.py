"""Tests libpq's URL options against a real Postgres that requires TLS and a password, as
hosted servers do.
"""

import asyncio
import os
import socket
import subprocess

import pytest
from pydantic import ValidationError
from sqlalchemy import text

from core.connections import Connections
from core.errors import UnavailableError
from core.settings import Settings
from scripts.local_servers import postgres, programs
from tests.support.deployment import Deployment
from tests.support.fixtures import postgres_connection, run_in_new_loop
from tests.support.servers import private_servers

PASSWORD = "the-password-for-postgres"
SERVER = """
ssl = on
ssl_cert_file = '{folder}/server.crt'
ssl_key_file = '{folder}/server.key'
hba_file = '{folder}/hba.conf'
"""
ACCESS = "hostssl all ann 127.0.0.1/32 scram-sha-256\nhost all barograph 127.0.0.1/32 trust\n"


@pytest.fixture(scope="module")
def url(certificates):
    async def add_user(address):
        async with postgres_connection(address) as connection:
            await connection.execute(f"CREATE USER ann PASSWORD '{PASSWORD}'")
            await connection.execute("CREATE DATABASE weather OWNER ann")

    with private_servers() as servers:
        folder = servers.configure("postgres", SERVER, certificates.glob("server.*"))
        (folder / "hba.conf").write_text(ACCESS)
        (folder / "server.key").chmod(0o600)
        os.chown(folder / "server.key", programs.unprivileged().get("user", -1), -1)
        servers.start("postgres")
        run_in_new_loop(add_user(servers.address("postgres")))
        yield f"postgresql://ann:{PASSWORD}@127.0.0.1:{servers.ports('postgres')[0]}/weather"


@pytest.fixture(autouse=True)
def system_trusts_the_server(certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca.crt"))
    monkeypatch.chdir(certificates)


async def read(url, query):
    connections = Connections(Settings(database_url=url))
    try:
        return await connections.database.read(query)
    finally:
        await connections.close()


async def show_setting(url, name):
    return await read(url, lambda connection: connection.scalar(text(f"SHOW {name}")))


@pytest.mark.parametrize(
    "options",
    [
        "",
        "connect_timeout=10&keepalives=1",
        "connect_timeout=0&keepalives=0&keepalives_idle=0",
        "sslmode=verify-full&sslrootcert=ca.crt",
        "sslrootcert=system",
        "ssl=true",
        "requiressl=1",
        "channel_binding=prefer&gssencmode=disable&sslcompression=0&sslsni=1&sslcertmode=allow",
        "client_encoding=UTF8&target_session_attrs=read-write&load_balance_hosts=disable&replication=false",
    ],
)
async def test_an_option_that_is_honoured_causes_no_warning(url, options, caplog):
    assert await show_setting(f"{url}?{options}", "ssl") == "on"
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("options", "name", "value"),
    [
        ("application_name=a%26b&fallback_application_name=c", "application_name", "a&b"),
        ("fallback_application_name=c", "application_name", "c"),
        ("options=-c%20statement_timeout%3D7s&keepalives=1", "statement_timeout", "7s"),
        ("search_path=weather", "search_path", "weather"),
    ],
)
async def test_settings_for_the_server_reach_it(url, options, name, value):
    assert await show_setting(f"{url}?{options}", name) == value


async def test_hostaddr_names_the_server(url):
    port = url.rpartition(":")[2].partition("/")[0]

    assert (
        await show_setting(f"postgresql://ann:{PASSWORD}@/weather?hostaddr=127.0.0.1&port={port}", "port")
        == port
    )


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="needs Linux's socket options")
async def test_keepalives_are_set_on_the_socket(url):
    def options(connection):
        stream = connection.connection.driver_connection._transport.get_extra_info("socket")
        names = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT, socket.TCP_USER_TIMEOUT)
        is_on = stream.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        return [is_on, *(stream.getsockopt(socket.IPPROTO_TCP, name) for name in names)]

    keepalive_options = "keepalives_idle=31&keepalives_interval=7&keepalives_count=4&tcp_user_timeout=9000"
    assert await read(f"{url}?{keepalive_options}", options) == [1, 31, 7, 4, 9000]
    assert (await read(f"{url}?keepalives=0", options))[0] == 0


async def test_connect_timeout_replaces_the_default(monkeypatch):
    monkeypatch.setattr("core.database.postgres_url.CONNECT_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnavailableError, match="in time"):
        async with asyncio.timeout(30):
            await show_setting(
                f"postgresql://ann@127.0.0.1:{silent.getsockname()[1]}/a?connect_timeout=1", "port"
            )


async def test_required_channel_binding_falls_back_to_certificate_verification_with_a_warning(
    url, postgres_url, caplog, monkeypatch
):
    options = "?sslmode=require&channel_binding=require"
    assert await show_setting(url + options, "ssl") == "on"
    [warning] = caplog.messages
    assert "channel_binding=require, so it verifies the server's certificate" in warning

    with pytest.raises(UnavailableError, match="not valid for 'localhost'"):
        await show_setting(url.replace("127.0.0.1", "localhost") + options, "ssl")
    with pytest.raises(UnavailableError, match="rejected SSL"):
        await show_setting(f"{postgres_url}?channel_binding=require", "ssl")
    monkeypatch.setenv("SSL_CERT_FILE", "stranger.crt")
    with pytest.raises(UnavailableError, match=r"not trusted.*sslrootcert=FILE"):
        await show_setting(url + options, "ssl")
    assert await show_setting(f"{url}{options}&sslrootcert=ca.crt", "ssl") == "on"


@pytest.mark.parametrize(
    "option", ["sslcompression=1", "load_balance_hosts=random", "client_encoding=LATIN1"]
)
async def test_an_option_that_is_ignored_is_logged(url, option, caplog):
    assert await show_setting(f"{url}?{option}", "client_encoding") == "UTF8"
    [warning] = caplog.messages
    assert warning.startswith(f"{option.partition('=')[0]} is ignored")


async def test_a_misspelt_option_is_named_by_the_server(url):
    with pytest.raises(Exception, match='unrecognized configuration parameter "keep_alives"'):
        await show_setting(f"{url}?keep_alives=1", "port")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("gssencmode=require", "cannot honour its gssencmode; remove it, or set it to disable or prefer"),
        ("require_auth=scram-sha-256", "cannot honour its require_auth"),
        ("sslcrldir=/crls", "cannot honour its sslcrldir"),
        ("hostaddr=127.0.0.1", "hostaddr beside a host"),
        ("channel_binding=require&sslmode=disable", "needs TLS"),
        ("channel_binding=yes", "channel_binding must be one of"),
        ("sslmode=required", "sslmode must be one of"),
        ("sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("connect_timeout=5s", "connect_timeout must be a whole number"),
        ("keepalives_count=500", "from 0 to 127"),
        ("keepalives", "name=value"),
    ],
)
def test_an_option_that_cannot_be_ignored_is_rejected_at_startup(options, cause):
    url = "postgresql://127.0.0.1/weather"
    for urls in ({"database_url": f"{url}?{options}"}, {"history_database_url": f"{url}?{options}"}):
        with pytest.raises(ValidationError, match=cause):
            Settings(**{"database_url": url} | urls)


def test_the_same_url_works_for_migrations_and_for_pg_dump(url, tmp_path):
    url += "?sslmode=require&channel_binding=require&connect_timeout=10&keepalives=1&keepalives_idle=30"
    settings = Settings(data=tmp_path, database_url=url, min_population=5_000_000)

    result = Deployment(settings, tmp_path).try_run("migrate")

    assert result.returncode == 0, result.stderr
    assert "channel_binding" in result.stderr
    assert PASSWORD not in result.stderr
    assert "Shanghai" in subprocess.check_output(
        [postgres.find_programs_folder() / "pg_dump", url], text=True
    )
