"""Single readings from 1,200 stations, rising from 20 to 600 to 1,200 a second, held for a minute.

Requests are due at fixed times, and their latency counts from then. One without a 202 is an error, and an
accepted reading that history lacks afterwards is lost. Five times a second one more station reports, and the
API is asked until it shows that reading; its empty answer was put in the cache just before. Each station has
a site of its own, and there are no other places. The cluster is three processes on all four servers, with one
broker that syncs every message and two partitions to a topic. The generator and the servers share the machine
with us. Where a target is missed, the storm is run again with half the stations and half the rate, to find
what this machine does carry.
"""

import asyncio
import time
from functools import partial

import numpy as np
import uvloop

from benchmarks.arrivals import Arrival, arrive
from benchmarks.fleet import (
    SIZES,
    TELEMETRY,
    VIEWS,
    cpu_seconds,
    cpu_since,
    digested,
    fleet,
    seconds_until_shown,
    stored_readings,
    warm_up,
)
from benchmarks.hammer import post
from benchmarks.results import NO_TARGET, Result, main_in_parts
from benchmarks.weather import weather
from core import clock
from core.clock import SECOND
from tests.system.deployment import client_of

PEAKS = (1200, 600, 300)
CALM = 20
# Enough that none reports again before its last reading has shown.
PROBES = 400
PROBE_EVERY = 0.2


def due_times(peak, hold):
    """The seconds from the start at which requests are due. The rate moves evenly between the stages."""
    step = max(1, hold // 20)
    ends = np.cumsum([0, step, step, step, step, hold])
    milliseconds = np.arange(ends[-1] * 1000) / 1000
    rates = np.interp(milliseconds, ends, [CALM, CALM, peak / 2, peak / 2, peak, peak])
    so_far = np.cumsum(rates) / 1000
    return np.interp(np.arange(int(so_far[-1])), so_far, milliseconds).tolist()


def arrivals_of(keys, hold):
    """The stations take turns, and each one's readings are a second apart."""
    times = due_times(len(keys), hold)
    rounds = len(times) // len(keys) + 1
    start = clock.now() // SECOND * SECOND
    bodies = [weather(seed, start, SECOND, rounds).bodies() for seed in range(len(keys))]
    turns = (divmod(number, len(keys)) for number in range(len(times)))
    return [
        Arrival(due, post(TELEMETRY, bodies[station][turn], keys[station]))
        for due, (turn, station) in zip(times, turns, strict=True)
    ]


async def load_and_probe(deployment, arrivals, probe_keys):
    load = asyncio.create_task(arrive(deployment.ports["gateway"], arrivals))
    async with client_of(deployment.url) as client:
        probes = []
        for code, key in probe_keys:
            if load.done():
                break
            probes.append(asyncio.create_task(seconds_until_shown(client, code, key)))
            await asyncio.sleep(PROBE_EVERY)
        return await load, await asyncio.gather(*probes)


def storm(size, peak, hold):
    with fleet(size, peak + PROBES + 1) as (deployment, keys):
        first, *others = keys.items()
        uvloop.run(warm_up(deployment, *first))
        arrivals = arrivals_of([key for _, key in others[:peak]], hold)
        before, own_before = cpu_seconds(deployment), time.process_time()
        latencies, probes = uvloop.run(load_and_probe(deployment, arrivals, others[peak:]))
        own_cpu = time.process_time() - own_before
        uvloop.run(digested(deployment.settings, 120, VIEWS))
        cpu = sum(cpu_since(deployment, before).values())
        stored = uvloop.run(stored_readings(deployment.settings))

    if not latencies:
        raise SystemExit("No reading of the storm was accepted.")
    errors = 100 * (1 - len(latencies) / len(arrivals))
    accepted = len(latencies) + sum(taken for _, taken in probes) + 1
    lost = max(0, accepted - stored)
    shown = 1000 * sorted(seconds for seconds, _ in probes)[len(probes) * 99 // 100]
    p95, p99 = (1000 * np.percentile(latencies, [95, 99])).tolist()
    case = f"{peak:,} a second, {size}"
    return [
        Result(f"{case}: p95", "ms", p95, "under 50", p95 < 50),
        Result(f"{case}: p99", "ms", p99, "under 150", p99 < 150),
        Result(f"{case}: errors", "%", errors, "under 0.1", errors < 0.1),
        Result(f"{case}: lost", "readings", lost, "none", not lost),
        Result(f"{case}: visible after (p99)", "ms", shown, "under 1,000", shown < 1000),
        Result(f"{case}: our CPU", "µs a reading", 1e6 * cpu / accepted, NO_TARGET, True),
        Result(f"{case}: the generator's CPU", "µs a reading", 1e6 * own_cpu / accepted, NO_TARGET, True),
    ]


def measure(size: str, quick: bool) -> list[Result]:
    results = []
    for peak in PEAKS[:1] if quick else PEAKS:
        results += (latest := storm(size, peak, 10 if quick else 60))
        if all(one.met for one in latest):
            break
    return results


if __name__ == "__main__":
    main_in_parts({size: partial(measure, size) for size in SIZES})
