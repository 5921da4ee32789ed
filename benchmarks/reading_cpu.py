"""Measures the CPU time per reading when 1,200 stations send seven-field readings one at a time, and compares
it with a bare ASGI app and InfluxDB.

Barograph's CPU time is that of all its processes, from the first request until every worker that maintains a
view (a table derived from the readings) has committed its offset past the last reading. The bare ASGI app
reads the same requests on the same HTTP server and returns the same response. InfluxDB receives the same
readings, one line per request.

The three are measured in alternation under two loads: 64 connections that send without pause, and 1,200
requests a second on a fixed schedule. Each result is the median of the trials.
"""

import sys
from collections import defaultdict
from functools import partial
from statistics import median

import uvloop

from benchmarks.peers.databases import INFLUXDB, WRITE_PATH, check_influx_count, influxdb
from benchmarks.results import NO_TARGET, Result, main_in_parts
from benchmarks.support.closed_loop import post, send_all
from benchmarks.support.installation import (
    MODES,
    TELEMETRY_PATH,
    VIEWS,
    check_stored,
    cpu_seconds,
    interleave,
    running_installation,
    wait_for_checkpoints,
    warm_up,
)
from benchmarks.support.open_loop import ScheduledRequest, send_on_schedule
from benchmarks.support.processes import run_server
from benchmarks.support.synthetic_weather import generate_series
from core import clock
from core.clock import SECOND

STATIONS = 1_200
# Barograph should use at most this many times the CPU of the bare ASGI app.
TARGET_RATIO = 4
BARE = "Bare ASGI"
RESPONSE_BODY = b'{"accepted":1,"reportEvery":60}'


async def at_fixed_rate(port, requests):
    scheduled = [ScheduledRequest(number / STATIONS, request) for number, request in enumerate(requests)]
    if failed := len(scheduled) - len(await send_on_schedule(port, scheduled)):
        raise SystemExit(f"{failed:,} of {len(scheduled):,} readings were not accepted.")


LOADS = {"without pause": send_all, f"{STATIONS:,} a second": at_fixed_rate}


def build_requests(api_keys, weather_by_station, start, stop):
    """Returns the requests for Barograph and those for InfluxDB, for each station's readings from index
    `start` to `stop`.
    """
    parts = {code: series.part(start, stop) for code, series in weather_by_station.items()}
    barograph_requests = (
        [post(TELEMETRY_PATH, body, api_keys[code]) for body in part.bodies()] for code, part in parts.items()
    )
    influx_requests = ([post(WRITE_PATH, line) for line in part.lines(code)] for code, part in parts.items())
    return list(interleave(barograph_requests)), list(interleave(influx_requests))


def run_trial(deployment, servers, load, requests, influx_requests):
    """Runs one trial. Returns the CPU microseconds per reading of each Barograph process and each baseline,
    by name.
    """
    before = cpu_seconds(deployment)
    uvloop.run(load(deployment.ports["gateway"], requests))
    uvloop.run(wait_for_checkpoints(deployment.settings, 120, VIEWS))
    used = {name: seconds - before[name] for name, seconds in cpu_seconds(deployment).items()}
    for name, server_requests in ((BARE, requests), (INFLUXDB, influx_requests)):
        began = servers[name].cpu_seconds()
        uvloop.run(load(servers[name].port, server_requests))
        used[name] = servers[name].cpu_seconds() - began
    return {name: 1e6 * seconds / len(requests) for name, seconds in used.items()}


def summarize(case, trials, processes):
    ours = median(sum(trial[name] for name in processes) for trial in trials)
    cost = {name: median(trial[name] for trial in trials) for name in trials[0]}
    unit, meets_target = "µs a reading", ours <= TARGET_RATIO * cost[BARE]
    itemized_processes = processes if len(processes) > 1 else []
    return [
        Result(case, unit, ours, f"at most {TARGET_RATIO} times", meets_target, BARE, cost[BARE]),
        Result(case, unit, ours, NO_TARGET, True, INFLUXDB, cost[INFLUXDB]),
        *(
            Result(f"{case}: the {name} process", unit, cost[name], NO_TARGET, True)
            for name in itemized_processes
        ),
    ]


def measure(mode: str, quick: bool) -> list[Result]:
    """`mode` is "embedded" (SQLite only) or "cluster" (Postgres, Kafka, Redis and Elasticsearch)."""
    # `readings_per_trial` is per station. In a full run, a trial at the fixed rate lasts longer than the
    # longest interval between a worker's offset commits.
    readings_per_trial, repeats = (5, 1) if quick else (25, 3)
    readings_per_station = 1 + readings_per_trial * repeats * len(LOADS)
    with running_installation(mode, STATIONS + 1) as (deployment, api_keys), influxdb() as (influx, folder):
        (folder / "answer.json").write_bytes(RESPONSE_BODY)
        with run_server([sys.executable, "-m", "benchmarks.peers.bare_asgi", folder / "answer.json"]) as bare:
            # One extra station sends a single warm-up reading, and takes no further part.
            uvloop.run(warm_up(deployment, *api_keys.popitem()))
            start = (clock.now() // SECOND - readings_per_station) * SECOND
            weather_by_station = {
                code: generate_series(seed, start, SECOND, readings_per_station)
                for seed, code in enumerate(api_keys)
            }
            run = partial(run_trial, deployment, {BARE: bare, INFLUXDB: influx})
            # Each station's first reading loads its key and its state, so it is not measured.
            run(send_all, *build_requests(api_keys, weather_by_station, 0, 1))
            trials = defaultdict(list)
            for first, name in zip(
                range(1, readings_per_station, readings_per_trial), [*LOADS] * repeats, strict=True
            ):
                trials[name].append(
                    run(
                        LOADS[name],
                        *build_requests(api_keys, weather_by_station, first, first + readings_per_trial),
                    )
                )
        uvloop.run(check_stored(deployment.settings, STATIONS * readings_per_station + 1))
        check_influx_count(influx, STATIONS * readings_per_station)
    return [
        result
        for name, load_trials in trials.items()
        for result in summarize(f"Single readings {name}, {mode}", load_trials, list(deployment.roles))
    ]


if __name__ == "__main__":
    main_in_parts({mode: partial(measure, mode) for mode in MODES})
