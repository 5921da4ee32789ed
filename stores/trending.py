"""Exact counts of requested operations, requested locations and hashtags, and the rankings made from them.

A name is what is counted: an operation's name, a location id or a hashtag. Counts are stored in buckets of a
minute, an hour and a day, and each event is counted once. A bucket stores every name, because storing only
its top 100 would lose the names that are steadily popular over a longer window.
"""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from cachetools import TTLCache
from sqlalchemy import BigInteger, Column, Connection, Table, cast, func, select

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.connections import Connections, redis_may_fail
from core.database import rows
from core.database.base import Key, metadata
from core.events.traffic import Totals, TrafficEvent, TrendKind
from stores import archive, locations
from stores.locations import points

logger = logging.getLogger(__name__)

# The most names in a ranking.
MAX_K = 100
CACHED_FOR = SECOND

# This many of the previous day's top names are exempt from the daily cap on distinct names, so that a flood
# of invented names just after midnight cannot crowd them out.
EXEMPT_NAMES = 1_000

Counts = Counter[tuple[TrendKind, Millis, str]]
"""Counts keyed by kind, minute and name."""


class Granularity(NamedTuple):
    """One bucket size (minute, hour or day), with its table."""

    table: Table
    bucket_size: Millis
    retention: Millis
    longest_window: int
    """The most buckets that a ranking may cover."""

    def bucket_of(self, time: Millis) -> Millis:
        return time - time % self.bucket_size

    def window_start(self, length: int, now: Millis) -> Millis:
        """Returns the start of a window of `length` complete buckets plus the current, incomplete one.

        The current bucket is extra, so that a window is never shorter than its stated length.
        """
        return self.bucket_of(now) - length * self.bucket_size


