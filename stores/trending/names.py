"""Which names are counted, and under what spelling."""

import logging
from collections import Counter, defaultdict

from sqlalchemy import Connection, func, select

from core.clock import DAY, Millis
from core.database import rows
from core.traffic import Kind
from stores import locations
from stores.trending.rankings import top
from stores.trending.tables import DAYS

Counts = Counter[tuple[Kind, Millis, str]]
"""Counts keyed by kind, minute and name."""

# This many of the previous day's top names are exempt from the cap, so that a flood of invented names just
# after midnight cannot crowd them out.
EXEMPT_NAMES = 1_000

logger = logging.getLogger(__name__)


def by_canonical_ids(connection: Connection, counts: Counts) -> Counts:
    """Replaces location ids, as clients typed them, with the stored ids, and removes unknown ones. An ICAO
    code may have been typed in any letter case.
    """
    typed = {name for kind, _, name in counts if kind is Kind.LOCATION}
    known = locations.by_ids(connection, typed | {id.upper() for id in typed})
    canonical: Counts = Counter()
    for (kind, minute, name), count in counts.items():
        if kind is not Kind.LOCATION or name in known:
            canonical[kind, minute, name] += count
        elif name.upper() in known:
            canonical[kind, minute, name.upper()] += count
    return canonical


def within_cap(connection: Connection, counts: Counts, cap: int) -> Counts:
    """Removes new names beyond `cap` distinct names per kind and day. That also bounds the day's hourly and
    minute buckets.
    """
    by_day: defaultdict[tuple[Kind, Millis], Counter[str]] = defaultdict(Counter)
    for (kind, minute, name), count in counts.items():
        # Locations need no cap, because clients cannot invent them.
        if kind is not Kind.LOCATION:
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


def _names_over_cap(
    connection: Connection, kind: Kind, day: Millis, names: Counter[str], cap: int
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
    if remaining:
        logger.warning("a day has reached BAROGRAPH_TRENDING_NAMES_PER_DAY; further %ss go uncounted", kind)
    exempt = top(connection, kind, DAYS, day - DAY, day - DAY, EXEMPT_NAMES)
    return set(new[remaining:]) - {trend.name for trend in exempt}
