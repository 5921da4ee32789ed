"""How long large imports and crawls hold up one `barograph serve` on SQLite.

Usage: python -m benchmarks.stalls [CASE...]. Linux only, since CPU time is read from /proc.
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
from core.settings import Settings
from core.tasks import stop
from core.weather.warnings.bulletins import append_news
from ingest.crawlers.open_meteo import HOURLY
from tests import warnings
from tests.serving import free_port
from tests.system.deployment import Deployment, client_of

# Of one core. The probes alone take less than half of this.
BUSY = 0.2
LONGEST_SECONDS = 60
LATER = '{ location(id: "probe") { alerts { id } } }'


class Case(NamedTuple):
    format: str
    body: Callable[[], bytes]
    is_crawled: bool = False


def ring(
    vertices: int, north: float, east: float, radius: float, teeth: float = 0
) -> list[tuple[float, float]]:
    """A circle, of which every second vertex lies `teeth` degrees further in."""
    angles = (2 * math.pi * number / vertices for number in range(vertices))
    return [
        (
            round(north + (reach := radius - number % 2 * teeth) * math.sin(angle), 5),
            round(east + reach * math.cos(angle), 5),
        )
        for number, angle in enumerate(angles)
    ]


def polygons(*rings: list[tuple[float, float]], id: str = "large") -> bytes:
    written = (" ".join(f"{north},{east}" for north, east in one) for one in rings)
    return bytes(warnings.document(id, "".join(f"<polygon>{one}</polygon>" for one in written)))


def circles(count: int, radius_km: int) -> bytes:
    area = "".join(f"<circle>{north},{east} {radius_km}</circle>" for north, east in ring(count, 50, 10, 1))
    return bytes(warnings.document("large", area))


def updates(count: int) -> bytes:
    chain = (warnings.feature(str(n), "MOZ001", n - count, "Update", [str(n - 1)]) for n in range(count))
    return bytes(warnings.collection(*chain))


def cap_feed(count: int) -> bytes:
    alerts = (polygons(ring(150, -50, -120, 1), id=str(number)) for number in range(count))
    return b"<feed>%b</feed>" % b"".join(b"<entry>%b</entry>" % one for one in alerts)


def nws_list(count: int) -> bytes:
    rings = [[[east, north] for north, east in ring(40, -50, -120, 1)]]
    return bytes(
        warnings.collection(*(warnings.feature(str(n), "MOZ001", rings=rings) for n in range(count)))
    )


def forecasts(places: int) -> bytes:
    hours = range(start := int(time.time()) // 3600 * 3600, start + 240 * 3600, 3600)
    units = ["°C", "%", "hPa", "m/s", "m/s", "°", "", "wmo code", "mm", "%"]
    values = {name: [1010 if name == "pressure_msl" else 1] * len(hours) for name in HOURLY}
    one = {
        "latitude": 0,
        "longitude": 0,
        "utc_offset_seconds": 0,
        "hourly": values | {"time": list(hours)},
        "hourly_units": dict(zip(HOURLY, units, strict=True)),
    }
    return json.dumps([one] * places).encode()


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
    "polygons": Case("cap", lambda: polygons(*(ring(10, *at, 0.5) for at in ring(10_000, 50, 10, 1)))),
    "circles": Case("cap", lambda: circles(10_000, 100)),
    "updates": Case("nws", lambda: updates(2_000)),
    "csv": Case("csv", lambda: archive(100_000)),
    "cap-crawl": Case("cap", lambda: cap_feed(5_000), is_crawled=True),
    "nws-crawl": Case("nws", lambda: nws_list(10_000), is_crawled=True),
    "forecast-crawl": Case("open-meteo", lambda: forecasts(25), is_crawled=True),
}


async def keep_timing(request: Callable[[], Awaitable[Any]], pause: float, waits: list[float]) -> None:
    while True:
        began = time.perf_counter()
        await request()
        waits.append(time.perf_counter() - began)
        await asyncio.sleep(pause)


async def wait_until_idle(pid: int) -> None:
    """For two seconds in a row, with no child process."""
    idle_seconds = 0
    for _ in range(LONGEST_SECONDS):
        before = cpu_seconds(pid)
        await asyncio.sleep(1)
        is_busy = cpu_seconds(pid) - before > BUSY or await asyncio.to_thread(has_children, pid)
        if (idle_seconds := 0 if is_busy else idle_seconds + 1) == 2:
            return


def has_children(pid: int) -> bool:
    return subprocess.run(["ps", "--ppid", str(pid)], capture_output=True).returncode == 0


async def seconds_until_a_later_alert(settings: Settings, client: Any) -> float:
    await asyncio.sleep(0.2)
    connections, began = Connections(settings), time.perf_counter()
    [found] = warnings.cap("later", "<circle>-40,-130 1</circle>")
    await append_news(connections.log, [found.bulletin], LONGEST_SECONDS)
    await connections.close()
    with suppress(AssertionError):
        await client.until(LATER, lambda data: data["location"]["alerts"], LONGEST_SECONDS)
    return time.perf_counter() - began


async def measure(case: Case, folder: Path, key: str) -> str:
    body, may_answer, port = case.body(), asyncio.Event(), free_port()

    async def provider(request: web.BaseRequest) -> web.Response:
        await may_answer.wait()
        return web.Response(body=body)

    await (runner := web.ServerRunner(web.Server(provider))).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    chosen: dict[str, Any] = {"data": folder}
    if case.is_crawled:
        url = f"http://127.0.0.1:{port}/"
        chosen |= {"providers": [case.format], "provider_contact": "bench@example.org", "cap_feeds": [url]}
        chosen |= {"nws_url": url, "open_meteo_url": url, "open_meteo_quota": ["off"]}
        if case.format == "open-meteo":
            chosen |= {"provider_locations": ["largest:2000"], "provider_interval": 60}
    (folder / "file").write_bytes(body)
    with Deployment(settings := Settings(**chosen), folder) as deployment:
        deployment.start()
        pid = deployment.processes["gateway"].pid
        async with client_of(deployment.url) as client:

            async def ping() -> None:
                async with client.session.get("/healthz") as reply:
                    await reply.read()

            async def report() -> None:
                if (reply := await client.report(key, {"temperature": 5})).status != 202:
                    print(f"a reading was answered {reply.status}")

            await asyncio.gather(report(), client.query(LATER))
            await wait_until_idle(pid)
            stalls, acknowledged, notes = list[float](), list[float](), ""
            probes = [
                asyncio.create_task(keep_timing(*probe))
                for probe in ((ping, 0.03, stalls), (report, 0.2, acknowledged))
            ]
            before = cpu_seconds(pid)
            may_answer.set()
            if not case.is_crawled:
                station = ["--station", "probe"] if case.format == "csv" else []
                began = os.times()
                done = await asyncio.to_thread(
                    deployment.attempt, "import", "file", "--format", case.format, *station
                )
                took = sum(os.times()[2:4]) - sum(began[2:4])
                later = await seconds_until_a_later_alert(settings, client)
                outcome = "refused" if done.returncode else "done"
                notes = f"; import {outcome} in {took:.1f} s of CPU, a later warning in {later:.1f} s"
            elif case.format == "open-meteo":
                await asyncio.sleep(20)  # Its requests are spread over the interval.
            await wait_until_idle(pid)
            await stop(*probes)
            spent = cpu_seconds(pid) - before
    await runner.cleanup()
    return (
        f"{len(body) / 1e6:.1f} MB; longest stall {max(stalls) * 1000:.0f} ms, slowest acknowledgement "
        f"{max(acknowledged) * 1000:.0f} ms; {spent:.1f} s of the server's CPU{notes}"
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
