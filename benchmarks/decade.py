"""Imports ten years of five-minute readings with `barograph import` while a server runs, and then times
queries over long ranges.

The import is timed from the start of the command until the `history` worker has checkpointed every reading
and the API returns the last day. The queries are then sent over HTTP with the response cache off. Each result
is the median time to the last byte of the response.

For comparison, InfluxDB receives the same readings in its line protocol, prepared in advance, and the same
queries written with GROUP BY. It has no calendar months, so it groups by 30 days.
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

from benchmarks.footprint import peak_mb
from benchmarks.peers.databases import INFLUXDB, WRITE_PATH, check_influx_count, influxdb, post_form
from benchmarks.results import Result, main_in_parts, print_table
from benchmarks.support.closed_loop import post, send_all, send_and_check
from benchmarks.support.decade_queries import check_last_day, timed_queries
from benchmarks.support.installation import (
    MODES,
    VIEWS,
    check_stored,
    cpu_seconds,
    cpu_since,
    running_installation,
    wait_for_checkpoints,
    warm_up,
)
from benchmarks.support.processes import BAROGRAPH
from benchmarks.support.synthetic_weather import generate_series
from benchmarks.support.table_sizes import table_sizes
from core.clock import MINUTE
from core.connections import DATABASE_FILE

READING_INTERVAL = 5 * MINUTE
END = np.datetime64("2025")
TARGET_IMPORT_SECONDS = 60
TARGET_MEGABYTES = 300
QUERY_REPEATS = 9
HEADER = "time,Temp (°C),Humidity (%),Pressure (hPa),Wind (m/s),Gust (m/s),Wind dir,Rain (mm)\n"


@cache
def weather_for_years(years):
    start, end = (int(year.astype("datetime64[ms]").astype(np.int64)) for year in (END - years, END))
    reading_count = (end - start) // READING_INTERVAL
    return generate_series(seed=10, start=start, interval=READING_INTERVAL, count=reading_count)


def write_archive(file, series):
    with file.open("w", encoding="utf-8") as archive:
        archive.write(HEADER)
        for part in series.parts(10_000):
            archive.writelines(f"{timestamp},{','.join(map(str, row))}\n" for timestamp, row in part.rows())


def exited_children_cpu():
    times = os.times()
    return times.children_user + times.children_system


def run_import(deployment, file, code):
    """Runs the import, and returns its peak memory in MB.

    The peak is polled from /proc, because the value from `wait4` would include this process's memory at the
    time of the fork.
    """
    command = [*BAROGRAPH, "import", file, "--format", "csv", "--station", code]
    log_file, peak = file.with_suffix(".log"), 0.0
    with (
        log_file.open("w") as log,
        subprocess.Popen(command, env=deployment.environment, stdout=log, stderr=log) as process,
    ):
        while process.poll() is None:
            # The process may have just exited.
            with suppress(IndexError):
                peak = peak_mb(process.pid)
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"The import failed: {log_file.read_text()}")
    return peak


async def time_request(port, request):
    """Sends the request repeatedly. Returns the median time in milliseconds, and the last response."""
    times, responses = [], []

    def timed_requests():
        for _ in range(QUERY_REPEATS):
            began = time.perf_counter()
            # Each request goes with a label, which is not needed here.
            yield "", request
            times.append(time.perf_counter() - began)

    await send_and_check(port, timed_requests(), lambda _, body: responses.append(body), connections=1)
    return 1000 * median(times), msgspec.json.decode(responses[-1])


@cache
def measure_influxdb(years):
    """Returns InfluxDB's import time in seconds, and each query's time in milliseconds."""
    series = weather_for_years(years)
    requests = [post(WRITE_PATH, b"".join(part.lines("mast"))) for part in series.parts(5_000)]
    with influxdb() as (server, _):
        began = time.perf_counter()
        uvloop.run(send_all(server.port, requests, connections=1))
        seconds = time.perf_counter() - began
        check_influx_count(server, len(series.times))
        return seconds, {
            query.name: influx_milliseconds(server, query.influx) for query in timed_queries(series)
        }


def influx_milliseconds(server, statement):
    times = []
    for _ in range(QUERY_REPEATS):
        began = time.perf_counter()
        body = post_form(server, "/query", db="weather", q=statement)
        times.append(time.perf_counter() - began)
        if b'"values"' not in body:
            raise SystemExit(f"{INFLUXDB} returned no values for {statement}: {body[:300]!r}")
    return 1000 * median(times)


def measure_barograph(mode, series):
    """Returns Barograph's import time in seconds, its memory and disk use in MB by label, and each query's
    time in milliseconds.
    """
    # There are two stations: one sends a reading to warm the server up, and the other gets the import. `keys`
    # maps each station's code (its id) to its secret key.
    with running_installation(mode, 2, response_cache="off") as (deployment, keys):
        settings = deployment.settings
        uvloop.run(warm_up(deployment, *keys.popitem()))
        [code], file = keys, settings.data / "archive.csv"
        write_archive(file, series)
        before, command_before, began = cpu_seconds(deployment), exited_children_cpu(), time.perf_counter()
        megabytes = {"peak memory of the command": run_import(deployment, file, code)}
        command_times = time.perf_counter() - began, exited_children_cpu() - command_before
        uvloop.run(wait_for_checkpoints(settings, seconds=900))
        uvloop.run(check_last_day(deployment.url, code, series))
        seconds = time.perf_counter() - began
        times_by_process = {"command": command_times} | {
            name: (seconds, used) for name, used in cpu_since(deployment, before).items()
        }
        rows = [[name, f"{took:.1f}", f"{used:.1f}"] for name, (took, used) in times_by_process.items()]
        print_table([["process", "done after, s", "CPU, s"], *rows])

        # `VIEWS` names the workers that derive tables from the readings.
        uvloop.run(wait_for_checkpoints(settings, seconds=900, consumers=VIEWS))
        for name, process in deployment.processes.items():
            process_label = f"the {name} process" if settings.kafka else "the server"
            megabytes[f"peak memory of {process_label}"] = peak_mb(process.pid)
        megabytes["disk without the event log"] = sum(uvloop.run(table_sizes(settings)).values()) / 1e6
        if not settings.database_url:
            files = settings.data.glob(f"{DATABASE_FILE}*")
            megabytes["disk with the event log"] = sum(path.stat().st_size for path in files) / 1e6
        # The extra reading is the one from the warm-up.
        uvloop.run(check_stored(settings, len(series.times) + 1))

        milliseconds = {}
        for query in timed_queries(series):
            body = msgspec.json.encode({"query": query.graphql, "variables": {"id": code}})
            milliseconds[query.name], response = uvloop.run(
                time_request(deployment.ports["gateway"], post("/graphql", body))
            )
            query.check(response)
    return seconds, megabytes, milliseconds


def measure(mode: str, quick: bool) -> list[Result]:
    """Runs the benchmark in `embedded` mode (one process on SQLite) or `cluster` mode (with Kafka)."""
    years = 1 if quick else 10
    seconds, megabytes, milliseconds = measure_barograph(mode, weather_for_years(years))
    influx_seconds, influx_query_times = measure_influxdb(years)
    case = f"{'One year' if quick else 'Ten years'}, {mode}"

    def under(limit, name, unit, ours, *peer):
        """Builds a result whose target is to stay under `limit`. `peer` is InfluxDB's name and value."""
        return Result(f"{case}: {name}", unit, ours, f"under {limit}", ours < limit, *peer)

    return [
        under(TARGET_IMPORT_SECONDS, "import", "s", seconds, INFLUXDB, influx_seconds),
        *(under(TARGET_MEGABYTES, name, "MB", used) for name, used in megabytes.items()),
        *(
            under(
                query.milliseconds,  # The query's target time.
                query.name,
                "ms",
                milliseconds[query.name],
                INFLUXDB,
                influx_query_times[query.name],
            )
            for query in timed_queries(weather_for_years(years))
        ),
    ]


if __name__ == "__main__":
    main_in_parts({mode: partial(measure, mode) for mode in MODES})
