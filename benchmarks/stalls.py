"""Measures how long large imports and provider crawls delay the other requests of one `barograph serve` on
SQLite.

Usage: python -m benchmarks.stalls [CASE...]. It runs only on Linux, because CPU time is read from /proc.
"""

import asyncio
import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from aiohttp import web

from benchmarks.footprint import cpu_seconds
from benchmarks.importing import write_archive
from core.connections import Connections
from core.runtime.tasks import stop
from core.settings import Settings
from core.weather.warnings.bulletins import append_warning_events
from ingest.crawlers.open_meteo import HOURLY_VARIABLES
from tests.support import official_warnings
from tests.support.asgi_server import free_port
from tests.support.deployment import Deployment, open_client

# The server counts as busy above this fraction of one core. The requests that measure latency use less than
# half of this fraction.
BUSY_CORE_FRACTION = 0.2
TIMEOUT_SECONDS = 60
# `probe` is the id of the benchmark's own station, and of its location at 40° S, 130° W.
ALERTS_QUERY = '{ location(id: "probe") { alerts { id } } }'


class Case(NamedTuple):
    """A large input. A crawled one is served by a mock provider, and any other is passed to `barograph
    import`.
    """

    format: str
    body: Callable[[], bytes]
    is_crawled: bool = False


def ring(
    vertices: int, latitude: float, longitude: float, radius: float, teeth: float = 0
) -> list[tuple[float, float]]:
    """Returns the vertices of a circle. Every second vertex lies `teeth` degrees closer to the center."""
    angles = (2 * math.pi * number / vertices for number in range(vertices))
    return [
        (
            round(latitude + (reach := radius - number % 2 * teeth) * math.sin(angle), 5),
            round(longitude + reach * math.cos(angle), 5),
        )
        for number, angle in enumerate(angles)
    ]


def polygons(*rings: list[tuple[float, float]], id: str = "large") -> bytes:
    """Returns a warning in the Common Alerting Protocol (CAP) whose area is these polygons."""
    point_lists = (" ".join(f"{latitude},{longitude}" for latitude, longitude in shape) for shape in rings)
    return bytes(
        official_warnings.document(id, "".join(f"<polygon>{shape}</polygon>" for shape in point_lists))
    )


def circles(count: int, radius_km: int) -> bytes:
    """Returns a CAP warning whose area is `count` circles."""
    area = "".join(
        f"<circle>{latitude},{longitude} {radius_km}</circle>"
        for latitude, longitude in ring(count, 50, 10, 1)
    )
    return bytes(official_warnings.document("large", area))


def updates(count: int) -> bytes:
    """Returns a chain of US National Weather Service (NWS) warnings, each of which updates the one before.

    All are for the zone `MOZ001`, and they are sent a minute apart.
    """
    chain = (
        official_warnings.feature(str(n), "MOZ001", n - count, "Update", [str(n - 1)]) for n in range(count)
    )
    return bytes(official_warnings.collection(*chain))


def cap_feed(count: int) -> bytes:
    alerts = (polygons(ring(150, -50, -120, 1), id=str(number)) for number in range(count))
    return b"<feed>%b</feed>" % b"".join(b"<entry>%b</entry>" % alert for alert in alerts)


def nws_list(count: int) -> bytes:
    rings = [[[longitude, latitude] for latitude, longitude in ring(40, -50, -120, 1)]]
    return bytes(
        official_warnings.collection(
            *(official_warnings.feature(str(n), "MOZ001", rings=rings) for n in range(count))
        )
    )


