"""Measures the disk space per reading, for stations that report seven fields once a minute, and compares it
with VictoriaMetrics and InfluxDB.

The stations send their readings in order and as fast as the server accepts them, either in batches of an hour
or one at a time. Barograph's result is the growth of all tables and indexes except those of the event log. It
is measured once the workers that maintain the views (tables derived from events) have committed their offsets
past every reading. They must do so within two minutes of the last reading.

Barograph is measured in each of two `MODES`: "embedded" uses only SQLite, and "cluster" uses Postgres, Kafka,
Redis and Elasticsearch.

The two other databases receive the same readings. They are measured after flushing and compacting, without
their write-ahead logs and caches.
"""

import time
from functools import cache, partial

import msgspec
import uvloop

from benchmarks.peers.databases import (
    INFLUXDB,
    VICTORIA_METRICS,
    WRITE_PATH,
    check_influx_count,
    influxdb,
    post_form,
    victoria_metrics,
    victoria_number,
)
from benchmarks.results import NO_TARGET, Result, main_in_parts, print_table
from benchmarks.support.closed_loop import post, send_all
from benchmarks.support.installation import (
    MODES,
    TELEMETRY_PATH,
    VIEWS,
    check_stored,
    interleave,
    running_installation,
    wait_for_checkpoints,
    warm_up,
)
from benchmarks.support.processes import UNREACHABLE_RATE_LIMIT
from benchmarks.support.synthetic_weather import FIELDS, generate_series
from benchmarks.support.table_sizes import table_sizes
from core import clock
from core.clock import DAY, MINUTE, SECOND
from stores.readings import recent
from tests.support.deployment import open_client

# The goal, in bytes per reading.
TARGET_BYTES = 20
CATCH_UP_TIMEOUT_SECONDS = 120
READINGS_PER_DAY = DAY // MINUTE
END = clock.now() // MINUTE * MINUTE - MINUTE
# Each scenario has the readings per request, (stations, days) for a full run, and (stations, days) for a
# quick run.
SCENARIOS = {"batches": (60, (50, 14), (10, 4)), "singles": (1, (60, 3), (24, 1))}
RAW_SERIES_QUERY = f"""query($id: ID!, $from: DateTime!, $to: DateTime!) {{
    station(id: $id) {{ series(from: $from, to: $to, step: RAW) {{ time {" ".join(FIELDS)} }} }}
}}"""


def generate_weather(stations, days):
    """Generates each station's readings. The stations report at different seconds of the minute."""
    start = END - days * DAY
    return [
        generate_series(n, start + n % 60 * SECOND, MINUTE, days * READINGS_PER_DAY) for n in range(stations)
    ]


def request_bodies(series, batch_size):
    if batch_size == 1:
        return series.bodies()
    return (msgspec.json.encode(part.readings()) for part in series.parts(batch_size))


async def check_round_trip(url, code, series):
    """Checks that the API returns the readings of the station `code` exactly as they were sent."""
    async with open_client(url) as client:
        for day in series.parts(READINGS_PER_DAY):
            span = {"from": clock.rfc3339(int(day.times[0])), "to": clock.rfc3339(int(day.times[-1]) + 1)}
            if (await client.query(RAW_SERIES_QUERY, id=code, **span))["station"]["series"] != day.readings():
                raise SystemExit(f"The readings of {code} from {span['from']} did not come back as sent.")


def barograph_growth(mode, all_series, batch_size):
    """Sends the readings to Barograph, and returns the growth of each table in bytes."""
    # The extra station sends one warm-up reading. `keys` maps each station's code to its API key.
    with running_installation(mode, len(all_series) + 1, rate_limit_station=UNREACHABLE_RATE_LIMIT) as (
        deployment,
        keys,
    ):
        settings = deployment.settings
        uvloop.run(warm_up(deployment, *keys.popitem()))
        before = uvloop.run(table_sizes(settings))
        requests = interleave(
            map(partial(post, TELEMETRY_PATH, token=key), request_bodies(series, batch_size))
            for key, series in zip(keys.values(), all_series, strict=True)
        )
        uvloop.run(send_all(deployment.ports["gateway"], requests, len(all_series)))
        uvloop.run(wait_for_checkpoints(settings, CATCH_UP_TIMEOUT_SECONDS, VIEWS))
        after = uvloop.run(table_sizes(settings))
        uvloop.run(check_stored(settings, sum(len(series.times) for series in all_series) + 1))
        uvloop.run(check_round_trip(deployment.url, next(iter(keys)), all_series[0]))
    return {name: grown for name, size in after.items() if (grown := size - before.get(name, 0))}


