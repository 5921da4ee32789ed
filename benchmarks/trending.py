"""Times an uncached query for the 100 most requested GraphQL operation names of the last 30 days.

The baseline computes the same ranking from a table with one row per request. The script also times the
dict increment with which the gateway counts a request that it answers from its cache.

Usage: python -m benchmarks.trending [POSTGRES_URL]. The URL must point to an empty database.
"""

import asyncio
import random
import sys
import time
import timeit
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sqlalchemy import BigInteger, Column, Connection, MetaData, Table, func, select

from core import clock
from core.connections import Connections
from core.database import migrate, rows
from core.database.base import Database, Key
from core.events.traffic import Totals, TrendKind
from core.settings import Settings
from gateway.observability.traffic import TrafficCounter
from stores import trending
from stores.trending import DAYS, Trend

NAMES = [f"Operation{number}" for number in range(10_000)]
ROUNDS = 9

baseline_table = Table(
    "requests",
    MetaData(),
    Column("id", BigInteger, primary_key=True),
    Column("time", BigInteger),
    Column("name", Key),
)


async def fill(database: Database, now: int, max_stored_names_per_day: int) -> int:
    """Adds 31 days of requests and returns their number. Every name occurs every day, and the first names
    occur far more often.
    """
    rng, requests = random.Random(1), 0
    weights = [1 / rank for rank in range(1, len(NAMES) + 1)]
    await database.write(baseline_table.create)
    for day in range(31):
        timestamp, names = now - day * clock.DAY, NAMES + rng.choices(NAMES, weights, k=20_000)
        await database.write(
            trending.add,
            [Totals(str(day), timestamp, TrendKind.OPERATION, Counter(names))],
            now,
            max_stored_names_per_day,
        )
        await database.write(
            rows.put, baseline_table, [(id, timestamp, name) for id, name in enumerate(names, requests)]
        )
        requests += len(names)
    await database.write(lambda connection: connection.exec_driver_sql("ANALYZE").close())
    return requests


async def timed(database: Database, query: Callable[[Connection], list[Trend]]) -> tuple[float, list[Trend]]:
    """Returns the query's duration in milliseconds, and its result."""
    began = time.perf_counter()
    trends = await database.read_heavy(query)
    return (time.perf_counter() - began) * 1000, trends


async def main(settings: Settings) -> None:
    connections, now = Connections(settings), clock.now()
    database, since = connections.database, DAYS.window_start(30, now)
    await database.write(migrate.upgrade)
    requests = await fill(database, now, settings.trending_names_per_day)
    baseline_query = (
        select(baseline_table.c.name, func.count())
        .where(baseline_table.c.time >= since)
        .group_by(baseline_table.c.name)
    )
    baseline_query = baseline_query.order_by(func.count().desc(), baseline_table.c.name).limit(100)
    ours, baseline_times = [], []
    for _ in range(ROUNDS):
        milliseconds, trends = await timed(
            database, lambda c: trending.top(c, TrendKind.OPERATION, DAYS, since, now, 100)
        )
        ours.append(milliseconds)
        milliseconds, expected = await timed(
            database, lambda c: [Trend(*row) for row in c.execute(baseline_query)]
        )
        baseline_times.append(milliseconds)
        assert trends == expected
    await connections.close()
    print(
        f"top 100 of {len(NAMES):,} names over 30 days: {median(ours):.0f} ms (best {min(ours):.0f}), "
        f"{median(ours) / median(baseline_times):.2f} times the {median(baseline_times):.0f} ms "
        f"of counting {requests:,} rows"
    )


def time_one_count() -> None:
    # `key` is the key that a request is counted under: its operation name and the location id that it looked
    # up. A cached response stores this key, so the key is already known and only the increment is timed.
    variables = {"counts": TrafficCounter({}, max_name_length=200).counts, "key": ("Home", "2643743")}
    seconds = min(timeit.repeat("counts[key] += 1", globals=variables, number=100_000)) / 100_000
    print(f"counting a request answered from the cache: {seconds * 1e9:.0f} ns")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        asyncio.run(main(Settings(data=Path(folder), database_url=next(iter(sys.argv[1:]), None))))
    time_one_count()
