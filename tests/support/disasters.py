"""Simulates disasters on test servers: losing Kafka's data, restoring an older dump, and a full disk."""

import asyncio
import shutil
import subprocess
from contextlib import contextmanager, suppress

from scripts.local_servers import postgres
from tests.support.servers import unavailable


def wipe_kafka(servers):
    """Kills Kafka and deletes its data. The broker has the same address when it is started again."""
    servers.kill("kafka")
    shutil.rmtree(servers.state / "kafka" / "data")


async def _run_postgres_tool(program, *arguments):
    command = [postgres.find_programs_folder() / program, *arguments]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)


async def dump(url, file):
    result = await _run_postgres_tool("pg_dump", "--format=custom", f"--file={file}", url)
    assert result.returncode == 0, result.stderr


async def restore(url, file):
    """Restores a dump over the existing tables, as the docs instruct.

    It retries, because `pg_restore` can deadlock with a running worker.
    """
    options = ["--clean", "--if-exists", "--no-owner", "--single-transaction", f"--dbname={url}"]
    for _ in range(20):
        if "deadlock" not in (result := await _run_postgres_tool("pg_restore", *options, file)).stderr:
            break
    assert result.returncode == 0, result.stderr


@contextmanager
def small_disk(folder, megabytes):
    """Mounts a tmpfs of the given size on the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", folder]
    if (result := subprocess.run(mount, capture_output=True, text=True)).returncode:
        unavailable(f"a full disk needs the right to mount a tmpfs: {result.stderr.strip()}")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, leaving=0):
    """Fills a folder mounted by `small_disk` until only `leaving` bytes are free.

    Returns the filler file, which the caller deletes to free the space.
    """
    assert folder.is_mount(), "this would fill the machine's own disk"
    filler = folder / "ballast"
    with filler.open("ab", buffering=0) as file, suppress(OSError):
        while (free_bytes := shutil.disk_usage(folder).free - leaving) > 0:
            file.write(bytes(min(free_bytes, 2**20)))
    return filler
