"""Reads many stretches of time in one statement, from a table keyed by location, source and time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table

from core.clock import HOUR, Millis
from core.database.base import is_postgres

FOREVER = 2**62


class Origin(NamedTuple):
    location: str
    source: str


class Span(NamedTuple):
    """From `start` up to, but without, `stop`."""

    location: str
    source: str
    start: int
    stop: int


class Limits(NamedTuple):
    """A span is cut after `each` rows and the read after `total`, so ask for one more than you accept."""

    each: int
    total: int


def covering(keys: Iterable[tuple[str, str, Millis]]) -> list[Span]:
    """Spans of an hour at most, so that two readings years apart do not fetch all between them."""
    times: defaultdict[tuple[str, str, int], list[Millis]] = defaultdict(list)
    for location, source, time in keys:
        times[location, source, time // HOUR].append(time)
    return [Span(location, source, min(own), max(own) + 1) for (location, source, _), own in times.items()]


def read(
    connection: Connection,
    table: Table,
    spans: Sequence[Span],
    before: int = 0,
    after: int = 0,
    limits: Limits | None = None,
) -> list[list[Sequence[Any]]]:
    """Each span's rows, oldest first, from the time column on; with that many more rows on either side."""
    found: list[list[Sequence[Any]]] = [[] for _ in spans]
    if spans:
        postgres = is_postgres(connection)
        given = tuple(zip(*spans, strict=True)) if postgres else (msgspec.json.encode(spans).decode(),)
        statement = _select(postgres, table, before, after, limits.each if limits else None)
        for row in connection.exec_driver_sql(
            statement, [(*given, limits.total if limits else FOREVER)]
        ).all():
            found[row[0]].append(row[1:])
    return [sorted(own, key=itemgetter(0)) for own in found]


@cache
def _select(postgres: bool, table: Table, before: int, after: int, each: int | None) -> str:
    time, *others = (f't."{name}"' for name in table.columns.keys()[2:])
    own = f'"{table.name}" AS t WHERE t.location = k.location AND t.source = k.source'

    def nth(condition: str, order: str, number: int, otherwise: int | str) -> str:
        query = (
            f"SELECT {time} FROM {own} AND {condition} ORDER BY {time} {order} LIMIT 1 OFFSET {number - 1}"
        )
        return f"coalesce(({query}), {otherwise})"

    first = nth(f"{time} < k.start", "DESC", before, -FOREVER) if before else "k.start"
    last = nth(f"{time} >= k.stop", "ASC", after, FOREVER) if after else "k.stop - 1"
    if each:
        last = nth(f"{time} >= k.start AND {time} < k.stop", "ASC", each, last)
    within = f"{own} AND {time} >= {first} AND {time} <= {last}"
    if postgres:
        given = (
            "SELECT *, position - 1 AS number FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])"
            " WITH ORDINALITY AS given(location, source, start, stop, position)"
        )
        # OFFSET keeps this a look-up for each span, also while a growing table's statistics are stale.
        within = f"LATERAL (SELECT * FROM {within} OFFSET 0) AS t"
    else:
        fields = (f"json_extract(value, '$[{i}]') AS {name}" for i, name in enumerate(Span._fields))
        given = f"SELECT key AS number, {', '.join(fields)} FROM json_each(?)"
    limit = " LIMIT $5" if postgres else " LIMIT ?"
    return f"SELECT k.number, {', '.join([time, *others])} FROM ({given}) AS k CROSS JOIN {within}{limit}"
