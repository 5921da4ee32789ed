"""Bulk inserts, lookups and deletes that work on both SQLite and Postgres.

Rows and keys are tuples in the table's column order. A statement's text does not depend on the number of
rows, so it is prepared only once.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any
from zlib import crc32

import msgspec
from sqlalchemy import Connection, Dialect, Row, Table

from core.database.base import is_postgres

Values = tuple[Any, ...]


def put(connection: Connection, table: Table, rows: Collection[Values]) -> None:
    """Inserts the rows, replacing those with the same primary key. A key must not appear twice in `rows`."""
    _insert(connection, table, rows, replace=True)


def put_new(connection: Connection, table: Table, rows: Collection[Values]) -> None:
    """Inserts the rows, skipping those whose primary key already exists."""
    _insert(connection, table, rows, replace=False)


def get(
    connection: Connection, table: Table, keys: Collection[Values], by: tuple[str, ...] = ()
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Returns the rows that match any of the keys, in no particular order.

    The keys must be distinct. `by` names their columns, and defaults to the primary key.
    """
    if not keys:
        return []
    statement = _select_sql(connection.dialect, table, by or _primary_key(table))
    return connection.exec_driver_sql(statement, _key_parameters(connection, keys)).all()


def remove(connection: Connection, table: Table, keys: Collection[Values], by: tuple[str, ...] = ()) -> None:
    if keys:
        statement = _delete_sql(connection.dialect, table, by or _primary_key(table))
        connection.exec_driver_sql(statement, _key_parameters(connection, keys))


def update(
    connection: Connection, table: Table, keys: Collection[Values], column: str, value: object
) -> None:
    """Sets one column to the same value in the rows with these primary keys."""
    if keys:
        [parameters] = _key_parameters(connection, keys)
        connection.exec_driver_sql(_update_sql(connection.dialect, table, column), [(*parameters, value)])


def append(connection: Connection, table: Table, rows: Collection[Values]) -> None:
    """Inserts rows in order. The table's first column is auto-incremented, and the rows omit it."""
    if rows:
        parameters = _as_arrays(rows) if is_postgres(connection) else list(rows)
        connection.exec_driver_sql(_append_sql(connection.dialect, table), parameters)


def lock(connection: Connection, scope: str, keys: Iterable[str]) -> None:
    """Locks these keys against other writers until the transaction ends.

    The keys are arbitrary strings, and `scope` is their namespace. No lock is taken on SQLite, which has only
    one writer at a time.
    """
    if is_postgres(connection):
        # A lock id has the scope's hash in its high 31 bits and the key's hash in its low 32 bits. All
        # writers take the locks in sorted order, so they cannot deadlock.
        lock_ids = sorted({crc32(scope.encode()) >> 1 << 32 | crc32(key.encode()) for key in keys})
        statement = "SELECT count(pg_advisory_xact_lock(n)) FROM unnest($1::bigint[]) AS n"
        connection.exec_driver_sql(statement, [(lock_ids,)])


def _insert(connection: Connection, table: Table, rows: Collection[Values], replace: bool) -> None:
    if rows:
        parameters = _as_arrays(rows) if is_postgres(connection) else list(rows)
        connection.exec_driver_sql(_upsert_sql(connection.dialect, table, replace), parameters)


def _as_arrays(rows: Collection[Values]) -> list[Values]:
    """Transposes the rows into one array for each column, which Postgres's `unnest` turns back into rows."""
    return [tuple(zip(*rows, strict=True))]


def _key_parameters(connection: Connection, keys: Collection[Values]) -> list[Values]:
    """Encodes the keys for `_unnest_sql`: as one array for each column on Postgres, and as one JSON text on
    SQLite.
    """
    return _as_arrays(keys) if is_postgres(connection) else [(msgspec.json.encode(list(keys)).decode(),)]


def _primary_key(table: Table) -> tuple[str, ...]:
    return tuple(table.primary_key.columns.keys())


def _quoted(names: Iterable[str], prefix: str = "") -> str:
    return ", ".join(f'{prefix}"{name}"' for name in names)


def _unnest_sql(dialect: Dialect, table: Table, names: Sequence[str]) -> str:
    """Returns a SELECT that turns the statement's parameters into rows with these column names."""
    if dialect.name != "postgresql":
        fields = ", ".join(f"json_extract(value, '$[{i}]') AS \"{name}\"" for i, name in enumerate(names))
        return f"SELECT {fields} FROM json_each(?)"
    types = (table.c[name].type.compile(dialect).partition(" COLLATE")[0] for name in names)
    arrays = ", ".join(f"${number}::{sql_type}[]" for number, sql_type in enumerate(types, 1))
    return f"SELECT * FROM unnest({arrays}) AS given({_quoted(names)})"


def _insert_sql(dialect: Dialect, table: Table, names: Sequence[str]) -> str:
    placeholders = ", ".join("?" * len(names))
    source = (
        _unnest_sql(dialect, table, names) if dialect.name == "postgresql" else f"VALUES ({placeholders})"
    )
    return f'INSERT INTO "{table.name}" ({_quoted(names)}) {source}'


@cache
def _append_sql(dialect: Dialect, table: Table) -> str:
    return _insert_sql(dialect, table, table.columns.keys()[1:])


@cache
def _upsert_sql(dialect: Dialect, table: Table, replace: bool) -> str:
    names, key = table.columns.keys(), _primary_key(table)
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name not in key)
    action = f"UPDATE SET {changes}" if replace and changes else "NOTHING"
    return f"{_insert_sql(dialect, table, names)} ON CONFLICT ({_quoted(key)}) DO {action}"


@cache
def _select_sql(dialect: Dialect, table: Table, by: tuple[str, ...]) -> str:
    keys = _unnest_sql(dialect, table, by)
    start = f"SELECT {_quoted(table.columns.keys(), 't.')} FROM ({keys}) AS k CROSS JOIN"
    match = f"({_quoted(by, 't.')}) = ({_quoted(by, 'k.')})"
    if dialect.name == "postgresql":
        # OFFSET 0 forces an index lookup for each key, even when a growing table's statistics are stale.
        return f'{start} LATERAL (SELECT * FROM "{table.name}" AS t WHERE {match} OFFSET 0) AS t'
    return f'{start} "{table.name}" AS t ON {match}'


@cache
def _delete_sql(dialect: Dialect, table: Table, by: tuple[str, ...]) -> str:
    return f'DELETE FROM "{table.name}" WHERE ({_quoted(by)}) IN ({_unnest_sql(dialect, table, by)})'


@cache
def _update_sql(dialect: Dialect, table: Table, column: str) -> str:
    key = _primary_key(table)
    value = f"${len(key) + 1}" if dialect.name == "postgresql" else "?"
    return (
        f'WITH k AS ({_unnest_sql(dialect, table, key)}) UPDATE "{table.name}" SET "{column}" = {value}'
        f" WHERE ({_quoted(key)}) IN (SELECT * FROM k)"
    )
