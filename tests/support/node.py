"""Installs npm packages into a cache, so that tests can run real JavaScript clients and servers."""

import asyncio
import fcntl
import hashlib
import json
import os
import shutil
import subprocess

import pytest
from platformdirs import user_cache_path


def node_modules(*pinned_packages):
    """Returns a folder whose `node_modules` holds the packages, installing them on first use."""
    if not shutil.which("npm"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Node.js and npm are not installed")
    name = hashlib.sha256(" ".join(sorted(pinned_packages)).encode()).hexdigest()[:16]
    folder = user_cache_path("barograph") / "test-packages" / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "installing").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            _install(folder, pinned_packages)
    return folder


def _install(folder, packages):
    options = ["--prefix", folder, "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    result = subprocess.run(["npm", "install", *options, *packages], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    (folder / "installed").touch()


async def run_script(folder, source, *arguments):
    """Runs an ES module that can import the folder's packages, and returns the JSON that it prints."""
    command = ["node", "--input-type=module", "--eval", source, *arguments]
    result = await asyncio.to_thread(
        subprocess.run, command, cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