def _counts_table(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("kind", Key, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("name", Key, primary_key=True),
        Column("total", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )


MINUTES = Granularity(_counts_table("trending_minutes"), MINUTE, 61 * MINUTE, 59)
HOURS = Granularity(_counts_table("trending_hours"), HOUR, 25 * HOUR, 23)
DAYS = Granularity(_counts_table("trending_days"), DAY, 31 * DAY, 30)
GRANULARITIES = (MINUTES, HOURS, DAYS)

# The number of different rankings that can be requested.
_WINDOW_COUNT = len(TrendKind) * sum(granularity.longest_window for granularity in GRANULARITIES)

# The digests of the events that have been counted, for deduplication.
counted_events = Table(
    "trending_counted",
    metadata,
    Column("digest", Key, primary_key=True),
    Column("counted_at", BigInteger, nullable=False, index=True),
    sqlite_with_rowid=False,
)


class Trend(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    count: int


class Rankings:
    """Provides each window's top 100, cached for one second in Redis or, without Redis, in this process."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._in_flight: dict[str, asyncio.Task[tuple[list[Trend], int]]] = {}
        self._recent: TTLCache[str, list[Trend]] = TTLCache(_WINDOW_COUNT, CACHED_FOR / SECOND)

    async def get(
        self,
        kind: TrendKind,
        granularity: Granularity,
        length: int,
        now: Millis,
        on_rows_read: Callable[[int], None] = lambda _: None,
    ) -> list[Trend]:
        """Returns the ranking for the last `length` buckets.

        Unless it was cached in this process, `on_rows_read` is called with the number of SQL rows read.
        """
        since = granularity.window_start(length, now)
        namespace = self._connections.settings.namespace
        key = f"{namespace}:trending:{kind}:{granularity.bucket_size}:{length}:{since}"
        if (recent := self._recent.get(key)) is not None:
            return recent
        # Concurrent callers share one query (single-flight).
        if key not in self._in_flight:
            task = self._in_flight[key] = asyncio.create_task(self._load(key, kind, granularity, since, now))
            task.add_done_callback(lambda _: self._in_flight.pop(key))
        ranking, row_count = await asyncio.shield(self._in_flight[key])
        on_rows_read(row_count)
        return ranking

    async def _load(
        self, key: str, kind: TrendKind, granularity: Granularity, since: Millis, now: Millis
    ) -> tuple[list[Trend], int]:
        available_redis = None
        if redis := self._connections.redis:
            with redis_may_fail("read a cached ranking"):
                if cached := await redis.get(key):
                    return msgspec.json.decode(cached, type=list[Trend]), 0
                available_redis = redis
        ranking, row_count = await self._connections.database.read_heavy(
            _top_with_row_count, kind, granularity, since, now, MAX_K
        )
        if available_redis:
            with redis_may_fail("cache a ranking"):
                await available_redis.set(key, msgspec.json.encode(ranking), px=CACHED_FOR)
                return ranking, row_count
        self._recent[key] = ranking
        return ranking, row_count


def top(
    connection: Connection, kind: TrendKind, granularity: Granularity, since: Millis, until: Millis, k: int
) -> list[Trend]:
    """Returns the `k` highest totals over the buckets that start from `since` to `until`, inclusive.

    Ties are ordered by name, in code-point order.
    """
    return _top_with_row_count(connection, kind, granularity, since, until, k)[0]


def add(connection: Connection, events: Iterable[TrafficEvent], now: Millis, names_per_day: int) -> None:
    """Adds the events to the counts, skipping events that were counted before and buckets that
    have expired.
    """
    lock_counts(connection)
    counts: Counts = Counter()
    new_events = _deduplicate(connection, events, now)
    for event in new_events:
        minute = MINUTES.bucket_of(event.time)
        # `Totals` holds one minute's counts by name. Any other event is a single request.
        if isinstance(event, Totals):
            counts.update({(event.kind, minute, name): count for name, count in event.counts.items()})
        else:
            counts[TrendKind.OPERATION, minute, event.operation] += 1
    counts = within_cap(connection, by_canonical_ids(connection, counts), names_per_day)
    # What was counted also goes to the archive, the files from which the counts can be rebuilt.
    archive.stage(connection, archive.as_counted(new_events, counts), now)
    for granularity in GRANULARITIES:
        _add_to_buckets(connection, granularity, counts, now)


def by_canonical_ids(connection: Connection, counts: Counts) -> Counts:
    """Replaces location ids with their stored spelling, and removes unknown ones and points.

    A gateway reports ids as clients typed them. A point may be somebody's home, so it is never counted.
    """
    typed = {name for kind, _, name in counts if kind is TrendKind.LOCATION and not points.is_point_id(name)}
    known = locations.by_client_ids(connection, typed)
    canonical: Counts = Counter()
    for (kind, minute, name), count in counts.items():
        if kind is not TrendKind.LOCATION:
            canonical[kind, minute, name] += count
        elif name in known:
            canonical[kind, minute, known[name].id] += count
    return canonical


def within_cap(connection: Connection, counts: Counts, cap: int) -> Counts:
    """Removes new names beyond `cap` distinct names per kind and day, which also bounds the finer buckets."""
    by_day: defaultdict[tuple[TrendKind, Millis], Counter[str]] = defaultdict(Counter)
    for (kind, minute, name), count in counts.items():
        # Locations need no cap, because clients cannot invent them.
        if kind is not TrendKind.LOCATION:
            by_day[kind, DAYS.bucket_of(minute)][name] += count
    rejected = {
        (kind, day, name)
        for (kind, day), names in by_day.items()
        for name in _names_over_cap(connection, kind, day, names, cap)
    }
    return Counter(
        {
            (kind, minute, name): count
            for (kind, minute, name), count in counts.items()
            if (kind, DAYS.bucket_of(minute), name) not in rejected
        }
    )


def trim(connection: Connection, now: Millis, batch_size: int) -> bool:
    """Deletes up to `batch_size` rows that are past their retention, and returns whether there were any."""
    lock_counts(connection)
    expired = {counted_events: counted_events.c.counted_at < now - DAYS.retention}
    for granularity in GRANULARITIES:
        # Listing every kind lets the query use the primary key, which starts with `kind`.
        expired[granularity.table] = granularity.table.c.kind.in_([kind.value for kind in TrendKind]) & (
            granularity.table.c.start < now - granularity.retention
        )
    for table, condition in expired.items():
        if keys := connection.execute(select(*table.primary_key).where(condition).limit(batch_size)).all():
            rows.remove(connection, table, [tuple(key) for key in keys])
            return True
    return False


def replace_day(connection: Connection, day: Millis, counts: Counts, now: Millis) -> None:
    """Replaces all counts of one day. The transaction must have called `lock_counts`."""
    for granularity in GRANULARITIES:
        column = granularity.table.c
        of_any_kind = column.kind.in_([kind.value for kind in TrendKind])
        connection.execute(
            granularity.table.delete().where(of_any_kind, column.start.between(day, day + DAY - 1))
        )
        _add_to_buckets(connection, granularity, counts, now)


def lock_counts(connection: Connection) -> None:
    # The consumers of all Kafka partitions update the same hot rows, so they would wait for each other even
    # with finer locks. A single lock cannot deadlock.
    rows.lock(connection, "trending-counts", [""])


def _top_with_row_count(
    connection: Connection, kind: TrendKind, granularity: Granularity, since: Millis, until: Millis, k: int
) -> tuple[list[Trend], int]:
    """Returns the same ranking as `top`, and the number of rows that were summed."""
    table = granularity.table
    total = cast(func.sum(table.c.total), BigInteger)
    query = (
        select(table.c.name, total, func.sum(func.count()).over().label("row_count"))
        .where(table.c.kind == kind.value, table.c.start.between(since, until))
        # A bucket's total is zero once all its posts have lost the hashtag. It is negative if a withdrawal
        # arrived before its count, or if that count was lost.
        .where(table.c.total > 0)
        .group_by(table.c.name)
        .order_by(total.desc(), table.c.name)
        .limit(k)
    )
    result = connection.execute(query).all()
    return [Trend(name, count) for name, count, _ in result], int(result[0].row_count) if result else 0


def _names_over_cap(
    connection: Connection, kind: TrendKind, day: Millis, names: Counter[str], cap: int
) -> set[str]:
    days = DAYS.table
    stored = {row.name for row in rows.get(connection, days, [(kind.value, day, name) for name in names])}
    new = [name for name, _ in names.most_common() if name not in stored]
    if not new:
        return set()
    size = select(func.count()).where(days.c.kind == kind.value, days.c.start == day)
    remaining = max(0, cap - connection.execute(size).scalar_one())
    if len(new) <= remaining:
        return set()
    # The warning is logged only by the batch that reaches the cap.
    if remaining:
        logger.warning("BAROGRAPH_TRENDING_NAMES_PER_DAY is reached; the day's new %ss are not counted", kind)
    exempt = top(connection, kind, DAYS, day - DAY, day - DAY, EXEMPT_NAMES)
    return set(new[remaining:]) - {trend.name for trend in exempt}


def _deduplicate(connection: Connection, events: Iterable[TrafficEvent], now: Millis) -> list[TrafficEvent]:
    """Returns the events that have not been counted before, and marks them as counted."""
    new_events: dict[str, TrafficEvent] = {}
    for event in events:
        # The event's type is included, so that a client's `requestId` cannot collide with the id of a
        # gateway's totals.
        identity = f"{event.__struct_config__.tag}:{event.id}"
        new_events.setdefault(blake2b(identity.encode(), digest_size=16).hexdigest(), event)
    for row in rows.get(connection, counted_events, [(digest,) for digest in new_events]):
        del new_events[row.digest]
    rows.put_new(connection, counted_events, [(digest, now) for digest in new_events])
    return list(new_events.values())


def _add_to_buckets(connection: Connection, granularity: Granularity, counts: Counts, now: Millis) -> None:
    totals: Counter[tuple[str, Millis, str]] = Counter()
    for (kind, minute, name), count in counts.items():
        if (start := granularity.bucket_of(minute)) >= now - granularity.retention:
            totals[kind.value, start, name] += count
    for row in rows.get(connection, granularity.table, list(totals)):
        totals[row.kind, row.start, row.name] += row.total
    rows.put(connection, granularity.table, [(*key, total) for key, total in totals.items()])
