"""Ten years of five-minute readings: `barograph import` beside a running server, then long queries.

The import's time runs from the command's start until history has checkpointed every reading and the API shows
the last day. The queries then go over HTTP with the response cache off, and a figure is the median time until
the answer's last byte. InfluxDB gets the same readings as lines that are made beforehand, and the same
questions by GROUP BY. It has no calendar months, so it groups by 30 days.
"""

import os
import subprocess
import time
from contextlib import suppress
from functools import cache, partial
from statistics import median

import msgspec
import numpy as np
import uvloop

from benchmarks import peers
from benchmarks.contest import BAROGRAPH
from benchmarks.decade_queries import check_last_day, questions
from benchmarks.fleet import SIZES, VIEWS, check_stored, cpu_seconds, cpu_since, digested, fleet, warm_up
from benchmarks.footprint import peak_mb
from benchmarks.hammer import hammer, post, send_all
from benchmarks.results import Result, main_in_parts, print_table
from benchmarks.table_sizes import table_sizes
from benchmarks.weather import weather
from core.clock import MINUTE
from core.connections import DATABASE_FILE

EVERY = 5 * MINUTE
END = np.datetime64("2025")
IMPORT_SECONDS = 60
MEGABYTES = 300
ASKED = 9
HEADER = "time,Temp (°C),Humidity (%),Pressure (hPa),Wind (m/s),Gust (m/s),Wind dir,Rain (mm)\n"


@cache
def sky_of(years):
    start, end = (int(year.astype("datetime64[ms]").astype(np.int64)) for year in (END - years, END))
    return weather(10, start, EVERY, (end - start) // EVERY)


def write_archive(file, sky):
    with file.open("w", encoding="utf-8") as archive:
        archive.write(HEADER)
        for part in sky.parts(10_000):
            archive.writelines(f"{when},{','.join(map(str, row))}\n" for when, row in part.rows())


def ended_children_cpu():
    times = os.times()
    return times.children_user + times.children_system


def run_import(deployment, file, code):
    """Returns its peak memory. The figure from `wait4` would include that of this process at the fork."""
    command = [*BAROGRAPH, "import", file, "--format", "csv", "--station", code]
    said, peak = file.with_suffix(".log"), 0.0
    with (
        said.open("w") as log,
        subprocess.Popen(command, env=deployment.environment, stdout=log, stderr=log) as process,
    ):
        while process.poll() is None:
            with suppress(IndexError):  # It has just ended.
                peak = peak_mb(process.pid)
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"The import failed: {said.read_text()}")
    return peak


async def timed(port, request):
    """The median milliseconds, and the last answer."""
    times, answers = [], []

    def asks():
        for _ in range(ASKED):
            began = time.perf_counter()
            yield "", request
            times.append(time.perf_counter() - began)

    await hammer(port, asks(), lambda _, body: answers.append(body), connections=1)
    return 1000 * median(times), msgspec.json.decode(answers[-1])


@cache
def influx_figures(years):
    """The seconds of its import, and each question's milliseconds."""
    sky = sky_of(years)
    requests = [post(peers.WRITE_PATH, b"".join(part.lines("mast"))) for part in sky.parts(5_000)]
    with peers.influxdb() as (server, _):
        began = time.perf_counter()
        uvloop.run(send_all(server.port, requests, 1))
        seconds = time.perf_counter() - began
        peers.check_influx_count(server, len(sky.times))
        return seconds, {one.name: influx_milliseconds(server, one.influx) for one in questions(sky)}


def influx_milliseconds(server, statement):
    times = []
    for _ in range(ASKED):
        began = time.perf_counter()
        body = peers.fetch(server, "/query", db="weather", q=statement)
        times.append(time.perf_counter() - began)
        if b'"values"' not in body:
            raise SystemExit(f"{peers.INFLUXDB} gave no figures for {statement}: {body[:300]!r}")
    return 1000 * median(times)


def our_figures(size, sky):
    """The import's seconds, megabytes by what takes them, and each question's milliseconds."""
    with fleet(size, 2, response_cache="off") as (deployment, keys):
        settings = deployment.settings
        uvloop.run(warm_up(deployment, *keys.popitem()))
        [code], file = keys, settings.data / "archive.csv"
        write_archive(file, sky)
        before, command_before, began = cpu_seconds(deployment), ended_children_cpu(), time.perf_counter()
        megabytes = {"peak memory of the command": run_import(deployment, file, code)}
        command = time.perf_counter() - began, ended_children_cpu() - command_before
        uvloop.run(digested(settings, 900))
        uvloop.run(check_last_day(deployment.url, code, sky))
        seconds = time.perf_counter() - began
        steps = {"command": command} | {
            name: (seconds, used) for name, used in cpu_since(deployment, before).items()
        }
        rows = [[name, f"{took:.1f}", f"{used:.1f}"] for name, (took, used) in steps.items()]
        print_table([["process", "done after, s", "CPU, s"], *rows])

        uvloop.run(digested(settings, 900, VIEWS))
        for name, process in deployment.processes.items():
            whose = f"the {name} process" if settings.kafka else "the server"
            megabytes[f"peak memory of {whose}"] = peak_mb(process.pid)
        megabytes["disk without the event log"] = sum(uvloop.run(table_sizes(settings)).values()) / 1e6
        if not settings.database_url:
            files = settings.data.glob(f"{DATABASE_FILE}*")
            megabytes["disk with the event log"] = sum(one.stat().st_size for one in files) / 1e6
        uvloop.run(check_stored(settings, len(sky.times) + 1))

        milliseconds = {}
        for one in questions(sky):
            body = msgspec.json.encode({"query": one.graphql, "variables": {"id": code}})
            milliseconds[one.name], answer = uvloop.run(
                timed(deployment.ports["gateway"], post("/graphql", body))
            )
            one.check(answer)
    return seconds, megabytes, milliseconds


def measure(size: str, quick: bool) -> list[Result]:
    years = 1 if quick else 10
    seconds, megabytes, milliseconds = our_figures(size, sky_of(years))
    their_seconds, theirs = influx_figures(years)
    case = f"{'One year' if quick else 'Ten years'}, {size}"

    def under(limit, name, unit, ours, *peer):
        return Result(f"{case}: {name}", unit, ours, f"under {limit}", ours < limit, *peer)

    return [
        under(IMPORT_SECONDS, "import", "s", seconds, peers.INFLUXDB, their_seconds),
        *(under(MEGABYTES, name, "MB", used) for name, used in megabytes.items()),
        *(
            under(one.milliseconds, one.name, "ms", milliseconds[one.name], peers.INFLUXDB, theirs[one.name])
            for one in questions(sky_of(years))
        ),
    ]


if __name__ == "__main__":
    main_in_parts({size: partial(measure, size) for size in SIZES})
