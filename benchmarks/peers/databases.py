"""Runs the time-series databases that Barograph is compared with, InfluxDB and VictoriaMetrics.

Both come from Debian's packages, listen on loopback and store their data in a temporary folder.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks.support.processes import Server, run_server_on_port
from scripts.local_servers.packages import debian_program
from scripts.local_servers.programs import ServerError
from tests.support.asgi_server import free_port

INFLUXDB, VICTORIA_METRICS = "InfluxDB", "VictoriaMetrics"
WRITE_PATH = "/write?db=weather"

# Usage reporting is turned off under both names: `reporting-enabled` in Debian's build, and
# `reporting-disabled` in InfluxData's.
_INFLUXDB_SETTINGS = """\
reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:{backup_port}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
cache-snapshot-write-cold-duration = "{flush_after}s"
compact-full-write-cold-duration = "{compact_after}s"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
"""


def _program(name: str, package: str) -> Path:
    try:
        return debian_program(name, package)
    except ServerError as error:
        raise SystemExit(f"This case needs {name}, from Debian's package {package}: {error}") from None


@contextmanager
def influxdb(flush_after: int = 600, compact_after: int = 14_400) -> Iterator[tuple[Server, Path]]:
    """Runs InfluxDB.

    It flushes its cache after `flush_after` seconds without a write, and compacts its files after
    `compact_after` seconds without one. The defaults are InfluxDB's own.
    """
    with TemporaryDirectory() as folder_name:
        folder, port = Path(folder_name), free_port()
        settings = _INFLUXDB_SETTINGS.format(
            folder=folder,
            port=port,
            backup_port=free_port(),
            flush_after=flush_after,
            compact_after=compact_after,
        )
        (folder / "settings.toml").write_text(settings)
        command = [_program("influxd", "influxdb"), "run", "-config", folder / "settings.toml"]
        with run_server_on_port(port, command) as server:
            # InfluxDB's manual recommends long shard durations for data that is retained for years.
            influx_query(server, "CREATE DATABASE weather WITH SHARD DURATION 52w")
            yield server, folder


@contextmanager
def victoria_metrics() -> Iterator[tuple[Server, Path]]:
    with TemporaryDirectory() as folder:
        port = free_port()
        options = [f"-httpListenAddr=127.0.0.1:{port}", f"-storageDataPath={folder}", "-retentionPeriod=100y"]
        with run_server_on_port(port, [_program("victoria-metrics", "victoria-metrics"), *options]) as server:
            yield server, Path(folder)


def post_form(server: Server, path: str, **form: object) -> bytes:
    """Posts a form, and returns the response body."""
    url = f"http://127.0.0.1:{server.port}{path}"
    with build_opener(ProxyHandler({})).open(url, urlencode(form).encode(), timeout=120) as response:
        return response.read()


def influx_query(server: Server, statement: str) -> list[list[Any]]:
    """Returns the rows of the result. The first column of each is the time."""
    [result] = json.loads(post_form(server, "/query", db="weather", q=statement))["results"]
    if "error" in result:
        raise SystemExit(f"{INFLUXDB} rejected {statement}: {result['error']}")
    return [row for series in result.get("series", ()) for row in series["values"]]


def victoria_number(server: Server, query: str, seconds: int) -> float:
    """Evaluates a query that yields a single number, at the Unix time `seconds`."""
    [sample] = json.loads(post_form(server, "/api/v1/query", query=query, time=seconds))["data"]["result"]
    _, value = sample["value"]
    return float(value)


def check_influx_count(server: Server, sent: int) -> None:
    [[_, stored]] = influx_query(server, "SELECT count(temperature) FROM weather")
    if stored != sent:
        raise SystemExit(f"{INFLUXDB} holds {stored:,} of {sent:,} readings.")
