"""Fills a real, small file system under SQLite and under Postgres, and checks how that is reported."""

import random

import pytest

from core.errors import DiskFullError
from core.log.base import Message
from core.settings import Settings
from tests.support import disasters
from tests.support.health import running_process, scrape, wait_for_readiness, wait_for_status


@pytest.fixture(params=["data", "postgres"])
def disk(request, tmp_path):
    """Yields the disk's name in `barograph status`, and its mount point."""
    parent = tmp_path if request.param == "data" else request.getfixturevalue("own_servers").state
    with disasters.small_disk(parent / request.param, 400) as folder:
        yield request.param, folder


@pytest.fixture
def settings(disk, own_servers, tmp_path):
    name, folder = disk
    if name == "data":
        yield Settings(data=folder)
    else:
        own_servers.start("postgres")
        yield Settings(data=tmp_path, database_url=own_servers.address("postgres"))
        own_servers.stop("postgres")


async def test_a_low_disk_gives_a_warning_and_a_full_one_shows_in_status_readiness_and_metrics(
    disk, connections, command
):
    name, folder = disk
    large = [Message("filling", "key", random.randbytes(500_000))]
    async with running_process(connections, "ingest") as readiness:
        await wait_for_status(command, 0, f"ok disk {name}")

        disasters.fill(folder, leaving=50_500_000)
        await wait_for_status(command, 0, f"WARN disk {name} running out of space; 50 MB of 419 MB free")
        await wait_for_readiness(readiness)
        assert f'barograph_disk_low{{disk="{name}"}} 1.0' in await scrape(connections)

        ballast = disasters.fill(folder)
        with pytest.raises(DiskFullError):
            await connections.log.append(large, 30)
        await wait_for_status(command, 1, f"FAULT disk {name} full")
        await wait_for_readiness(readiness, unavailable=["disk"])
        assert f'barograph_disk_full{{disk="{name}"}} 1.0' in await scrape(connections)
        if name == "postgres":
            # With `database_disk_gb`, Postgres is treated as a remote server whose disk cannot be inspected.
            assert "FAULT disk postgres full" in (await command("status", database_disk_gb=50))[1]

            # A vacuum deletes this cache file. On a full disk it cannot be rewritten, so no new session can
            # start.
            for cache in (folder / "data").rglob("pg_internal.init"):
                cache.unlink()
            disasters.fill(folder)
            await wait_for_status(command, 1, "FAULT disk postgres full", "could not write init file")

        ballast.unlink()
        await wait_for_status(command, 0, f"ok disk {name}")
        await wait_for_readiness(readiness)
        await connections.log.append(large, 30)
