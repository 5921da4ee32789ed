"""Measures how fast Barograph ingests batches of readings, in embedded mode (one process on SQLite) and in
cluster mode.

It sends 600,000 seven-field readings: 60 from each of 10,000 stations, or 1,000 from each of 600. The time
runs from the first request until the `history` worker has stored every reading and committed its offsets,
while all other workers run too. The cluster is three Barograph processes on Postgres, Kafka, Redis and
Elasticsearch, as in the `storm` benchmark.

The baseline inserts the same readings into an empty table of the same database, one row each, with a primary
key of station and time. It uses COPY on Postgres and a single transaction on SQLite. It does not parse,
validate or log the readings, and maintains no hourly or daily summaries, current conditions or alerts.
"""

import sqlite3
import time
from contextlib import closing
from functools import partial

import msgspec
import uvloop

from benchmarks.results import NO_TARGET, Result, main_in_parts
from benchmarks.support.closed_loop import post, send_all
from benchmarks.support.installation import (
    MODES,
    TELEMETRY_PATH,
    check_stored,
    cpu_seconds,
    cpu_since,
    running_installation,
    wait_for_checkpoints,
    warm_up,
)
from benchmarks.support.synthetic_weather import FIELDS, generate_series
from core import clock
from core.clock import MINUTE
from core.connections import DATABASE_FILE
from tests.support.fixtures import postgres_connection

TOTAL_READINGS, QUICK_TOTAL_READINGS = 600_000, 90_000
BATCH_SIZES = (60, 1000)
SENDERS = 32
TARGET_READINGS_PER_SECOND = 30_000
BULK_TABLE = (
    f"CREATE TABLE bulk (station text, time bigint, {', '.join(f'{field} float' for field in FIELDS)},"
    " PRIMARY KEY (station, time))"
)


async def seconds_to_copy(url, rows):
    async with postgres_connection(url) as connection:
        await connection.execute(BULK_TABLE)
        began = time.perf_counter()
        await connection.copy_records_to_table("bulk", records=rows)
        return time.perf_counter() - began


def seconds_to_insert(file, rows):
    with closing(sqlite3.connect(file)) as database:
        database.execute(BULK_TABLE)
        began = time.perf_counter()
        database.executemany(f"INSERT INTO bulk VALUES (?, ?{', ?' * len(FIELDS)})", rows)
        database.commit()
        return time.perf_counter() - began


def bulk_rate(settings, weather_by_station):
    """Returns the baseline's rate, in readings per second."""
    rows = [
        (code, timestamp, *values)
        for code, series in weather_by_station.items()
        for timestamp, values in zip(series.times.tolist(), series.values.tolist(), strict=True)
    ]
    if settings.database_url:
        return len(rows) / uvloop.run(seconds_to_copy(settings.database_url, rows))
    return len(rows) / seconds_to_insert(settings.data / DATABASE_FILE, rows)


def measure(mode: str, batch_size: int, quick: bool) -> list[Result]:
    total = QUICK_TOTAL_READINGS if quick else TOTAL_READINGS
    station_count = total // batch_size
    # The extra station sends one reading as a warm-up.
    with running_installation(mode, station_count + 1) as (deployment, keys_by_station_code):
        settings = deployment.settings
        uvloop.run(warm_up(deployment, *keys_by_station_code.popitem()))
        start = (clock.now() // MINUTE - batch_size) * MINUTE
        weather_by_station = {
            code: generate_series(seed, start, MINUTE, batch_size)
            for seed, code in enumerate(keys_by_station_code)
        }
        requests = [
            post(
                TELEMETRY_PATH,
                msgspec.json.encode(weather_by_station[code].readings()),
                keys_by_station_code[code],
            )
            for code in keys_by_station_code
        ]
        cpu_before, began = cpu_seconds(deployment), time.perf_counter()
        uvloop.run(send_all(deployment.ports["gateway"], requests, SENDERS))
        ended = uvloop.run(wait_for_checkpoints(settings, seconds=600))
        cpu = cpu_since(deployment, cpu_before)
        uvloop.run(check_stored(settings, total + 1))
        deployment.stop()
        bulk = bulk_rate(settings, weather_by_station)
    rate, case = total / (ended - began), f"Batches of {batch_size:,}, {mode}"
    return [
        Result(
            case,
            "readings a second",
            rate,
            f"{TARGET_READINGS_PER_SECOND:,}",
            rate >= TARGET_READINGS_PER_SECOND,
            "A bulk insert",
            bulk,
        ),
        *(
            Result(
                f"{case}: CPU of the {name} process", "µs a reading", 1e6 * seconds / total, NO_TARGET, True
            )
            for name, seconds in cpu.items()
        ),
    ]


if __name__ == "__main__":
    main_in_parts({f"{mode}-{n}": partial(measure, mode, n) for mode in MODES for n in BATCH_SIZES})
