"""InfluxDB and VictoriaMetrics, from Debian's packages, on loopback and with a folder of their own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks.contest import Server, started_on
from scripts.local_servers.packages import debian_program
from scripts.local_servers.programs import ServerError
from tests.serving import free_port

INFLUXDB, VICTORIA_METRICS = "InfluxDB", "VictoriaMetrics"
WRITE_PATH = "/write?db=weather"

# Debian's build calls the switch for usage reports `reporting-enabled`, and InfluxData's the other.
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
    """Takes the seconds after the last write at which it flushes and compacts. The defaults are its own."""
    with TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        settings = _INFLUXDB_SETTINGS.format(
            folder=folder,
            port=port,
            backup_port=free_port(),
            flush_after=flush_after,
            compact_after=compact_after,
        )
        (folder / "settings.toml").write_text(settings)
        command = [_program("influxd", "influxdb"), "run", "-config", folder / "settings.toml"]
        with started_on(port, command) as server:
            # Its manual advises long shards for data that is kept for years.
            influx_query(server, "CREATE DATABASE weather WITH SHARD DURATION 52w")
            yield server, folder


@contextmanager
def victoria_metrics() -> Iterator[tuple[Server, Path]]:
    with TemporaryDirectory() as folder:
        port = free_port()
        options = [f"-httpListenAddr=127.0.0.1:{port}", f"-storageDataPath={folder}", "-retentionPeriod=100y"]
        with started_on(port, [_program("victoria-metrics", "victoria-metrics"), *options]) as server:
            yield server, Path(folder)


def fetch(server: Server, path: str, **form: object) -> bytes:
    """Posts a form, and returns the answer's body."""
    url = f"http://127.0.0.1:{server.port}{path}"
    with build_opener(ProxyHandler({})).open(url, urlencode(form).encode(), timeout=120) as reply:
        return reply.read()


def influx_query(server: Server, statement: str) -> list[list[Any]]:
    """The rows of its answer, each beginning with a time."""
    [result] = json.loads(fetch(server, "/query", db="weather", q=statement))["results"]
    if "error" in result:
        raise SystemExit(f"{INFLUXDB} refused {statement}: {result['error']}")
    return [row for series in result.get("series", ()) for row in series["values"]]


def victoria_number(server: Server, query: str, seconds: int) -> float:
    """The one number that the query gives at that time."""
    [found] = json.loads(fetch(server, "/api/v1/query", query=query, time=seconds))["data"]["result"]
    return float(found["value"][1])


def check_influx_count(server: Server, sent: int) -> None:
    [[_, stored]] = influx_query(server, "SELECT count(temperature) FROM weather")
    if stored != sent:
        raise SystemExit(f"{INFLUXDB} holds {stored:,} of {sent:,} readings.")
