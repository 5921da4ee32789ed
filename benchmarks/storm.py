"""Simulates the load during a storm: 1,200 stations send single readings at a rate that rises from 20 to 600
to 1,200 a second, and then holds for a minute.

Requests follow a fixed schedule, and latency is measured from the scheduled time. A request that does not get
a 202 is an error. An accepted reading that is missing from history afterwards is lost.

There are also 400 probe stations. Every 0.2 seconds the next one sends its only reading, and the API is
polled until it returns that reading. The probe also queries the API before it sends, so the measured delay
includes evicting that empty response from the cache.

Each station has its own location, and there are no other locations. The benchmark runs in two modes.
`embedded` is one Barograph process on SQLite. `cluster` is three Barograph processes on Postgres, Kafka,
Redis and Elasticsearch, with one broker that syncs every message and two partitions per topic. The load
generator and those servers share the machine with Barograph.

If a target is missed, the run is repeated with half the stations and half the rate, to find the load that
this machine can sustain.
"""

import asyncio
import time
from functools import partial

import numpy as np
import uvloop

from benchmarks.results import NO_TARGET, Result, main_in_parts
from benchmarks.support.closed_loop import post
from benchmarks.support.installation import (
    MODES,
    TELEMETRY_PATH,
    VIEWS,
    cpu_seconds,
    cpu_since,
    running_installation,
    seconds_until_visible,
    stored_readings,
    wait_for_checkpoints,
    warm_up,
)
from benchmarks.support.open_loop import ScheduledRequest, send_on_schedule
from benchmarks.support.synthetic_weather import generate_series
from core import clock
from core.clock import SECOND
from tests.support.deployment import open_client

# Rates are in readings a second. A run has as many stations as its peak rate.
PEAK_RATES = (1200, 600, 300)
INITIAL_RATE = 20
# There are enough probe stations that each has to report only once.
PROBES = 400
PROBE_INTERVAL_SECONDS = 0.2


def due_times(peak, hold_seconds):
    """Returns the scheduled time of each request, in seconds from the start. The rate changes linearly
    between stages.
    """
    stage_seconds = max(1, hold_seconds // 20)
    stage_ends = np.cumsum([0, stage_seconds, stage_seconds, stage_seconds, stage_seconds, hold_seconds])
    # The rate is sampled once a millisecond.
    sample_times = np.arange(stage_ends[-1] * 1000) / 1000
    rates = np.interp(sample_times, stage_ends, [INITIAL_RATE, INITIAL_RATE, peak / 2, peak / 2, peak, peak])
    cumulative_requests = np.cumsum(rates) / 1000
    return np.interp(np.arange(int(cumulative_requests[-1])), cumulative_requests, sample_times).tolist()


def schedule_requests(keys, hold_seconds):
    """Builds the scheduled requests, from one API key for each station. The stations send in rotation, and
    each station's readings are timestamped one second apart.
    """
    times = due_times(len(keys), hold_seconds)
    rounds = len(times) // len(keys) + 1
    start = clock.now() // SECOND * SECOND
    bodies = [generate_series(seed, start, SECOND, rounds).bodies() for seed in range(len(keys))]
    slots = (divmod(number, len(keys)) for number in range(len(times)))
    return [
        ScheduledRequest(due, post(TELEMETRY_PATH, bodies[station][round_number], keys[station]))
        for due, (round_number, station) in zip(times, slots, strict=True)
    ]


async def load_and_probe(deployment, requests, probe_keys):
    """Sends the requests while the probe stations, given as (station id, API key), report one by one.

    Returns the latencies of the accepted requests, and each probe's (seconds until visible, was accepted).
    """
    load = asyncio.create_task(send_on_schedule(deployment.ports["gateway"], requests))
    async with open_client(deployment.url) as client:
        probes = []
        for station_id, key in probe_keys:
            if load.done():
                break
            probes.append(asyncio.create_task(seconds_until_visible(client, station_id, key)))
            await asyncio.sleep(PROBE_INTERVAL_SECONDS)
        return await load, await asyncio.gather(*probes)


def storm(mode, peak, hold_seconds):
    # The `+ 1` is a station that sends only the warm-up reading.
    with running_installation(mode, peak + PROBES + 1) as (deployment, keys):
        first, *others = keys.items()
        uvloop.run(warm_up(deployment, *first))
        requests = schedule_requests([key for _, key in others[:peak]], hold_seconds)
        before, generator_before = cpu_seconds(deployment), time.process_time()
        latencies, probes = uvloop.run(load_and_probe(deployment, requests, others[peak:]))
        generator_cpu = time.process_time() - generator_before
        # `VIEWS` names the workers that derive tables from the readings.
        uvloop.run(wait_for_checkpoints(deployment.settings, seconds=120, consumers=VIEWS))
        cpu = sum(cpu_since(deployment, before).values())
        stored = uvloop.run(stored_readings(deployment.settings))

    if not latencies:
        raise SystemExit("No reading of the storm was accepted.")
    error_percent = 100 * (1 - len(latencies) / len(requests))
    # The 1 is the warm-up reading.
    accepted = len(latencies) + sum(was_accepted for _, was_accepted in probes) + 1
    lost = max(0, accepted - stored)
    visible_ms = 1000 * sorted(seconds for seconds, _ in probes)[len(probes) * 99 // 100]
    p95, p99 = (1000 * np.percentile(latencies, [95, 99])).tolist()
    case = f"{peak:,} a second, {mode}"
    return [
        Result(f"{case}: p95", "ms", p95, "under 50", p95 < 50),
        Result(f"{case}: p99", "ms", p99, "under 150", p99 < 150),
        Result(f"{case}: errors", "%", error_percent, "under 0.1", error_percent < 0.1),
        Result(f"{case}: lost", "readings", lost, "none", not lost),
        Result(f"{case}: visible after (p99)", "ms", visible_ms, "under 1,000", visible_ms < 1000),
        Result(f"{case}: our CPU", "µs a reading", 1e6 * cpu / accepted, NO_TARGET, True),
        Result(
            f"{case}: the generator's CPU", "µs a reading", 1e6 * generator_cpu / accepted, NO_TARGET, True
        ),
    ]


def measure(mode: str, quick: bool) -> list[Result]:
    results = []
    for peak in PEAK_RATES[:1] if quick else PEAK_RATES:
        results += (latest := storm(mode, peak, 10 if quick else 60))
        if all(result.met for result in latest):
            break
    return results


if __name__ == "__main__":
    main_in_parts({mode: partial(measure, mode) for mode in MODES})
