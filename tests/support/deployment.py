"""Runs Barograph as real processes on loopback, and provides an HTTP client for its API."""

import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import aiohttp
from pydantic import SecretStr

from tests.support.asgi_server import free_port, next_event
from tests.support.fixtures import eventually

BAROGRAPH = [sys.executable, "-m", "barograph"]


def environment(settings):
    """Converts settings to a process environment.

    Rate limits are off unless `settings` sets them, because every test polls from the same address.
    """
    settings = settings.unlimited_unless_set()
    explicit = {name: getattr(settings, name) for name in settings.model_fields_set}
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")},
        **{
            f"BAROGRAPH_{name.upper()}": _format_setting(value)
            for name, value in explicit.items()
            if value is not None
        },
    }


def _format_setting(value):
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, list):
        return ",".join(value)
    return json.dumps(value) if isinstance(value, dict) else str(value)


class Deployment:
    """A set of Barograph processes.

    Without Kafka, one process runs everything. With Kafka, the gateway, the subgraphs and the workers each
    have their own process.
    """

    def __init__(self, settings, logs, command=BAROGRAPH):
        self.settings = settings
        self.environment = environment(settings)
        self.roles = {"gateway": []}
        if settings.kafka:
            self.roles = {"gateway": ["gateway", "ingest"], "subgraphs": ["subgraph"], "workers": ["worker"]}
        self.ports = {name: free_port() for name in self.roles}
        if "subgraphs" in self.ports:
            self.environment["BAROGRAPH_SUBGRAPH_URL"] = f"{self.url_of('subgraphs')}/subgraphs/{{name}}"
        self.url = self.url_of("gateway")
        self.extra_environments = {}
        """Additional environment variables for individual processes, by process name."""
        self.processes = {}
        self._command = command
        self._logs = logs

    def url_of(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def try_run(self, *arguments):
        """Runs a `barograph` command, and returns the completed process whether or not it succeeded."""
        command = [*self._command, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, cwd=self._logs, capture_output=True, text=True)

    def run(self, *arguments):
        """Runs a `barograph` command, asserts that it succeeded, and returns its output."""
        result = self.try_run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def add_site(self, code, latitude=29.2, longitude=-88.2, zone="America/Chicago"):
        """Adds a station at a new location of its own, and returns the station's key."""
        return self.run(
            "station", "add", code, "--name", code, "--lat", latitude, "--lon", longitude, "--tz", zone
        )

    def start(self, *names, command="serve", arguments=()):
        names = names or list(self.roles)
        for name in names:
            roles = [part for role in self.roles[name] for part in ("--role", role)]
            line = [*self._command, command, "--port", str(self.ports[name]), *roles, *arguments]
            with (self._logs / f"{name}.log").open("a") as log:
                self.processes[name] = subprocess.Popen(
                    line,
                    env=self.environment | self.extra_environments.get(name, {}),
                    cwd=self._logs,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
        for name in names:
            assert "is ready" in self.processes[name].stdout.readline(), self.log_of(name)

    def stop(self, *names, how=signal.SIGTERM):
        """Signals the named processes, or all of them, and returns their exit statuses."""
        stopping = [self.processes.pop(name) for name in names or list(self.processes)]
        for process in stopping:
            process.send_signal(how)
        for process in stopping:
            process.communicate(timeout=30)
        return [process.returncode for process in stopping]

    def kill(self, *names):
        self.stop(*names, how=signal.SIGKILL)

    def log_of(self, name):
        return (self._logs / f"{name}.log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Client:
    def __init__(self, session):
        self.session = session

    async def execute(self, query, headers=None, **variables):
        """Returns the whole GraphQL response, including any errors."""
        body = {"query": query, "variables": variables}
        async with self.session.post("/graphql", json=body, headers=headers) as response:
            return await response.json()

    async def query(self, query, headers=None, **variables):
        """Returns the response's data, and asserts that it has no errors."""
        result = await self.execute(query, headers, **variables)
        assert "errors" not in result, result
        return result["data"]

    async def until(self, query, predicate, seconds=60, **variables):
        """Polls the query until `predicate` accepts its data, and returns that data."""

        async def check():
            data = await self.query(query, **variables)
            assert predicate(data), str(data)[:2000]
            return data

        return await eventually(check, seconds)

    async def report(self, key, body, **headers):
        """Posts readings with a station's key. Returns the response, with its parsed body in `json_body`."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {key}", **headers}
        async with self.session.post("/v1/telemetry", data=data, headers=headers) as response:
            response.json_body = await response.json(content_type=None)
            return response

    @asynccontextmanager
    async def subscription(self, query, **variables):
        """Subscribes over server-sent events, and yields a function that returns the next event's data."""
        body = {"query": query, "variables": variables}
        async with self.session.post(
            "/graphql", json=body, headers={"Accept": "text/event-stream"}
        ) as response:

            async def next_data():
                _, result = await next_event(response)
                assert "errors" not in result, result
                return result["data"]

            yield next_data


@asynccontextmanager
async def open_client(url):
    async with aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout(total=90)) as session:
        yield Client(session)
