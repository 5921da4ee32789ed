"""Simulates containers without a container engine. It runs their commands as plain processes, with their host
names and ports remapped to loopback.
"""

import asyncio
import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from core.settings import Settings
from core.settings.fields import PREFIX
from tests.deploy.files import image_instruction
from tests.support.asgi_server import free_port
from tests.support.deployment import open_client
from tests.support.fixtures import eventually

# As in the image, `barograph` and `python` are those of a virtual environment.
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
ADDRESS = re.compile(r"\b([a-z][a-z.-]*|127\.0\.0\.1):(\d{4,5})\b")
ADD_STATION = ["station", "add", "roof", "--name", "Roof", "--lat", "48.14", "--lon", "11.58"]
CURRENT = '{ location(id: "roof") { current { temperature } } }'


def server_addresses(settings):
    """The real servers' `host:port`, by name."""
    urls = {
        "postgres": settings.database_url,
        "kafka": f"//{settings.kafka}",
        "redis": settings.redis_url,
        "elasticsearch": settings.elasticsearch_url,
    }
    return {name: urlsplit(url).netloc.rpartition("@")[2] for name, url in urls.items()}


def unknown_settings(environment):
    """Returns the BAROGRAPH_* variables that match no setting. Barograph ignores them, so a misspelled name
    would otherwise go unnoticed.
    """
    names = {name for name in environment if name.startswith(PREFIX)}
    return names - {f"{PREFIX}{name}".upper() for name in Settings.model_fields}


class Containers:
    def __init__(self, folder, ports, servers):
        """`ports` maps each container to the port that it listens on. `servers` maps each server's address in
        the deployment files to the address of a real test server.
        """
        self._folder = folder
        self._own_ports = ports
        self._addresses = servers | {
            f"{name}:{port}": f"127.0.0.1:{free_port()}" for name, port in ports.items()
        }
        self._processes = {}

    def url(self, name):
        return f"http://{self._addresses[f'{name}:{self._own_ports[name]}']}"

    def remap(self, name, text):
        """Remaps the addresses in `text`, as container `name` sees them, to loopback. An unknown address
        raises KeyError, so that no test connects to it.
        """
        if text == "0.0.0.0":
            return "127.0.0.1"
        if text == str(self._own_ports.get(name)):
            return self.url(name).rpartition(":")[2]
        own_addresses = {
            key.replace(name, "127.0.0.1"): real
            for key, real in self._addresses.items()
            if key.startswith(f"{name}:")
        }
        return ADDRESS.sub(lambda match: (self._addresses | own_addresses)[match[0]], text)

    def _popen_options(self, name, arguments, environment):
        assert not unknown_settings(environment)
        remapped = {variable: self.remap(name, value) for variable, value in environment.items()}
        return {
            "args": [*image_instruction("ENTRYPOINT"), *(self.remap(name, word) for word in arguments)],
            "env": {"PATH": PATH, f"{PREFIX}DATA": str(self._folder / "data"), **remapped},
            "cwd": self._folder,
        }

    def run(self, name, arguments, environment):
        result = subprocess.run(
            **self._popen_options(name, arguments, environment), capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def start(self, name, arguments, environment):
        # With any other host, the server would be reachable only from inside its own container.
        assert arguments[arguments.index("--host") + 1] == "0.0.0.0"
        assert str(self._own_ports[name]) in arguments
        with (self._folder / f"{name}.log").open("w") as log:
            launch = self._popen_options(name, arguments, environment)
            self._processes[name] = subprocess.Popen(**launch, stdout=log, stderr=log)

    async def until(self, name, check):
        async def check_while_running():
            if (process := self._processes.get(name)) and process.poll() is not None:
                raise RuntimeError(f"{name} has exited: {(self._folder / f'{name}.log').read_text()}")
            if not (passed := await check()):
                # Polling any faster would take CPU time from the process that is starting.
                await asyncio.sleep(0.5)
            return passed

        return await eventually(check_while_running, 120)

    def stop(self):
        """Terminates every process, and returns each one's exit status."""
        for process in self._processes.values():
            process.terminate()
        return {name: process.wait(60) for name, process in self._processes.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes.values():
            process.kill()
            process.wait()


async def get(url):
    """Returns the response's status and text. The status is 0 if nothing is listening."""
    try:
        async with aiohttp.request("GET", url) as response:
            return response.status, await response.text()
    except aiohttp.ClientConnectionError:
        return 0, ""


async def check_reading_round_trip(key, ingest_url, gateway_url):
    """Posts a reading to the ingest endpoint, and waits until the gateway serves it."""
    async with open_client(ingest_url) as ingest, open_client(gateway_url) as gateway:
        reading = {"time": datetime.now(UTC).isoformat(), "temperature": 4.5}

        async def is_accepted():
            return (await ingest.report(key, reading)).status == 202

        async def is_shown():
            # The pause keeps the polling within the rate limit for anonymous callers, which is enabled here.
            await asyncio.sleep(0.2)
            result = await gateway.execute(CURRENT)
            assert result.get("data") == {"location": {"current": {"temperature": 4.5}}}, result
            return True

        await eventually(is_accepted, 60)
        await eventually(is_shown, 90)


async def canary_succeeds(url):
    """Returns whether every check of the canary (Barograph's synthetic monitor) succeeds."""
    _, metrics = await get(f"{url}/metrics")
    results = dict(re.findall(r"^barograph_canary_success(\S+) (\S+)$", metrics, re.MULTILINE))
    return set(results.values()) == {"1.0"}