def settled_bytes(*folders):
    """Returns the total size of the folders, once no file's size has changed for five seconds. Holes in
    sparse files are not counted.
    """
    last = None
    while True:
        try:
            stats = {file: file.stat() for folder in folders for file in folder.rglob("*") if file.is_file()}
        except FileNotFoundError:
            continue
        sizes = {file: min(stat.st_size, 512 * stat.st_blocks) for file, stat in stats.items()}
        if sizes == last:
            return sum(sizes.values())
        last = sizes
        time.sleep(5)


@cache
def measure_peers(stations, days):
    """Returns the bytes per reading of VictoriaMetrics and InfluxDB. Both compact their data, so the request
    size does not affect the result.
    """
    all_series, total = generate_weather(stations, days), stations * days * READINGS_PER_DAY
    hours = (
        [post(WRITE_PATH, b"".join(hour.lines(f"mast-{number}"))) for hour in series.parts(60)]
        for number, series in enumerate(all_series)
    )
    requests, bytes_per_reading = list(interleave(hours)), {}
    with victoria_metrics() as (server, folder):
        uvloop.run(send_all(server.port, requests, connections=4))
        for step in ("force_flush", "force_merge"):
            time.sleep(2)
            post_form(server, f"/internal/{step}")
        bytes_per_reading[VICTORIA_METRICS] = settled_bytes(folder / "data", folder / "indexdb") / total
        query = f"sum(count_over_time(weather_temperature[{days + 1}d]))"
        if (stored := int(victoria_number(server, query, END // SECOND + 3600))) != total:
            raise SystemExit(f"{VICTORIA_METRICS} holds {stored:,} of {total:,} readings.")
    # InfluxDB flushes and compacts this many seconds after the last write.
    with influxdb(flush_after=2, compact_after=3) as (server, folder):
        uvloop.run(send_all(server.port, requests, connections=4))
        bytes_per_reading[INFLUXDB] = settled_bytes(folder / "data") / total
        check_influx_count(server, total)
    return bytes_per_reading


def measure(mode: str, scenario: str, quick: bool) -> list[Result]:
    batch_size, full, short = SCENARIOS[scenario]
    stations, days = short if quick else full
    total = stations * days * READINGS_PER_DAY
    growth = barograph_growth(mode, generate_weather(stations, days), batch_size)
    largest = sorted(growth, key=growth.get, reverse=True)
    shares = [[name, f"{growth[name]:,}", f"{growth[name] / total:.2f}"] for name in largest]
    print_table([["table", "bytes", f"for each of {total:,} readings"], *shares])
    ours, peer_bytes = sum(growth.values()) / total, measure_peers(stations, days)
    case, unit = f"Disk, {scenario}, {mode}", "bytes a reading"
    # A result has the case, the unit, Barograph's value, the target, whether the target is met, and then the
    # other database with its value.
    results = [
        Result(
            case,
            unit,
            ours,
            f"at most {TARGET_BYTES}",
            ours <= TARGET_BYTES,
            INFLUXDB,
            peer_bytes[INFLUXDB],
        ),
        Result(case, unit, ours, NO_TARGET, True, VICTORIA_METRICS, peer_bytes[VICTORIA_METRICS]),
    ]
    # By now every reading has moved from the table of recent readings into a compressed chunk, but Postgres
    # keeps the empty pages of that table's index for reuse.
    if emptied := growth.get(recent.table.name):
        name = f"{case}, without the empty pages of `{recent.table.name}`"
        results.append(Result(name, unit, ours - emptied / total, NO_TARGET, True))
    return results


if __name__ == "__main__":
    main_in_parts(
        {f"{mode}-{scenario}": partial(measure, mode, scenario) for mode in MODES for scenario in SCENARIOS}
    )
