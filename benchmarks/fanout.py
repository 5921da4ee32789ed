"""Measures how long one official warning takes to be queued for 100,000 subscribers, what memory that needs,
and how much it delays a station's readings.

Each subscriber has a webhook, which a bare ASGI app answers, so sending competes with queueing. They are all
in one city, and then spread over 1,000 towns; each result is the worse of the two. The baseline for the time
is one SQL statement that copies a row for each of them. The baseline for a reading's delay is the same server
before the warning.
"""

import asyncio
import re
import sys
import time
from functools import partial
from pathlib import Path
from statistics import quantiles
from tempfile import NamedTemporaryFile

import uvloop
from sqlalchemy import func, select, text

from barograph.admin.installation import open_without_setup
from benchmarks.results import NO_TARGET, Result, main_in_parts
from benchmarks.support.installation import MODES, running_installation, warm_up
from benchmarks.support.processes import run_server
from core import clock
from core.clock import HOUR
from core.database import rows
from core.weather.alerts import Severity
from core.weather.warnings.bulletins import Bulletin, Hazard, to_messages
from stores.alerts import events, subscriptions, zones
from stores.deliveries import endpoints, fanout, queue
from stores.deliveries.endpoints import Endpoint
from tests.support.deployment import open_client

TOWN_COUNTS = (1, 1000)
TARGET_SECONDS = 10
TARGET_GROWTH_MB = 100
# A reading counts as delayed if it takes this much longer to be acknowledged, or to be visible.
TARGET_DELAY_MS = 100
ZONE = "BENCHMARK"
QUIET_SECONDS = 5
READING_INTERVAL_SECONDS = 0.02
POLL_SECONDS = 0.1
CONDITIONS = "subscription ($id: ID!) { conditions(locationId: $id) { pressure } }"
COPY_ROWS = (
    "INSERT INTO deliveries SELECT endpoints.id, 0 FROM alert_subscriptions"
    ' JOIN endpoints ON endpoints."user" = alert_subscriptions."user"'
)


def add_subscribers(connection, count, towns, url):
    users = [f"user-{number}" for number in range(count)]
    saved = [(user, towns[n % len(towns)], "MINOR", "OFFICIAL", 0) for n, user in enumerate(users)]
    rows.put(connection, subscriptions.subscriptions, saved)
    rows.put(
        connection, endpoints.endpoints, [Endpoint(user, user, url, b"s" * 32, None, 0, 0) for user in users]
    )
    for town in towns:
        zones.put(connection, town, zones.OPERATOR, [ZONE])


def seconds_to_copy_rows(connection):
    began = time.perf_counter()
    connection.execute(text(COPY_ROWS))
    seconds = time.perf_counter() - began
    connection.execute(queue.queue.delete())
    return seconds


def is_queued(connection, towns):
    raised = connection.scalar(select(func.count()).select_from(events.events))
    return raised >= towns and not fanout.has_work(connection)


def memory_mb(pid, field):
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


async def send_readings(client, code, key, delays):
    """Sends readings in turn, and appends the milliseconds until each is acknowledged and visible."""
    # The client ends any request that lasts a minute, so each subscription serves only a few readings.
    while True:
        async with client.subscription(CONDITIONS, id=code) as next_event:
            await next_event()
            for pressure in (1000 + step / 100 for step in range(50)):
                began = time.perf_counter()
                if (await client.report(key, {"pressure": pressure})).status != 202:
                    raise SystemExit("A reading was not accepted.")
                acknowledged = time.perf_counter()
                while (await next_event())["conditions"]["pressure"] != pressure:
                    pass
                delays.append((1000 * (acknowledged - began), 1000 * (time.perf_counter() - began)))
                await asyncio.sleep(READING_INTERVAL_SECONDS)


async def run(deployment, keys, count, url, mode):
    code, key = keys.popitem()
    await warm_up(deployment, code, key)
    pid = deployment.processes.get("workers", deployment.processes["gateway"]).pid
    async with open_without_setup(deployment.settings) as connections, open_client(deployment.url) as client:
        read, write = connections.database.read, connections.database.write
        await write(add_subscribers, count, list(keys), url)
        copy_seconds = await write(seconds_to_copy_rows)
        await asyncio.sleep(QUIET_SECONDS)
        delays = []
        sending = asyncio.create_task(send_readings(client, code, key, delays))
        await asyncio.sleep(QUIET_SECONDS)

        # This resets the process's peak memory to its current size.
        await asyncio.to_thread(Path(f"/proc/{pid}/clear_refs").write_text, "5")
        memory_before, quiet_count, now = memory_mb(pid, "VmRSS"), len(delays), clock.now()
        hazard = Hazard("Gale", Severity.SEVERE, "Gale", "office", now, now + HOUR, "x" * 2000, zones=(ZONE,))
        began = time.perf_counter()
        await connections.log.append(to_messages([Bulletin("gale", now, hazards=(hazard,), zones=(ZONE,))]))
        while not await read(is_queued, len(keys)):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        queued_seconds, queueing_count = time.perf_counter() - began, len(delays)
        while await read(queue.next_due, [False, True]):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        sent_seconds, growth = time.perf_counter() - began, memory_mb(pid, "VmHWM") - memory_before
        if sending.done():
            sending.result()
        sending.cancel()

    results = [
        Result(
            f"Warning queued for {count:,} subscribers, {mode}",
            "s",
            queued_seconds,
            f"under {TARGET_SECONDS} s",
            queued_seconds < TARGET_SECONDS,
            "One SQL statement",
            copy_seconds,
        ),
        Result(f"Warning sent to {count:,} subscribers, {mode}", "s", sent_seconds, NO_TARGET, True),
        Result(
            f"Peak memory growth, {mode}",
            "MB",
            growth,
            f"under {TARGET_GROWTH_MB} MB",
            growth < TARGET_GROWTH_MB,
        ),
    ]
    phases = (delays[quiet_count:queueing_count], delays[queueing_count:])
    for column, stage in enumerate(("acknowledged", "visible")):
        before = p95(delay[column] for delay in delays[:quiet_count])
        ours = max(p95(delay[column] for delay in phase) for phase in phases)
        target, is_met = f"under {TARGET_DELAY_MS} ms more", ours < before + TARGET_DELAY_MS
        name = f"Reading {stage} meanwhile, p95, {mode}"
        results.append(Result(name, "ms", ours, target, is_met, "Before the warning", before))
    return results


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]


def measure(mode: str, quick: bool) -> list[Result]:
    runs = []
    overrides = {"delivery_allowed_networks": ["127.0.0.1"], "rate_limit_station": "off"}
    for towns in TOWN_COUNTS:
        with (
            NamedTemporaryFile() as answer,
            run_server([sys.executable, "-m", "benchmarks.peers.bare_asgi", answer.name]) as receiver,
            running_installation(mode, towns + 1, **overrides) as (deployment, keys),
        ):
            count = 10_000 if quick else 100_000
            runs.append(uvloop.run(run(deployment, keys, count, receiver.url, mode)))
    return [max(results, key=lambda result: result.ours) for results in zip(*runs, strict=True)]


if __name__ == "__main__":
    main_in_parts({mode: partial(measure, mode) for mode in MODES})
