"""Tests of `scripts/servers`, and of the pytest fixtures that use it."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import pytest
from redis import Redis

ROOT = Path(__file__).parent.parent


def pytest_command(folder, source):
    (folder / "test_inner.py").write_text(source)
    plugins = ["-p", "no:cloudcoil", "-p", "tests.support.servers"]
    return [sys.executable, "-m", "pytest", *plugins, "-q", "-s", "-ra", "test_inner.py"]


def run_pytest(folder, source, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = pytest_command(folder, source)
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_keeps_the_address_and_the_data(own_servers, end):
    own_servers.start("redis")
    address = own_servers.address("redis")
    with Redis.from_url(address) as redis:
        redis.set("pressure", 1003)

    getattr(own_servers, end)("redis")
    assert own_servers.environment() == {}

    own_servers.start("redis")
    assert own_servers.environment() == {"BAROGRAPH_REDIS_URL": address}
    with Redis.from_url(address) as redis:
        assert redis.get("pressure") == b"1003"


async def test_freezing_postgres_blocks_queries_on_open_connections(own_servers):
    own_servers.start("postgres")
    connection = await asyncpg.connect(own_servers.address("postgres"))

    own_servers.freeze("postgres")
    result = asyncio.ensure_future(connection.fetchval("SELECT 1"))
    await asyncio.wait([result], timeout=0.5)
    assert not result.done()
    assert own_servers.run("status", "postgres").stdout.split()[1] == "frozen"

    own_servers.thaw("postgres")
    assert await result == 1
    await connection.close()


def test_removing_servers_leaves_unrelated_files(own_servers):
    notes = own_servers.state / "redis" / "notes.txt"
    notes.parent.mkdir()
    notes.write_text("mine")

    assert own_servers.run("start", "redis").returncode == 1
    own_servers.run("stop", "--remove")

    assert notes.read_text() == "mine"
    notes.unlink()
    notes.parent.rmdir()


def test_a_missing_program_is_named_with_its_package(own_servers, tmp_path):
    command = own_servers.command("install", "redis")
    completed = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    assert completed.returncode == 1
    assert completed.stderr.startswith("redis: redis-server is not installed")
    assert "apt-get install redis-server" in completed.stderr


@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 error")])
def test_an_unavailable_server_skips_the_test_except_in_ci(tmp_path, ci, outcome):
    source = "def test_it(redis_url): assert redis_url"
    output = run_pytest(tmp_path, source, CI=ci, BAROGRAPH_TEST_SERVERS=str(tmp_path))

    assert outcome in output
    assert "redis is not running" in output


def test_the_developers_settings_do_not_reach_tests(tmp_path):
    source = "import os\ndef test_it(): assert 'BAROGRAPH_DATA' not in os.environ"

    assert "1 passed" in run_pytest(tmp_path, source, BAROGRAPH_DATA=str(tmp_path))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_servers_are_removed_when_pytest_is_interrupted(own_servers, tmp_path, ending):
    if (installed := own_servers.run("install", "redis")).returncode != 0:
        pytest.skip(installed.stderr)
    source = """
import signal, time
def test_it(own_servers):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    own_servers.start("redis")
    print(own_servers.state, own_servers.address("redis"), flush=True)
    time.sleep(60)
"""
    with subprocess.Popen(
        pytest_command(tmp_path, source),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as inner:
        state, address = inner.stdout.readline().split()
        os.killpg(inner.pid, ending)
        inner.communicate()

    while Path(state).exists():
        time.sleep(0.1)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(address).port))


def test_s3_is_left_out_unless_it_is_named(own_servers, tmp_path):
    def error_output(*names):
        nothing_installed = {"PATH": str(tmp_path)}
        command = own_servers.command("install", *names)
        return subprocess.run(command, env=nothing_installed, capture_output=True, text=True).stderr

    assert "redis: " in error_output()
    assert "s3: " not in error_output()
    assert error_output("s3").startswith("s3: ")
