"""Reads many time ranges (spans) in one SQL statement, from any table whose first three columns are its key:
location, source and time.

In the generated SQL, `t` is the table and `k` is the list of spans.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table

from core.database.base import is_postgres

UNBOUNDED = 2**62
"""A value beyond any timestamp, sequence number or row count."""


class Origin(NamedTuple):
    """Where readings come from: a location, and a source (a station or a provider) at that location."""

    location: str
    source: str


class Span(NamedTuple):
    """The half-open range from `start` to `stop` for one location and source.

    The values are timestamps, date ordinals or the sequence numbers of readings, depending on the table.
    """

    location: str
    source: str
    start: int
    stop: int


class RowLimits(NamedTuple):
    """Truncates each span to `per_span` rows and the whole result to `total` rows.

    To detect truncation, request one row more than you accept.
    """

    per_span: int
    total: int


def merge(spans: Iterable[Span]) -> list[Span]:
    """Sorts the spans, and merges those that overlap or are adjacent."""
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
    limits: RowLimits | None = None,
    *,
    where: str = "true",
    columns: Sequence[str] = (),
) -> list[list[Sequence[Any]]]:
    """Returns each span's rows, oldest first, plus `before` earlier rows and `after` later rows.

    Rows omit the location and source. `where` is an SQL filter on the table `t`. `columns` selects the
    columns that follow the time column, which by default is all of them.
    """
    time, *others = table.columns.keys()[2:]
    condition = _range_condition(table, where, before, after, limits.per_span if limits else None)
    total = limits.total if limits else UNBOUNDED
    rows_by_span = matching(connection, table, spans, condition, (time, *(columns or others)), total)
    return [sorted(span_rows, key=itemgetter(0)) for span_rows in rows_by_span]


def matching(
    connection: Connection,
    table: Table,
    spans: Sequence[Span],
    condition: str,
    columns: Sequence[str],
    limit: int = UNBOUNDED,
) -> list[list[Sequence[Any]]]:
    """Returns, for each span `k`, the rows `t` of its location and source that satisfy the SQL condition."""
    rows_by_span: list[list[Sequence[Any]]] = [[] for _ in spans]
    if spans:
        postgres = is_postgres(connection)
        parameters = tuple(zip(*spans, strict=True)) if postgres else (msgspec.json.encode(spans).decode(),)
        statement = _build_select(postgres, table, condition, tuple(columns))
        for row in connection.exec_driver_sql(statement, [(*parameters, limit)]).all():
            # The first column is the index of the row's span.
            rows_by_span[row[0]].append(row[1:])
    return rows_by_span


def remove(connection: Connection, table: Table, spans: Sequence[Span]) -> None:
    if spans:
        postgres, time = is_postgres(connection), table.columns.keys()[2]
        placeholders = [f"${position}" for position in range(1, 5)] if postgres else "????"
        condition = 'location = {} AND source = {} AND "{time}" >= {} AND "{time}" < {}'.format(
            *placeholders, time=time
        )
        connection.exec_driver_sql(
            f'DELETE FROM "{table.name}" WHERE {condition}', [tuple(span) for span in spans]
        )


def _rows_of_origin(table: Table) -> str:
    return f'"{table.name}" AS t WHERE t.location = k.location AND t.source = k.source'


@cache
def _range_condition(table: Table, where: str, before: int, after: int, per_span: int | None) -> str:
    """Builds the SQL condition that selects the rows of one span for `read`."""
    time = f't."{table.columns.keys()[2]}"'

    def nth_time(condition: str, order: str, n: int, default: int | str) -> str:
        query = (
            f"SELECT {time} FROM {_rows_of_origin(table)} AND {where} AND {condition} ORDER BY {time} {order}"
        )
        return f"coalesce(({query} LIMIT 1 OFFSET {n - 1}), {default})"

    first = nth_time(f"{time} < k.start", "DESC", before, -UNBOUNDED) if before else "k.start"
    last = nth_time(f"{time} >= k.stop", "ASC", after, UNBOUNDED) if after else "k.stop - 1"
    if per_span:
        last = nth_time(f"{time} >= k.start AND {time} < k.stop", "ASC", per_span, last)
    return f"{where} AND {time} >= {first} AND {time} <= {last}"


@cache
def _build_select(postgres: bool, table: Table, condition: str, columns: tuple[str, ...]) -> str:
    within = f"{_rows_of_origin(table)} AND {condition}"
    if postgres:
        span_query = (
            "SELECT *, position - 1 AS number FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])"
            " WITH ORDINALITY AS given(location, source, start, stop, position)"
        )
        # `OFFSET 0` forces an index look-up for each span, even while the planner's statistics for a growing
        # table are stale.
        within = f"LATERAL (SELECT * FROM {within} OFFSET 0) AS t"
    else:
        fields = (f"json_extract(value, '$[{i}]') AS {name}" for i, name in enumerate(Span._fields))
        # `LIMIT -1` stops SQLite from flattening this subquery into the join, where it would parse the JSON
        # for each row.
        span_query = f"SELECT key AS number, {', '.join(fields)} FROM json_each(?) LIMIT -1"
    column_list = ", ".join(f't."{name}"' for name in columns)
    limit = " LIMIT $5" if postgres else " LIMIT ?"
    return f"SELECT k.number, {column_list} FROM ({span_query}) AS k CROSS JOIN {within}{limit}"