def forecasts(location_count: int) -> bytes:
    """Returns an Open-Meteo response with a ten-day hourly forecast for each location."""
    hours = range(start := int(time.time()) // 3600 * 3600, start + 240 * 3600, 3600)
    units = ["°C", "%", "hPa", "m/s", "m/s", "°", "", "wmo code", "mm", "%"]
    values = {name: [1010 if name == "pressure_msl" else 1] * len(hours) for name in HOURLY_VARIABLES}
    forecast = {
        "latitude": 0,
        "longitude": 0,
        "utc_offset_seconds": 0,
        "hourly": values | {"time": list(hours)},
        "hourly_units": dict(zip(HOURLY_VARIABLES, units, strict=True)),
    }
    return json.dumps([forecast] * location_count).encode()


def archive(rows: int) -> bytes:
    with TemporaryDirectory() as folder:
        write_archive(file := Path(folder, "archive.csv"), rows)
        return file.read_bytes()


CASES = {
    "baseline": Case("cap", lambda: polygons(ring(4, -50, -120, 1))),
    "polygon": Case("cap", lambda: polygons(ring(50_000, 50, 10, 1))),
    "jagged": Case("cap", lambda: polygons(ring(50_000, 50, 10, 1, teeth=0.9))),
    "continent": Case("cap", lambda: polygons(ring(50_000, 50, 10, 15, teeth=14))),
    "million": Case("cap", lambda: polygons(ring(1_000_000, 50, 10, 1))),
    "polygons": Case(
        "cap", lambda: polygons(*(ring(10, *center, 0.5) for center in ring(10_000, 50, 10, 1)))
    ),
    "circles": Case("cap", lambda: circles(10_000, 100)),
    "updates": Case("nws", lambda: updates(2_000)),
    "csv": Case("csv", lambda: archive(100_000)),
    "cap-crawl": Case("cap", lambda: cap_feed(5_000), is_crawled=True),
    "nws-crawl": Case("nws", lambda: nws_list(10_000), is_crawled=True),
    "forecast-crawl": Case("open-meteo", lambda: forecasts(25), is_crawled=True),
}


async def time_repeatedly(request: Callable[[], Awaitable[Any]], pause: float, waits: list[float]) -> None:
    while True:
        began = time.perf_counter()
        await request()
        waits.append(time.perf_counter() - began)
        await asyncio.sleep(pause)


async def wait_until_idle(pid: int) -> None:
    """Waits until the server has had low CPU use and no child process for two seconds in a row."""
    idle_seconds = 0
    for _ in range(TIMEOUT_SECONDS):
        before = cpu_seconds(pid)
        await asyncio.sleep(1)
        is_busy = cpu_seconds(pid) - before > BUSY_CORE_FRACTION or await asyncio.to_thread(has_children, pid)
        if (idle_seconds := 0 if is_busy else idle_seconds + 1) == 2:
            return


def has_children(pid: int) -> bool:
    return subprocess.run(["ps", "--ppid", str(pid)], capture_output=True).returncode == 0


async def time_small_warning(settings: Settings, client: Any) -> float:
    """Publishes a small warning after the large import, and returns the seconds until its alert appears."""
    await asyncio.sleep(0.2)
    connections, began = Connections(settings), time.perf_counter()
    [warning] = official_warnings.cap("later", "<circle>-40,-130 1</circle>")
    await append_warning_events(connections.log, [warning.bulletin], TIMEOUT_SECONDS)
    await connections.close()
    with suppress(AssertionError):
        await client.until(ALERTS_QUERY, lambda data: data["location"]["alerts"], TIMEOUT_SECONDS)
    return time.perf_counter() - began


async def measure(case: Case, folder: Path, key: str) -> str:
    """Runs one case, and returns its line of the report. `key` is the secret key of the station `probe`."""
    body, may_respond, port = case.body(), asyncio.Event(), free_port()

    async def provider(request: web.BaseRequest) -> web.Response:
        await may_respond.wait()
        return web.Response(body=body)

    await (runner := web.ServerRunner(web.Server(provider))).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    overrides: dict[str, Any] = {"data": folder}
    if case.is_crawled:
        url = f"http://127.0.0.1:{port}/"
        overrides |= {"providers": [case.format], "provider_contact": "bench@example.org", "cap_feeds": [url]}
        overrides |= {"nws_url": url, "open_meteo_url": url, "open_meteo_quota": ["off"]}
        if case.format == "open-meteo":
            # The crawler requests the 2,000 most populous locations every 60 seconds.
            overrides |= {"provider_locations": ["largest:2000"], "provider_interval": 60}
    (folder / "file").write_bytes(body)
    with Deployment(settings := Settings(**overrides), folder) as deployment:
        deployment.start()
        pid = deployment.processes["gateway"].pid
        async with open_client(deployment.url) as client:

            async def ping() -> None:
                async with client.session.get("/healthz") as response:
                    await response.read()

            async def report() -> None:
                if (response := await client.report(key, {"temperature": 5})).status != 202:
                    print(f"a reading was answered {response.status}")

            await asyncio.gather(report(), client.query(ALERTS_QUERY))
            await wait_until_idle(pid)
            ping_seconds, report_seconds, notes = list[float](), list[float](), ""
            probes = [
                asyncio.create_task(time_repeatedly(*probe))
                for probe in ((ping, 0.03, ping_seconds), (report, 0.2, report_seconds))
            ]
            before = cpu_seconds(pid)
            may_respond.set()
            if not case.is_crawled:
                station = ["--station", "probe"] if case.format == "csv" else []
                began = os.times()
                completed = await asyncio.to_thread(
                    deployment.try_run, "import", "file", "--format", case.format, *station
                )
                # Items 2 and 3 are the user and system CPU time of the child processes that have exited.
                import_cpu_seconds = sum(os.times()[2:4]) - sum(began[2:4])
                warning_seconds = await time_small_warning(settings, client)
                outcome = "refused" if completed.returncode else "done"
                notes = (
                    f"; import {outcome} in {import_cpu_seconds:.1f} s of CPU, "
                    f"a later warning in {warning_seconds:.1f} s"
                )
            elif case.format == "open-meteo":
                # The crawler spreads its requests over the polling interval.
                await asyncio.sleep(20)
            await wait_until_idle(pid)
            await stop(*probes)
            spent = cpu_seconds(pid) - before
    await runner.cleanup()
    return (
        f"{len(body) / 1e6:.1f} MB; longest stall {max(ping_seconds) * 1000:.0f} ms, slowest acknowledgement "
        f"{max(report_seconds) * 1000:.0f} ms; {spent:.1f} s of the server's CPU{notes}"
    )


def main(folder: Path, names: list[str]) -> None:
    (template := folder / "template").mkdir()
    key = Deployment(Settings(data=template), template).add_site("probe", -40, -130, "UTC")
    for name in names:
        copy = shutil.copytree(template, folder / name)
        print(f"{name}: {asyncio.run(measure(CASES[name], copy, key))}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1:] or list(CASES))
