"""The CPU time of a single seven-field reading from one of 1,200 stations, beside bare ASGI and InfluxDB.

Ours is that of all Barograph's processes, from the first request until every view has checkpointed the last
reading. Bare ASGI reads the same requests on the same server, and returns the same answer. InfluxDB gets the
same readings, a line each. The three take turns under two loads: 64 connections that send without pause, and
1,200 requests a second at fixed times. A figure is the median turn's.
"""

import sys
from collections import defaultdict
from functools import partial
from statistics import median

import uvloop

from benchmarks import peers
from benchmarks.arrivals import Arrival, arrive
from benchmarks.contest import started
from benchmarks.fleet import (
    SIZES,
    TELEMETRY,
    VIEWS,
    check_stored,
    cpu_seconds,
    digested,
    fleet,
    in_rounds,
    warm_up,
)
from benchmarks.hammer import post, send_all
from benchmarks.results import NO_TARGET, Result, main_in_parts
from benchmarks.weather import weather
from core import clock
from core.clock import SECOND

STATIONS = 1_200
TARGET = 4
BARE = "Bare ASGI"
ANSWER = b'{"accepted":1,"reportEvery":60}'


async def at_fixed_rate(port, requests):
    arrivals = [Arrival(number / STATIONS, request) for number, request in enumerate(requests)]
    if failed := len(arrivals) - len(await arrive(port, arrivals)):
        raise SystemExit(f"{failed:,} of {len(arrivals):,} readings were not accepted.")


LOADS = {"without pause": send_all, f"{STATIONS:,} a second": at_fixed_rate}


def requests_of(keys, skies, start, stop):
    """Barograph's requests and InfluxDB's, for each station's readings in that range."""
    parts = {code: sky.part(start, stop) for code, sky in skies.items()}
    ours = ([post(TELEMETRY, body, keys[code]) for body in part.bodies()] for code, part in parts.items())
    lines = ([post(peers.WRITE_PATH, line) for line in part.lines(code)] for code, part in parts.items())
    return list(in_rounds(ours)), list(in_rounds(lines))


def turn(deployment, servers, load, requests, lines):
    """Microseconds a reading, by the name of each process of ours and of each peer."""
    before = cpu_seconds(deployment)
    uvloop.run(load(deployment.ports["gateway"], requests))
    uvloop.run(digested(deployment.settings, 120, VIEWS))
    used = {name: seconds - before[name] for name, seconds in cpu_seconds(deployment).items()}
    for name, own in ((BARE, requests), (peers.INFLUXDB, lines)):
        began = servers[name].cpu_seconds()
        uvloop.run(load(servers[name].port, own))
        used[name] = servers[name].cpu_seconds() - began
    return {name: 1e6 * seconds / len(requests) for name, seconds in used.items()}


def results_of(case, turns, processes):
    ours = median(sum(one[name] for name in processes) for one in turns)
    cost = {name: median(one[name] for one in turns) for name in turns[0]}
    unit, met = "µs a reading", ours <= TARGET * cost[BARE]
    shares = processes if len(processes) > 1 else []
    return [
        Result(case, unit, ours, f"at most {TARGET} times", met, BARE, cost[BARE]),
        Result(case, unit, ours, NO_TARGET, True, peers.INFLUXDB, cost[peers.INFLUXDB]),
        *(Result(f"{case}: the {name} process", unit, cost[name], NO_TARGET, True) for name in shares),
    ]


def measure(size: str, quick: bool) -> list[Result]:
    # A full turn at the fixed rate outlasts the longest time between two checkpoints.
    rounds, repeats = (5, 1) if quick else (25, 3)
    total = 1 + rounds * repeats * len(LOADS)
    with fleet(size, STATIONS + 1) as (deployment, keys), peers.influxdb() as (influx, folder):
        (folder / "answer.json").write_bytes(ANSWER)
        with started([sys.executable, "-m", "benchmarks.bare", folder / "answer.json"]) as bare:
            uvloop.run(warm_up(deployment, *keys.popitem()))
            start = (clock.now() // SECOND - total) * SECOND
            skies = {code: weather(seed, start, SECOND, total) for seed, code in enumerate(keys)}
            run = partial(turn, deployment, {BARE: bare, peers.INFLUXDB: influx})
            # Each station's first reading loads its key and its state, and is not counted.
            run(send_all, *requests_of(keys, skies, 0, 1))
            turns = defaultdict(list)
            for first, name in zip(range(1, total, rounds), [*LOADS] * repeats, strict=True):
                turns[name].append(run(LOADS[name], *requests_of(keys, skies, first, first + rounds)))
        uvloop.run(check_stored(deployment.settings, STATIONS * total + 1))
        peers.check_influx_count(influx, STATIONS * total)
    return [
        result
        for name, own in turns.items()
        for result in results_of(f"Single readings {name}, {size}", own, list(deployment.roles))
    ]


if __name__ == "__main__":
    main_in_parts({size: partial(measure, size) for size in SIZES})
