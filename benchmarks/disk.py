"""Bytes on disk for a seven-field reading a minute, beside VictoriaMetrics and InfluxDB.

The stations send their readings in order, in batches of an hour or one at a time, as fast as they are taken.
Ours is the growth of every table but the event log's, with indexes, once each view has checkpointed, which
must be within two minutes of the last reading. The peers get the same readings, and are measured once they
have flushed and compacted them, without their write-ahead logs and caches.
"""

import time
from functools import cache, partial

import msgspec
import uvloop

from benchmarks import peers
from benchmarks.contest import OUT_OF_REACH
from benchmarks.fleet import SIZES, TELEMETRY, VIEWS, check_stored, digested, fleet, in_rounds, warm_up
from benchmarks.hammer import post, send_all
from benchmarks.results import NO_TARGET, Result, main_in_parts, print_table
from benchmarks.table_sizes import table_sizes
from benchmarks.weather import FIELDS, weather
from core import clock
from core.clock import DAY, MINUTE, SECOND
from stores.readings import recent
from tests.system.deployment import client_of

TARGET = 20
WITHIN_SECONDS = 120
A_DAY = DAY // MINUTE
END = clock.now() // MINUTE * MINUTE - MINUTE
# Readings in a request, then stations and days: in a full run, and in a quick one.
WAYS = {"batches": (60, (50, 14), (10, 4)), "singles": (1, (60, 3), (24, 1))}
RAW = f"""query($id: ID!, $from: DateTime!, $to: DateTime!) {{
    station(id: $id) {{ series(from: $from, to: $to, step: RAW) {{ time {" ".join(FIELDS)} }} }}
}}"""


def skies_of(stations, days):
    """Each station reports at a second of its own."""
    start = END - days * DAY
    return [weather(n, start + n % 60 * SECOND, MINUTE, days * A_DAY) for n in range(stations)]


def bodies_of(sky, together):
    if together == 1:
        return sky.bodies()
    return (msgspec.json.encode(part.readings()) for part in sky.parts(together))


async def check_answers(url, code, sky):
    async with client_of(url) as client:
        for day in sky.parts(A_DAY):
            span = {"from": clock.rfc3339(int(day.times[0])), "to": clock.rfc3339(int(day.times[-1]) + 1)}
            if (await client.query(RAW, id=code, **span))["station"]["series"] != day.readings():
                raise SystemExit(f"The readings of {code} from {span['from']} did not come back as sent.")


def our_growth(size, skies, together):
    """In bytes, by table."""
    with fleet(size, len(skies) + 1, rate_limit_station=OUT_OF_REACH) as (deployment, keys):
        settings = deployment.settings
        uvloop.run(warm_up(deployment, *keys.popitem()))
        before = uvloop.run(table_sizes(settings))
        requests = in_rounds(
            map(partial(post, TELEMETRY, token=key), bodies_of(sky, together))
            for key, sky in zip(keys.values(), skies, strict=True)
        )
        uvloop.run(send_all(deployment.ports["gateway"], requests, len(skies)))
        uvloop.run(digested(settings, WITHIN_SECONDS, VIEWS))
        after = uvloop.run(table_sizes(settings))
        uvloop.run(check_stored(settings, sum(len(sky.times) for sky in skies) + 1))
        uvloop.run(check_answers(deployment.url, next(iter(keys)), skies[0]))
    return {name: grown for name, now in after.items() if (grown := now - before.get(name, 0))}


def settled_bytes(*folders):
    """Once their files have stayed the same for five seconds. Holes in sparse files do not count."""
    last = None
    while True:
        try:
            found = {file: file.stat() for one in folders for file in one.rglob("*") if file.is_file()}
        except FileNotFoundError:
            continue
        sizes = {file: min(stat.st_size, 512 * stat.st_blocks) for file, stat in found.items()}
        if sizes == last:
            return sum(sizes.values())
        last = sizes
        time.sleep(5)


@cache
def peers_bytes(stations, days):
    """For each reading. Both compact what they hold, so the size of the requests makes no difference."""
    skies, total = skies_of(stations, days), stations * days * A_DAY
    hours = (
        [post(peers.WRITE_PATH, b"".join(hour.lines(f"mast-{number}"))) for hour in sky.parts(60)]
        for number, sky in enumerate(skies)
    )
    requests, found = list(in_rounds(hours)), {}
    with peers.victoria_metrics() as (server, folder):
        uvloop.run(send_all(server.port, requests, 4))
        for step in ("force_flush", "force_merge"):
            time.sleep(2)
            peers.fetch(server, f"/internal/{step}")
        found[peers.VICTORIA_METRICS] = settled_bytes(folder / "data", folder / "indexdb") / total
        query = f"sum(count_over_time(weather_temperature[{days + 1}d]))"
        if (stored := int(peers.victoria_number(server, query, END // SECOND + 3600))) != total:
            raise SystemExit(f"{peers.VICTORIA_METRICS} holds {stored:,} of {total:,} readings.")
    with peers.influxdb(flush_after=2, compact_after=3) as (server, folder):
        uvloop.run(send_all(server.port, requests, 4))
        found[peers.INFLUXDB] = settled_bytes(folder / "data") / total
        peers.check_influx_count(server, total)
    return found


def measure(size: str, way: str, quick: bool) -> list[Result]:
    together, full, short = WAYS[way]
    stations, days = short if quick else full
    total = stations * days * A_DAY
    growth = our_growth(size, skies_of(stations, days), together)
    largest = sorted(growth, key=growth.get, reverse=True)
    shares = [[name, f"{growth[name]:,}", f"{growth[name] / total:.2f}"] for name in largest]
    print_table([["table", "bytes", f"for each of {total:,} readings"], *shares])
    ours, theirs = sum(growth.values()) / total, peers_bytes(stations, days)
    case, unit = f"Disk, {way}, {size}", "bytes a reading"
    results = [
        Result(case, unit, ours, f"at most {TARGET}", ours <= TARGET, peers.INFLUXDB, theirs[peers.INFLUXDB]),
        Result(case, unit, ours, NO_TARGET, True, peers.VICTORIA_METRICS, theirs[peers.VICTORIA_METRICS]),
    ]
    # Every reading is in a chunk by now, but Postgres keeps the pages of this table's index for reuse.
    if emptied := growth.get(recent.table.name):
        name = f"{case}, without the empty pages of `{recent.table.name}`"
        results.append(Result(name, unit, ours - emptied / total, NO_TARGET, True))
    return results


if __name__ == "__main__":
    main_in_parts({f"{size}-{way}": partial(measure, size, way) for size in SIZES for way in WAYS})
