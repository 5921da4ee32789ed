"""Adds events to the counts, each once."""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b

from sqlalchemy import Connection, select

from core.clock import DAY, Millis
from core.database import rows
from core.traffic import Kind, Totals, TrafficEvent
from stores import archive
from stores.trending.names import Counts, by_canonical_ids, within_cap
from stores.trending.tables import DAYS, GRAINS, MINUTES, Grain, counted


def add(connection: Connection, events: Iterable[TrafficEvent], now: Millis, names_per_day: int) -> None:
    """Adds the events to the counts. It skips events that were counted before, and buckets that are past
    their retention.
    """
    lock_counts(connection)
    counts: Counts = Counter()
    new_events = _deduplicate(connection, events, now)
    for event in new_events:
        minute = MINUTES.bucket_of(event.time)
        if isinstance(event, Totals):
            counts.update({(event.kind, minute, name): count for name, count in event.counts.items()})
        else:
            counts[Kind.OPERATION, minute, event.operation] += 1
    counts = within_cap(connection, by_canonical_ids(connection, counts), names_per_day)
    archive.stage(connection, archive.as_counted(new_events, counts), now)
    for grain in GRAINS:
        _add_to_buckets(connection, grain, counts, now)


def trim(connection: Connection, now: Millis, batch_size: int) -> bool:
    """Deletes up to `batch_size` rows that are past their retention, and returns whether there were any."""
    lock_counts(connection)
    expired = {counted: counted.c.counted_at < now - DAYS.keep}
    for grain in GRAINS:
        expired[grain.table] = grain.table.c.kind.in_([kind.value for kind in Kind]) & (
            grain.table.c.start < now - grain.keep
        )
    for table, condition in expired.items():
        if keys := connection.execute(select(*table.primary_key).where(condition).limit(batch_size)).all():
            rows.remove(connection, table, [tuple(key) for key in keys])
            return True
    return False


def replace_day(connection: Connection, day: Millis, counts: Counts, now: Millis) -> None:
    """Replaces all counts of one day. The transaction must have called `lock_counts`."""
    for grain in GRAINS:
        column = grain.table.c
        of_any_kind = column.kind.in_([kind.value for kind in Kind])
        connection.execute(grain.table.delete().where(of_any_kind, column.start.between(day, day + DAY - 1)))
        _add_to_buckets(connection, grain, counts, now)


def lock_counts(connection: Connection) -> None:
    # Every partition updates the same hot rows, so writers would wait for each other anyway. A single lock
    # cannot deadlock.
    rows.lock(connection, "trending-counts", [""])


def _deduplicate(connection: Connection, events: Iterable[TrafficEvent], now: Millis) -> list[TrafficEvent]:
    """Returns the events that have not been counted before, and marks them as counted."""
    new_events: dict[str, TrafficEvent] = {}
    for event in events:
        # The event's type is included, so that a client's `requestId` cannot collide with the id of a
        # gateway's totals.
        identity = f"{event.__struct_config__.tag}:{event.id}"
        new_events.setdefault(blake2b(identity.encode(), digest_size=16).hexdigest(), event)
    for row in rows.get(connection, counted, [(digest,) for digest in new_events]):
        del new_events[row.digest]
    rows.put_new(connection, counted, [(digest, now) for digest in new_events])
    return list(new_events.values())


def _add_to_buckets(connection: Connection, grain: Grain, counts: Counts, now: Millis) -> None:
    totals: Counter[tuple[str, Millis, str]] = Counter()
    for (kind, minute, name), count in counts.items():
        if (start := grain.bucket_of(minute)) >= now - grain.keep:
            totals[kind.value, start, name] += count
    for row in rows.get(connection, grain.table, list(totals)):
        totals[row.kind, row.start, row.name] += row.total
    rows.put(connection, grain.table, [(*key, total) for key, total in totals.items()])
