"""Reads many stretches of time in one statement, from a table keyed by location, source and time."""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table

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


def joined(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap or touch made one."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and result[-1][:2] == span[:2] and span.start <= result[-1].stop:
            result[-1] = result[-1]._replace(stop=max(result[-1].stop, span.stop))
        else:
            result.append(span)
    return result


def read(
    connection: Connection,
    table: Table,
    spans: Sequence[Span],
    before: int = 0,
    after: int = 0,
    limits: Limits | None = None,
    *,
    where: str = "true",
    columns: Sequence[str] = (),
) -> list[list[Sequence[Any]]]:
    """Each span's rows, oldest first, from the time column on; with that many more rows on either side.

    Only the rows `t` for which `where` holds count. `columns` are those to read after the time, if not all.
    """
    time, *others = table.columns.keys()[2:]
    condition = _between(table, where, before, after, limits.each if limits else None)
    total = limits.total if limits else FOREVER
    found = matching(connection, table, spans, condition, (time, *(columns or others)), total)
    return [sorted(own, key=itemgetter(0)) for own in found]


def matching(
    connection: Connection,
    table: Table,
    spans: Sequence[Span],
    condition: str,
    columns: Sequence[str],
    limit: int = FOREVER,
) -> list[list[Sequence[Any]]]:
    """For each span `k`, those rows `t` of its location and source for which the SQL condition holds."""
    found: list[list[Sequence[Any]]] = [[] for _ in spans]
    if spans:
        postgres = is_postgres(connection)
        given = tuple(zip(*spans, strict=True)) if postgres else (msgspec.json.encode(spans).decode(),)
        statement = _select(postgres, table, condition, tuple(columns))
        for row in connection.exec_driver_sql(statement, [(*given, limit)]).all():
            found[row[0]].append(row[1:])
    return found


def remove(connection: Connection, table: Table, spans: Sequence[Span]) -> None:
    if spans:
        postgres, time = is_postgres(connection), table.columns.keys()[2]
        marks = [f"${number}" for number in range(1, 5)] if postgres else "????"
        condition = 'location = {} AND source = {} AND "{time}" >= {} AND "{time}" < {}'.format(
            *marks, time=time
        )
        connection.exec_driver_sql(
            f'DELETE FROM "{table.name}" WHERE {condition}', [tuple(span) for span in spans]
        )


def _own(table: Table) -> str:
    return f'"{table.name}" AS t WHERE t.location = k.location AND t.source = k.source'


@cache
def _between(table: Table, where: str, before: int, after: int, each: int | None) -> str:
    time = f't."{table.columns.keys()[2]}"'

    def nth(condition: str, order: str, number: int, otherwise: int | str) -> str:
        query = f"SELECT {time} FROM {_own(table)} AND {where} AND {condition} ORDER BY {time} {order}"
        return f"coalesce(({query} LIMIT 1 OFFSET {number - 1}), {otherwise})"

    first = nth(f"{time} < k.start", "DESC", before, -FOREVER) if before else "k.start"
    last = nth(f"{time} >= k.stop", "ASC", after, FOREVER) if after else "k.stop - 1"
    if each:
        last = nth(f"{time} >= k.start AND {time} < k.stop", "ASC", each, last)
    return f"{where} AND {time} >= {first} AND {time} <= {last}"


@cache
def _select(postgres: bool, table: Table, condition: str, columns: tuple[str, ...]) -> str:
    within = f"{_own(table)} AND {condition}"
    if postgres:
        given = (
            "SELECT *, position - 1 AS number FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])"
            " WITH ORDINALITY AS given(location, source, start, stop, position)"
        )
        # OFFSET keeps this a look-up for each span, also while a growing table's statistics are stale.
        within = f"LATERAL (SELECT * FROM {within} OFFSET 0) AS t"
    else:
        fields = (f"json_extract(value, '$[{i}]') AS {name}" for i, name in enumerate(Span._fields))
        # The limit keeps SQLite from merging this into the join, where it would parse the JSON for each row.
        given = f"SELECT key AS number, {', '.join(fields)} FROM json_each(?) LIMIT -1"
    chosen = ", ".join(f't."{name}"' for name in columns)
    limit = " LIMIT $5" if postgres else " LIMIT ?"
    return f"SELECT k.number, {chosen} FROM ({given}) AS k CROSS JOIN {within}{limit}"
