"""Times `barograph import` against Python's csv module, and measures how long live readings take to become
visible while a server processes the import.

Usage: python -m benchmarks.importing [ROWS]. It imports ROWS rows (100,000 by default), and then ten times as
many.
"""

import json
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.request import Request, urlopen

BAROGRAPH = [sys.executable, "-m", "barograph"]
CSV_BASELINE_SCRIPT = """
import csv, sys
rows = csv.reader(open(sys.argv[1], encoding="utf-8"))
next(rows)
for time, *cells in rows:
    [*map(float, cells)]
"""
HEADER = "time,Temp (°C),Humidity (%),Pressure (hPa),Wind (m/s),Gust (m/s),Wind dir,Rain (mm)\n"
PROBES_AFTER_IMPORT = 30
STATION = "bench"


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    megabytes: float
    """The peak resident memory."""


def write_archive(path: Path, rows: int) -> None:
    """Writes a CSV file of random readings, one for each minute."""
    rng, start = random.Random(rows), datetime(2015, 1, 1, tzinfo=UTC)
    ranges = [(-5, 30), (20, 100), (1010, 1012), (0, 10), (10, 15), (0, 360), (0, 0.2)]
    with path.open("w", encoding="utf-8") as file:
        file.write(HEADER)
        for minute in range(rows):
            cells = ",".join(f"{rng.uniform(*bounds):.1f}" for bounds in ranges)
            file.write(f"{start + timedelta(minutes=minute):%F %R},{cells}\n")


def cost_of(command: list[str]) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    # `ru_maxrss` is in bytes on macOS, and in kilobytes on Linux.
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, megabytes)


def install(folder: Path) -> str:
    """Creates an installation, points BAROGRAPH_DATA at it for later commands, and returns its
    station's key.
    """
    os.environ["BAROGRAPH_DATA"] = str(folder)
    # A server would otherwise load the small towns during the measurement.
    os.environ["BAROGRAPH_MIN_POPULATION"] = "15000"
    site = ["--name", "Bench", "--lat", "10", "--lon", "10", "--tz", "UTC"]
    return subprocess.check_output([*BAROGRAPH, "station", "add", STATION, *site], text=True).strip()


def import_command(archive: Path) -> list[str]:
    return [*BAROGRAPH, "import", str(archive), "--format", "csv", "--station", STATION]


def post(url: str, body: object, **headers: str) -> Any:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
    with urlopen(request, timeout=30) as response:
        return json.load(response)


def seconds_until_visible(url: str, key: str, temperature: float) -> float:
    """Sends a reading, and returns how long it takes to appear in the location's current conditions."""
    query = {"query": f'{{ location(id: "{STATION}") {{ current {{ temperature }} }} }}'}
    time.sleep(0.25)
    began = time.perf_counter()
    post(f"{url}/v1/telemetry", {"temperature": temperature}, Authorization=f"Bearer {key}")
    while post(f"{url}/graphql", query)["data"]["location"]["current"] != {"temperature": temperature}:
        if time.perf_counter() - began > 60:
            sys.exit("a live reading did not show within a minute")
        time.sleep(0.02)
    return time.perf_counter() - began


def probe_live_readings(archive: Path, key: str) -> dict[str, list[float]]:
    """Returns how many seconds live readings took to become visible before, during and after an import.

    After the import command has ended, the server is still processing the imported rows.
    """
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    os.environ.update(BAROGRAPH_RATE_LIMIT_ANONYMOUS="off", BAROGRAPH_RATE_LIMIT_STATION="off")
    # Each probe sends a different temperature from the last, so that its reading can be recognised.
    temperatures = (40 + tenths % 200 / 10 for tenths in range(sys.maxsize))

    def probe() -> float:
        return seconds_until_visible(f"http://127.0.0.1:{port}", key, round(next(temperatures), 1))

    with subprocess.Popen([*BAROGRAPH, "serve", "--port", str(port)], stdout=subprocess.PIPE) as server:
        try:
            if not (server.stdout and server.stdout.readline()):
                sys.exit("the server did not start")
            probe()
            idle, during = [probe() for _ in range(10)], []
            with subprocess.Popen(import_command(archive), stdout=subprocess.DEVNULL) as importer:
                while importer.poll() is None:
                    during.append(probe())
            after = [probe() for _ in range(PROBES_AFTER_IMPORT)]
        finally:
            server.terminate()
    return {"with no import": idle, "during the import": during, "while the workers process it": after}


def main(folder: Path, rows: int) -> None:
    archive = folder / "archive.csv"
    for count in (rows, 10 * rows):
        write_archive(archive, count)
        install(folder / str(count))
        ours, baseline = (
            cost_of(import_command(archive)),
            cost_of([sys.executable, "-c", CSV_BASELINE_SCRIPT, str(archive)]),
        )
        ratio = ours.cpu_seconds / baseline.cpu_seconds
        print(
            f"{count:,} rows: {ours.megabytes:.0f} MB, {ours.seconds:.1f} s, "
            f"{ours.cpu_seconds:.1f} s of CPU, {ratio:.1f} times the csv module's",
            flush=True,
        )
    for phase, waits in probe_live_readings(archive, install(folder / "live")).items():
        median, worst = 1000 * statistics.median(waits), 1000 * max(waits)
        print(f"{len(waits)} live readings {phase}: shown after {median:.0f} ms, at worst {worst:.0f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 100_000)
