"""Simulates a reader who follows a page's examples in an empty folder.

The examples run as written, except that their ports are replaced by free ones.
"""

import json
import os
import re
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from graphql import OperationType, build_schema, parse, validate

from barograph.wiring.graph import API_FILE
from tests.docs.pages import ROOT, packages_of
from tests.docs.sample_weather import raise_gale
from tests.docs.terminal import BAROGRAPH_SERVER, FAILED, Terminal
from tests.support.asgi_server import free_port, next_event
from tests.support.deployment import open_client
from tests.support.fixtures import eventually
from tests.support.node import node_modules
from tests.support.servers import unavailable

API = build_schema(API_FILE.read_text("utf-8"))
DEFAULT_PORT = "4000"
# These flags stop Chromium from making network requests of its own.
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
_PORT = re.compile(r"(localhost:|127\.0\.0\.1:|127\.0\.0\.1\", (?:port: )?|-port |http\.server )(\d{4,5})\b")
# Commands that would use the network or change the machine. A test must never run them.
_UNSAFE_COMMAND = re.compile(
    r"\b(docker|kubectl|sudo|apt-get|pip|pipx|uv|npm|systemctl|BAROGRAPH_PROVIDERS)\b|scripts/(?!run\b)"
    r"|://(?!(localhost|127\.0\.0\.1):\d{4})"
)


class Reader:
    def __init__(self, site, tmp_path, starts_a_server, retry_seconds=30):
        """For a page that starts no server, the default port is mapped to the shared server, `site`."""
        self.site = site
        self.folder, scratch = tmp_path / "reader", tmp_path / "scratch"
        self.folder.mkdir()
        scratch.mkdir()
        (self.folder / "scripts").symlink_to(ROOT / "scripts")
        self.ports = defaultdict(free_port)
        self.results = []
        self._retry_seconds = retry_seconds
        self._url = site.url
        data = site.data
        if starts_a_server:
            data = shutil.copytree(site.spare_data, tmp_path / "data")
        else:
            self.ports[DEFAULT_PORT] = site.port
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = {
            **site.environment,
            "BAROGRAPH_DATA": str(data),
            "PATH": path,
            "PYTHONUNBUFFERED": "1",
        }
        self.terminal = Terminal(self.folder, scratch, self.environment)

    def with_free_ports(self, text):
        text = _PORT.sub(lambda match: f"{match[1]}{self.ports[match[2]]}", text)
        # If the command has its own --port, that comes later on the line and overrides this one.
        return re.sub(BAROGRAPH_SERVER, rf"\g<0> --port {self.ports[DEFAULT_PORT]}", text)

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, "utf-8")

    def output(self):
        return "\n".join([self.terminal.printed(), *self.results])

    async def follow(self, block):
        if block.file:
            self.save(block.file, self.with_free_ports(block.text))
        elif packages := packages_of(block):
            (self.folder / "node_modules").symlink_to(node_modules(*packages) / "node_modules")
        elif block.language == "sh":
            await self._run_shell(block)
        else:
            assert block.language == "graphql", f"{block.position}: save it as a file, or list it in NOT_RUN"
            await self._run_graphql(block)

    async def _run_shell(self, block):
        assert not _UNSAFE_COMMAND.search(block.text), (
            f"{block.position} reaches outside its folder; list it in NOT_RUN"
        )
        for program in ("curl", "jq"):
            if program in block.text and not shutil.which(program):
                unavailable(f"{program} is not installed")

        async def succeeds():
            output = await self.terminal.paste(self.with_free_ports(block.text))
            assert FAILED not in output, f"{block.position}\n{output}"
            assert '"errors"' not in output, f"{block.position}\n{output}"
            return True

        # A write takes a moment to become visible, so HTTP requests are retried. Barograph's commands
        # must succeed the first time.
        is_command = re.search("barograph |scripts/", block.text)
        await eventually(succeeds, 0 if is_command else self._retry_seconds)
        if re.search(BAROGRAPH_SERVER, block.text):
            self._url = f"http://127.0.0.1:{self.ports[DEFAULT_PORT]}"

    async def _run_graphql(self, block):
        document = parse(block.text)
        if not (self.folder / "supergraph.graphql").exists():
            errors = validate(API, document)
            assert not errors, (block.position, errors)
        async with open_client(self._url) as client:
            for operation in (node for node in document.definitions if hasattr(node, "operation")):
                body = {"query": block.text, "operationName": operation.name and operation.name.value}

                async def execute(body=body):
                    async with client.session.post(
                        "/graphql", json=body, headers=self.site.operator
                    ) as response:
                        return _require_data(block, await response.json())

                if operation.operation is OperationType.SUBSCRIPTION:
                    result = _require_data(block, await self._first_event(client, body))
                elif operation.operation is OperationType.MUTATION:
                    result = await execute()
                else:
                    result = await eventually(execute, self._retry_seconds)
                self.results.append(json.dumps(result, ensure_ascii=False))

    async def _first_event(self, client, body):
        headers = {**self.site.operator, "Accept": "text/event-stream"}
        async with client.session.post("/graphql", json=body, headers=headers) as response:
            await raise_gale(client, self.site.operator, re.search(r'"(\w+)"', body["query"])[1])
            _, result = await next_event(response)
            return result


def _require_data(block, result):
    """Checks that the root fields and their direct subfields have values: an empty example is useless."""
    assert "errors" not in result, (block.position, result)
    for root in result["data"].values():
        values = root.values() if isinstance(root, dict) else [root]
        assert all(value not in (None, []) for value in values), (block.position, result)
    return result
